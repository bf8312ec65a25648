"""Follows a command through launchers, make, pre-commit and scripts, down to the tools that it runs."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.onboarding import shell
from orchestrator.onboarding.make import Makefile
from orchestrator.onboarding.pre_commit import hook_commands
from orchestrator.onboarding.shell import ShellCommand, split_options, unquoted, values
from orchestrator.onboarding.sources import document, mapping, text
from orchestrator.onboarding.tools import is_chore, is_install, is_named_as_check, tool_of

NODE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_UV_VALUED = ("--group", "--only-group", "--extra", "--with", "--python", "-p", "--from", "--directory", "--package")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
_NO_PLACE_TO_CHECK = ("--cov", "--config", "--config-file", "--rootdir", "--ignore", "--exclude")
_ACROSS_PACKAGES = re.compile(r"-r|--recursive|-F|--filter(=.*)?|-ws?|--workspaces?(=.*)?")
# Scripts that call each other in a circle end here.
_DEEPEST = 12


class Expander:
    def __init__(self, root: Path, files: Sequence[str]) -> None:
        """`files` are the tracked ones."""
        self._root, self._files = root, files
        self._tracked = {*files, *(folder.as_posix() for file in files for folder in Path(file).parents)}

    def expand(self, commands: Iterable[ShellCommand], depth: int = 0) -> list[ShellCommand]:
        return [tool for command in commands for tool in self._one(command, depth + 1)]

    def _one(self, command: ShellCommand, depth: int) -> list[ShellCommand]:
        folder, program = self._root / command.folder, command.program
        if depth > _DEEPEST or tool_of(command):
            return [replace(command, paths=self._paths(command))]
        if launched := list(_launched(command)):
            return self.expand(launched, depth)
        if is_install(command):
            return [command]
        if program in NODE_MANAGERS:
            return self._package_script(command, depth)
        if program in ("pre-commit", "prek"):
            hooks = hook_commands(self._root, self._files) if "run" in command.words else ()
            return self.expand((hook.blocked(command.obstacle) for hook in hooks), depth)
        if program == "make":
            inner = command.inside("".join(values(command.words, "-C", "--directory")[:1]) or ".")
            return _apart_or_whole(command, self.expand(Makefile(self._root / inner.folder).commands(inner), depth))
        if script := self._shell_script(command):
            context = replace(command, label=Path(script).stem)
            return _apart_or_whole(command, self.expand(shell.commands(text(folder / script), context), depth))
        return [command]

    def _paths(self, command: ShellCommand) -> tuple[str, ...]:
        given = [word for before, word in itertools.pairwise(command.words) if before not in _NO_PLACE_TO_CHECK]
        paths = (posixpath.normpath(f"{command.folder}/{unquoted(word)}") for word in given)
        return tuple(path for path in paths if path in self._tracked)

    def _shell_script(self, command: ShellCommand) -> str | None:
        """The repository's shell script that a command runs."""
        words = command.words[1:] if command.program in ("sh", "bash") else command.words
        path = unquoted(words[0]) if words else ""
        if (Path(command.folder) / path).as_posix() not in self._files:
            return None
        is_shell = path.endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", text(self._root / command.folder / path))
        return path if is_shell else None

    def _scripts(self, command: ShellCommand) -> dict[str, str]:
        scripts = mapping(document(self._root / command.folder / "package.json"), "scripts")
        return {name: script for name, script in scripts.items() if isinstance(script, str)}

    def _package_script(self, call: ShellCommand, depth: int) -> list[ShellCommand]:
        _, words = split_options(call.words[1:], (*_FOLDER_OPTIONS, "--filter", "-F"))
        named_outright = words[:1] in (("run",), ("run-script",))
        _, words = split_options(words[1:] if named_outright else words, ())
        if not words:
            return []
        name = "test" if words[0] == "t" else unquoted(words[0])
        if any(map(_ACROSS_PACKAGES.fullmatch, call.words)):
            return [replace(call, label=name, in_package=True)]
        context = call.inside("".join(values(call.words, *_FOLDER_OPTIONS)[:1]) or ".")
        context, scripts = replace(context, in_package=True), self._scripts(context)
        # pnpm runs every script that matches a regular expression.
        if pattern := re.fullmatch(r"/((?:[\w^$:|-]|\.\*?)+)/", name):
            matching = [script for script in scripts if re.search(pattern[1], script)]
            return self.expand((context.running(call.program, "run", script) for script in matching), depth)
        if name not in scripts:
            if "--if-present" in call.words:
                return []
            if named_outright or call.program == "npm" or name in ("audit", "dedupe", "pack", "publish"):
                return [call.blocked("it is no script of package.json")]
            return self.expand([context.running(*words)], depth)
        given = words[1:]
        if call.program == "npm":
            given = given[given.index("--") + 1 :] if "--" in given else ()
        arguments = [word for word in given if word not in ("--", "--if-present")]
        context = replace(context, label=name, script="")
        texts = [scripts.get(f"pre{name}"), " ".join([scripts[name], *arguments]), scripts.get(f"post{name}")]
        script = " && ".join(filter(None, texts))
        own = list(shell.commands(script, context))
        parts = self.expand(own, depth)
        if (
            not shell.is_plain_chain(script)
            or any(map(is_chore, own))
            or (len(own) > 1 and not all(_stands_alone(part, name) for part in parts))
            or any(part.folder != context.folder for part in own)
        ):
            passed = ["--", *arguments] if call.program == "npm" and arguments else arguments
            return [replace(context, words=(call.program, "run", shlex.quote(name), *passed), parts=tuple(parts))]
        if len(own) == 1 and not arguments and [part.words for part in parts] == [own[0].words]:
            # The script sets its own variables.
            return [replace(parts[0], script=name)]
        return parts


