"""pre-commit's hooks as commands, each at the version and on the files that the configuration gives."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.onboarding import shell
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import document, listed, mapping, text

CONFIGURATION = ".pre-commit-config.yaml"
# The hooks whose repository is released in step with a package on PyPI.
_HOOKS = {
    "ruff": "ruff check --force-exclude",
    "ruff-check": "ruff check --force-exclude",
    "ruff-format": "ruff format --force-exclude",
    "black": "black",
    "isort": "isort",
    "flake8": "flake8",
    "mypy": "mypy",
}
_MYPY_DEFAULTS = ["--ignore-missing-imports", "--scripts-are-modules"]
# More would not read as a command.
_MOST_PATHS = 8


def hook_commands(root: Path, files: Sequence[str]) -> Iterator[ShellCommand]:
    """`files` are the tracked ones."""
    configuration = document(root / CONFIGURATION)
    frozen = dict(re.findall(r"rev: *['\"]?(\w+)['\"]? *# *frozen: *(\S+)", text(root / CONFIGURATION)))
    submodules = re.findall(r"(?m)^\s*path *= *(.*\S)", text(root / ".gitmodules"))
    for repository in map(mapping, listed(configuration.get("repos"))):
        revision = str(repository.get("rev", ""))
        for hook in map(mapping, listed(repository.get("hooks"))):
            stages = listed(hook.get("stages") or configuration.get("default_stages"))
            if repository.get("repo") == "meta" or (stages and not {"commit", "pre-commit"} & set(stages)):
                continue
            context = ShellCommand(words=(str(hook.get("id")),), source=("pre-commit",), label=str(hook.get("id")))
            paths = _paths([configuration, hook], files)
            if paths:
                paths = [_as_argument(path, submodules) for path in paths]
            if repository.get("repo") == "local":
                yield from _local(hook, paths, context)
            else:
                yield _published(hook, frozen.get(revision, revision).removeprefix("v"), paths, context)


def _published(hook: dict[str, Any], version: str, paths: list[str] | None, context: ShellCommand) -> ShellCommand:
    if context.label not in _HOOKS:
        return context.blocked("only pre-commit can install it")
    words = _HOOKS[context.label].split()
    arguments = listed(hook.get("args", _MYPY_DEFAULTS if context.label == "mypy" else []))
    packages = (f"{words[0]}=={version}", *listed(hook.get("additional_dependencies")))
    command = replace(context, words=(*words, *map(shlex.quote, arguments)), own_packages=packages)
    if not re.fullmatch(r"\d+(\.\w+)+", version):
        return command.blocked("its `rev` names no version to install")
    return _on(paths, command)


def _local(hook: dict[str, Any], paths: list[str] | None, context: ShellCommand) -> Iterator[ShellCommand]:
    if hook.get("language") not in ("system", "unsupported"):
        yield context.blocked("only pre-commit can install it")
        return
    entry = f"{hook.get('entry', '')} {shlex.join(listed(hook.get('args')))}"
    is_for_python = "python" in [*listed(hook.get("types")), *listed(hook.get("types_or"))]
    for command in shell.commands(entry, context):
        yield _on(paths if is_for_python or paths == [] else None, command)


def _as_argument(path: str, submodules: Sequence[str]) -> str:
    """pre-commit gives a hook no file of a submodule, so a folder that holds one is listed by git."""
    if not any(Path(submodule).is_relative_to(path) for submodule in submodules):
        return shlex.quote(path)
    return f"$(git ls-files {shlex.join(str(Path(path, pattern)) for pattern in ('*.py', '*.pyi'))})"


def _on(paths: list[str] | None, command: ShellCommand) -> ShellCommand:
    if paths is None:
        return command.blocked("pre-commit chooses its files one by one")
    return command.running(*command.words, *paths)


def _paths(filters: Sequence[dict[str, Any]], files: Sequence[str]) -> list[str] | None:
    """A few folders and files that hold just the Python files that a hook is given. None if there are no such."""
    if filters[-1].get("pass_filenames") == "false":
        return []
    python = {file for file in files if file.endswith((".py", ".pyi"))}
    given = set(python)
    try:
        for item in filters:
            given = {file for file in given if re.search(item.get("files", ""), file)}
            given = {file for file in given if not re.search(item.get("exclude", "^$"), file)}
    except re.error:
        return None
    mixed = {folder for file in python - given for folder in Path(file).parents}
    widest = {
        next(place for place in [*reversed(Path(file).parents), Path(file)] if place not in mixed) for file in given
    }
    if not python:
        return ["."]
    return sorted(map(str, widest)) if 0 < len(widest) <= _MOST_PATHS else None
