"""Breaks a repository's source, and nothing that only starts or configures its checks."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.core.settings import Settings
from orchestrator.onboarding import shell
from orchestrator.onboarding.expansion import Expander
from orchestrator.onboarding.shell import ShellCommand

EMPTY = b""
GARBLED = b')]}  this is "not source\t \n'
# A gate that fails because one of these is broken has shown nothing about the source.
_CONFIGURES = re.compile(
    r"(^|/)\.|(^|/)(gradlew?|mvnw|configure|Rakefile|[Jj]ustfile|(nox|gulp)file\.\w+|manage\.py|build\.rs)(/|$)"
    r"|[.-](config|conf|rc)\.\w+$|\.(mk|cmake|in|am|ac|m4|jar)$"
)
_DATA = re.compile(r"\.(toml|jsonc?|ya?ml|cfg|conf|ini|xml|properties|txt)$")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|source|\.")


def source_files(root: Path, files: Sequence[str], settings: Settings) -> list[str]:
    """Data files are the source only where there is no other."""
    lines = list(settings.gate_commands(landing=True).values())
    lines += [line for service in settings.services.values() for line in (service.run, service.ready)]
    commands = [command for line in lines for command in shell.commands(line, ShellCommand())]
    scripts = set(_scripts([*commands, *Expander(root, files).expand(commands)]))
    source = [path for path in of_kind("source", files, settings.proof.tests) if not _CONFIGURES.search(path)]
    source = [path for path in source if path not in scripts and _is_plain_file(root, path)]
    return [path for path in source if not _DATA.search(path)] or source


def overwrite(root: Path, paths: Iterable[str], content: bytes) -> None:
    for path in paths:
        if _is_plain_file(root, path):
            (root / path).write_bytes(content)


def _is_plain_file(root: Path, path: str) -> bool:
    """A link may lead out of the worktree."""
    return (root / path).is_file() and (root / path).resolve() == root.resolve() / path


def _scripts(commands: Iterable[ShellCommand]) -> Iterator[str]:
    """The files that these commands run as programs. Any one passes when emptied, and fails when garbled."""
    for command in commands:
        named = list(command.words[:1])
        if _INTERPRETER.fullmatch(command.program) and "-m" not in command.words:
            named += [word for word in command.words[1:] if not word.startswith("-")][:1]
        yield from (posixpath.normpath(f"{command.folder}/{shell.unquoted(word)}") for word in named)
        yield from _scripts(command.parts)
