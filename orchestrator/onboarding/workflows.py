"""The commands that the workflows of GitHub, Gitea or Forgejo run for a pull request, on Linux."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.onboarding import shell
from orchestrator.onboarding.services import PORTS, composed_by, declared_by
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import document, listed, mapping

Values = Mapping[str, str]
"""What expressions can name, such as `matrix.python`."""

# Forgejo and Gitea run the workflows of the first of these folders that exists, and no others.
_FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")
_ON_PULL_REQUEST = {"github.event_name": "pull_request", "runner.os": "Linux", "github.ref": "refs/pull/1/merge"}
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.S)
_SECRET = re.compile(r"\$\{\{[^}]*\b(secrets\b|(github|gitea|forgejo|forge)\.token)")
# Gitea's and Forgejo's own names for the `github` context.
_FORGE_CONTEXT = re.compile(r"^(gitea|forgejo|forge)\.")
_OTHER_SYSTEM = re.compile(r"windows|macos", re.I)
# These tune the runner or its installers, and no check depends on them.
_RUNNER_VARIABLE = re.compile(r"COLOR|VERSION|CACHE|^(PIP|UV|POETRY|GITHUB|NPM|HUSKY|COVERAGE)(_|$)|^(OS|PYTHON|NODE)$")
_CHECKING_ACTION = re.compile(
    r"lint|check(?!out)|test|codeql-action/analyze|zizmor|typos|spell|audit|review|pyright|black"
)
# GitHub's own limits.
_MOST_COMBINATIONS, _DEEPEST = 256, 10


def workflow_commands(root: Path) -> Iterator[ShellCommand]:
    folder = next((name for name in _FOLDERS if (root / name).is_dir()), _FOLDERS[-1])
    for path in sorted((root / folder).glob("*.y*ml")):
        workflow = document(path)
        if _checks_pull_requests(workflow.get("on")):
            yield from _jobs(root, workflow, ShellCommand(source=(path.name,)), _ON_PULL_REQUEST)


def _checks_pull_requests(on: object) -> bool:
    if {"pull_request", "merge_group"} & set(listed(on)):
        return listed(mapping(on, "pull_request").get("types")) != ["closed"]
    push = mapping(on, "push")
    if "branches" in push:
        return bool({"*", "**"} & set(listed(push["branches"])))
    return "push" in listed(on) and ("tags" not in push or "branches-ignore" in push)


def _jobs(root: Path, workflow: dict[str, Any], outer: ShellCommand, values: Values) -> Iterator[ShellCommand]:
    for name, job in mapping(workflow, "jobs").items():
        job, found = mapping(job), dict[ShellCommand, None]()
        context = replace(outer, source=(*outer.source, f"job {name}"))
        if "environment" in job:
            context = context.blocked("its job deploys to an environment")
        declared = declared_by(job)
        if unknown := [container.name for container in declared if container.image not in PORTS]:
            context = context.blocked(f"its job needs services: {', '.join(unknown)}")
        context = replace(context, containers=(*declared, *composed_by(job, root)))
        ports = {f"job.services.{item.name}.ports[{PORTS.get(item.image)}]": str(item.port) for item in declared}
        combinations = [{**values, **ports, **row} for row in _matrix(mapping(job, "strategy", "matrix"))]
        on_linux = [row for row in combinations if not _OTHER_SYSTEM.search(_filled(str(job.get("runs-on")), row))]
        if not on_linux:
            context = context.blocked("it runs only on Windows or macOS")
        for row in on_linux or combinations[:1]:
            if _counts(job, row):
                found |= dict.fromkeys(_job(root, workflow, job, context, row))
        yield from found


def _job(
    root: Path, workflow: dict[str, Any], job: dict[str, Any], context: ShellCommand, row: Values
) -> Iterator[ShellCommand]:
    if uses := str(job.get("uses", "")):
        if uses.startswith("./") and len(context.source) < _DEEPEST:
            called = document(root / uses)
            inputs = _inputs(mapping(called, "on", "workflow_call"), job, row)
            yield from _jobs(root, called, context, _ON_PULL_REQUEST | inputs)
        else:
            yield context.running(uses).blocked("it is a workflow of another repository")
        return
    defaults = mapping(workflow, "defaults", "run") | mapping(job, "defaults", "run")
    env = mapping(workflow, "env") | mapping(job, "env")
    for step in map(mapping, listed(job.get("steps"))):
        other = mapping(step, "with").get("repository") if "/checkout@" in str(step.get("uses")) else None
        if other and not re.search(r"\b(github|gitea|forgejo|forge)\.", other):
            context = context.blocked("its job checks out another repository")
        yield from _step(root, defaults | step | {"env": env | mapping(step, "env")}, context, row)


def _step(
    root: Path, step: dict[str, Any], context: ShellCommand, row: Values, depth: int = 0
) -> Iterator[ShellCommand]:
    env = {name: _filled(str(value), row) for name, value in mapping(step, "env").items()}
    row = {**row, **{f"env.{name}": value for name, value in env.items()}}
    if not _counts(step, row):
        return
    if _SECRET.search(f"{step} {_filled(str(step), row)}"):
        context = context.blocked("its step is given a secret")
    known = {name: value for name, value in env.items() if "$" not in value}
    kept = [f"{name}={shlex.quote(value)}" for name, value in known.items() if not _RUNNER_VARIABLE.search(name)]
    context = replace(context, env=(*context.env, *kept))
    uses = str(step.get("uses", ""))
    if uses.startswith("./") and depth < _DEEPEST:
        action = document(root / uses / "action.yml") or document(root / uses / "action.yaml")
        for inner in listed(mapping(action, "runs").get("steps")):
            yield from _step(root, mapping(inner), context, {**row, **_inputs(action, step, row)}, depth + 1)
    elif uses:
        given = {name: _filled(str(value), row) for name, value in mapping(step, "with").items()}
        # Gitea and Forgejo also take an action's whole address.
        name = re.sub(r"^https?://[^/]+/", "", uses.partition("@")[0])
        yield from _action(name, given, context)
    elif str(step.get("shell", "bash")).startswith(("bash", "sh")):
        folder = _filled(str(step.get("working-directory", ".")), row)
        script = shell.substituted(_filled(str(step.get("run", "")), row), known)
        yield from shell.commands(script, context.inside(folder))


def _action(name: str, given: dict[str, str], context: ShellCommand) -> Iterator[ShellCommand]:
    """The command that an action stands for, if it is a check."""
    version = given.get("version", "")
    pin = f"=={version}" if version[:1].isdigit() else ""
    if name in ("pre-commit/action", "j178/prek-action"):
        yield context.running("pre-commit", "run")
    elif name.endswith("/ruff-action"):
        program = f"uvx ruff{pin}" if pin else "ruff"
        yield from shell.commands(f"{program} {given.get('args', 'check')} {given.get('src', '.')}", context)
    elif _CHECKING_ACTION.search(name.partition("/")[2]):
        yield context.running(name).blocked("it is an action, which runs only in CI")


def _inputs(callee: dict[str, Any], caller: dict[str, Any], row: Values) -> dict[str, str]:
    defaults = {name: mapping(spec).get("default", "") for name, spec in mapping(callee, "inputs").items()}
    return {f"inputs.{name}": _filled(str(value), row) for name, value in (defaults | mapping(caller, "with")).items()}


def _matrix(matrix: dict[str, Any]) -> list[dict[str, str]]:
    axes = {name: axis for name, axis in matrix.items() if name not in ("include", "exclude") and type(axis) is list}
    product = itertools.islice(itertools.product(*axes.values()), _MOST_COMBINATIONS)
    rows = [dict(zip(axes, values, strict=True)) for values in product if axes]
    added = []
    for extra in map(mapping, listed(matrix.get("include"))):
        matching = [row for row in rows if all(row[name] == extra[name] for name in axes.keys() & extra.keys())]
        for row in matching:
            row.update(extra)
        if not matching:
            added.append(extra)
    flattened = [_flattened("matrix", row) for row in rows + added]
    # What one combination leaves out is empty there.
    blank = dict.fromkeys(itertools.chain(*flattened), "")
    return [blank | row for row in flattened] or [{}]


def _flattened(name: str, value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        return {name: str(value)}
    return {path: text for key, inner in value.items() for path, text in _flattened(f"{name}.{key}", inner).items()}


def _counts(item: dict[str, Any], row: Values) -> bool:
    """Whether a job or step runs and can fail the pull request. One that we cannot tell about does."""
    may_fail = _filled(str(item.get("continue-on-error", "")), row) == "true"
    return not may_fail and _value(_EXPRESSION.sub(r"\1", str(item.get("if", "true"))), row) not in ("", "false")


def _filled(text: str, row: Values) -> str:
    def fill(found: re.Match[str]) -> str:
        value = _value(found[1], row)
        return found[0] if value is None else value

    return _EXPRESSION.sub(fill, text)


def _value(expression: str, row: Values) -> str | None:
    """The value of one of the simpler expressions. None if it cannot be told."""
    expression = expression.strip()
    if re.search(r"(?<!\w)\(", expression):
        return None
    if "||" in expression:
        choices = [_value(part, row) for part in expression.split("||")]
        return next((choice for choice in choices if choice not in ("", "false")), choices[-1])
    if "&&" in expression:
        terms = [_value(part, row) for part in expression.split("&&")]
        return next((term for term in terms if term in ("", "false")), None if None in terms else terms[-1])
    if expression.startswith("!"):
        inner = _value(expression[1:], row)
        return None if inner is None else str(inner in ("", "false")).lower()
    if compared := re.fullmatch(r"(.+?)([=!])=(.+)", expression):
        left, right = _value(compared[1], row), _value(compared[3], row)
        return None if left is None or right is None else str((left == right) == (compared[2] == "=")).lower()
    if called := re.fullmatch(r"(startsWith|contains)\((.+?), *'(.*)'\)", expression):
        whole = _value(called[2], row)
        if whole is None:
            return None
        return str(whole.startswith(called[3]) if called[1] == "startsWith" else called[3] in whole).lower()
    if re.fullmatch(r"'[^']*'|true|false|[\d.]+", expression):
        return expression.strip("'")
    name = _FORGE_CONTEXT.sub("github.", expression).replace("'", "")
    return "false" if expression in ("failure()", "cancelled()") else row.get(name)
