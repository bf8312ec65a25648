"""What a noxfile's sessions install and run, as far as their calls spell it out. The file is parsed and never run."""

import ast
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.onboarding import shell
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import text


def nox_commands(folder: Path, call: ShellCommand) -> Iterator[ShellCommand]:
    try:
        module = ast.parse(text(folder / "noxfile.py"))
    except SyntaxError:
        return
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(module) if isinstance(node, ast.Assign)}
    sessions = {name: node for node in module.body if isinstance(node, ast.FunctionDef) and (name := _session(node))}
    chosen = _chosen(call) or _strings(assigned.get("nox.options.sessions"), assigned) or list(sessions)
    for name, function in sessions.items():
        # `tests-3.12` and `tests(django=5)` are the session `tests`.
        if any(choice == name or choice.startswith((f"{name}-", f"{name}(")) for choice in chosen):
            context = replace(call, source=(*call.source, f"nox -s {name}"), label=name)
            yield from _calls(function, assigned, context)


def _chosen(call: ShellCommand) -> list[str]:
    chosen = shell.values([*call.words, *call.env], "--session", "--sessions", "NOXSESSION")
    choosing = False
    for word in call.words:
        if word.startswith("-"):
            choosing = word in ("-s", "-e", "--session", "--sessions")
        elif choosing:
            chosen.append(shell.unquoted(word))
    return chosen


def _session(function: ast.FunctionDef) -> str | None:
    for decorator in function.decorator_list:
        if ast.unparse(decorator).partition("(")[0].endswith("session"):
            keywords = decorator.keywords if isinstance(decorator, ast.Call) else []
            named = [_strings(keyword.value, {}) for keyword in keywords if keyword.arg == "name"]
            return named[0][0] if named and named[0] else function.name
    return None


def _calls(function: ast.FunctionDef, assigned: dict[str, ast.expr], context: ShellCommand) -> Iterator[ShellCommand]:
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    for node in sorted(calls, key=lambda node: node.lineno):
        method = ast.unparse(node.func)
        if method not in ("session.run", "session.run_install", "session.install"):
            continue
        arguments = [_strings(argument, assigned) for argument in node.args]
        words = [shlex.quote(word) for argument in arguments for word in argument or ()]
        if method == "session.install":
            yield context.running("pip", "install", *words)
        elif words:
            command = context.running(*words)
            yield command.blocked("noxfile.py computes its arguments") if None in arguments else command


def _strings(node: ast.expr | None, assigned: dict[str, ast.expr]) -> list[str] | None:
    """The text that an argument stands for. None if only running the file would tell."""
    match node:
        case ast.Constant(value=str(value)):
            return [value]
        case ast.Attribute(attr="posargs"):
            return []
        case ast.Starred(value=inner):
            return _strings(inner, assigned)
        case ast.BoolOp(op=ast.Or(), values=[*_, default]):
            return _strings(default, assigned)
        case ast.Name(id=name):
            return _strings(assigned.get(name), {key: value for key, value in assigned.items() if key != name})
        case ast.List(elts=items) | ast.Tuple(elts=items):
            parts = [_strings(item, assigned) for item in items]
            return None if None in parts else [word for part in parts for word in part or ()]
    return None
