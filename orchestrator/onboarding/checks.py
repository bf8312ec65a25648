"""The checks that CI makes on a pull request, and which of them some gates leave out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.onboarding import shell
from orchestrator.onboarding.expansion import Expander
from orchestrator.onboarding.pre_commit import hook_commands
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.tools import is_chore, publishes, tool_of
from orchestrator.onboarding.workflows import workflow_commands

USES_CI_VALUE = "it uses a value that only CI knows"
_RUNNERS_VALUE = re.compile(r"\$(?!\(git |PWD\b|\{PWD\})[\w{(]")


def ci_commands(root: Path, files: Sequence[str]) -> list[ShellCommand]:
    """All that CI runs, chores too. pre-commit's hooks count even where no workflow runs them: pre-commit.ci may."""
    commands = Expander(root, files).expand([*workflow_commands(root), *hook_commands(root, files)])
    return [_judged(root, command) for command in dict.fromkeys(commands)]


def _judged(root: Path, command: ShellCommand) -> ShellCommand:
    if publishes(command):
        return command.blocked("it deploys or publishes")
    written = f"{command.text} {command.folder}"
    if "${{" in written or (_RUNNERS_VALUE.search(written) and not command.in_package):
        return command.blocked(USES_CI_VALUE)
    if command.folder.startswith(("/", "..", "~")) or not (root / command.folder).is_dir():
        return command.blocked("it runs in a folder that the repository lacks")
    return command


def is_covered(command: ShellCommand, gated: Iterable[ShellCommand]) -> bool:
    """Whether these commands run each tool that this one does, in its folder and on its paths. Options do not count."""
    others = [part for other in gated for part in _parts(other)]

    def is_run(part: ShellCommand) -> bool:
        alike = [other for other in others if identity(other) == identity(part)]
        places = [place for other in alike for place in other.paths or ["."]]
        return bool(alike) and all(any(Path(path).is_relative_to(place) for place in places) for path in part.paths)

    return all(map(is_run, _parts(command)))


def identity(command: ShellCommand) -> tuple[str, str]:
    tool = tool_of(command)
    return tool.name if tool else " ".join([command.program, *command.words[1:]]), command.folder


def _parts(command: ShellCommand) -> list[ShellCommand]:
    return [inner for part in command.parts if not is_chore(part) for inner in _parts(part)] or [command]


def left_out(commands: Iterable[ShellCommand], gated: Iterable[ShellCommand]) -> list[str]:
    """A line for each of CI's checks that none of the `gated` commands makes. Those of one cause share a line."""
    seen = list(gated)
    lines = defaultdict(list)
    for command in commands:
        if not is_chore(command) and not is_covered(command, seen):
            seen.append(command)
            lines[", ".join(command.source), command.obstacle].append(f"`{' '.join(command.text.split())}`")
    return [_line(texts, source, obstacle) for (source, obstacle), texts in lines.items()]


def _line(texts: Sequence[str], source: str, obstacle: str) -> str:
    line = f"{', '.join(texts)} ({source})"
    return f"{line}: {obstacle}" if obstacle else line


def not_gated(root: Path, files: Sequence[str], gates: Iterable[str]) -> list[str]:
    """What CI runs that none of these gates does."""
    gated = Expander(root, files).expand(command for gate in gates for command in shell.commands(gate, ShellCommand()))
    return left_out(ci_commands(root, files), gated)
