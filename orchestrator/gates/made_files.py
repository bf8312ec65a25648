"""Which `[after_edit]` commands a change calls for, and which files they make. Blocking."""

from collections.abc import Iterable, Mapping

import bracex

from orchestrator.core.paths import globs
from orchestrator.core.settings import AfterEdit, Settings
from orchestrator.git.repository import Git


def applies(command: AfterEdit, changed: Iterable[str]) -> bool:
    return not command.if_changed or bool(_covered(command.if_changed, changed))


def to_remake(settings: Settings, git: Git, base: str, commit: str, onto: str) -> dict[str, AfterEdit]:
    """The commands whose sources both sides have edited. Even a clean merge of what they make may be stale."""
    makers = {name: command for name, command in settings.after_edit_commands().items() if command.makes}
    if not makers or base == onto:
        return {}
    ours, theirs = git.changed(base, commit), git.changed(base, onto)
    return {name: command for name, command in makers.items() if applies(command, ours) and applies(command, theirs)}


def made_by(commands: Mapping[str, AfterEdit], paths: Iterable[str]) -> list[str]:
    return _covered([glob for command in commands.values() for glob in command.makes], paths)


def _covered(entries: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that these files, folders and globs name."""
    names = [name.removeprefix("./").strip("/") for entry in entries for name in bracex.expand(entry)]
    patterns = [globs.tidy(glob) for name in names for glob in (name, f"{name}/**")]
    return [path for path in paths if any(globs.matches(pattern, path) for pattern in patterns)]