def _stands_alone(part: ShellCommand, script: str) -> bool:
    """Any other part of a script may only clean or prepare for the next."""
    return bool(tool_of(part)) or (part.label != script and is_named_as_check(part.label))


def _apart_or_whole(call: ShellCommand, parts: list[ShellCommand]) -> list[ShellCommand]:
    """A target or script is taken apart for the tools that we know. Any other stays one command."""
    checks = [part for part in parts if not is_chore(part)]
    if any(tool_of(part) or part.in_package for part in checks) or (parts and all(map(is_install, parts))):
        return parts
    own_name = " ".join(call.words[1:] if call.program == "make" else call.words)
    return [replace(call, parts=tuple(parts), label=call.label or own_name)]


def _launched(command: ShellCommand) -> Iterator[ShellCommand]:
    """What a launcher such as `uv run` starts, after what it installs for that. Nothing if this is no launcher."""
    program, words = command.program, command.words[1:]
    two = (program, *words[:1])
    if two == ("uv", "run"):
        options, rest = split_options(words[1:], _UV_VALUED)
        command = command.inside("".join(values(options, "--directory")) or ".")
        yield command.running("uv", "sync", *options)
        yield command.running("pip", "install", *map(shlex.quote, values(options, "--with")))
    elif program == "uvx" or two == ("pipx", "run") or (*two, *words[1:2]) == ("uv", "tool", "run"):
        options, rest = split_options(words[{"uvx": 0, "pipx": 1, "uv": 2}[program] :], _UV_VALUED)
        if rest:
            package = unquoted(rest[0]).removesuffix("@latest").replace("@", "==")
            rest = (package.partition("==")[0], *rest[1:])
            if rest[0] not in ("tox", "nox", "pre-commit", "prek", "poetry"):
                packages = (*(values(options, "--from") or [package]), *values(options, "--with"))
                command = replace(command, own_packages=packages)
    elif two in (("poetry", "run"), ("pdm", "run"), ("pipenv", "run")):
        _, rest = split_options(words[1:], ())
    elif program in ("npx", "bunx") or (program in NODE_MANAGERS and two[1:] == ("exec",)):
        _, rest = split_options(words[1:] if program in NODE_MANAGERS else words, ("-p", "--package"))
        command = replace(command, in_package=True)
    elif re.fullmatch(r"python[\d.]*", program) or two == ("coverage", "run"):
        module = next((place for place, word in enumerate(words) if re.fullmatch(r"-[IBb]*m|--module", word)), None)
        if module is None or any(word.endswith(".py") for word in words[:module]):
            return
        rest = words[module + 1 :]
    elif program in ("cross-env", "time", "nice"):
        yield from shell.commands(" ".join(words), command)
        return
    else:
        return
    if rest:
        yield command.running(*rest)
