"""The checks that CI makes on a pull request, and which of them some gates leave out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.workspace.detection import shell
from orchestrator.workspace.detection.expansion import Expander
from orchestrator.workspace.detection.pre_commit import hook_commands
from orchestrator.workspace.detection.shell import Command
from orchestrator.workspace.detection.tools import is_chore, publishes, tool_of
from orchestrator.workspace.detection.workflows import workflow_commands

_RUNNERS_VALUE = re.compile(r"\$(?!\(git |PWD\b|\{PWD\})[\w{(]")


def ci_commands(root: Path, files: Sequence[str]) -> list[Command]:
    """All that CI runs, chores too. pre-commit's hooks count even where no workflow runs them: pre-commit.ci may."""
    commands = Expander(root, files).expand([*workflow_commands(root), *hook_commands(root, files)])
    return [_judged(command) for command in dict.fromkeys(commands)]


def _judged(command: Command) -> Command:
    if publishes(command):
        return command.blocked("it deploys or publishes")
    written = f"{command.text} {command.folder}"
    if "${{" in written or (_RUNNERS_VALUE.search(written) and not command.in_package):
        return command.blocked("it uses a value that only CI knows")
    if command.folder.startswith(("/", "..", "~")):
        return command.blocked("it runs outside the repository")
    return command


def identities(command: Command) -> set[tuple[str, str]]:
    """What a command checks, whatever its options are: each tool that it runs, and in which folder."""
    if parts := [part for part in command.parts if not is_chore(part)]:
        return set().union(*map(identities, parts))
    tool = tool_of(command)
    return {(tool.name if tool else " ".join([command.program, *command.words[1:]]), command.folder)}


def left_out(commands: Iterable[Command], gated: Iterable[Command]) -> list[str]:
    """A line for each of CI's checks that none of the `gated` commands makes. Those of one cause share a line."""
    seen: set[tuple[str, str]] = set().union(*map(identities, gated))
    lines = defaultdict(list)
    for command in commands:
        if not is_chore(command) and not identities(command) <= seen:
            seen |= identities(command)
            lines[", ".join(command.source), command.obstacle].append(f"`{' '.join(command.text.split())}`")
    return [f"{', '.join(texts)} ({source}){f': {why}' * bool(why)}" for (source, why), texts in lines.items()]


def not_gated(root: Path, files: Sequence[str], gates: Iterable[str]) -> list[str]:
    """What CI runs that none of these gates does."""
    gated = Expander(root, files).expand(command for gate in gates for command in shell.commands(gate, Command()))
    return left_out(ci_commands(root, files), gated)
