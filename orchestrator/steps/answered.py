"""An answer is paid for, so it is kept from the moment it is given, whatever fails before the journal has it.

The edits are kept as a commit, or, when it is committing that fails, as an archive made without git.
"""

import os
import tarfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from orchestrator.agents.call import Record
from orchestrator.core.disk import flush, remove
from orchestrator.core.secrets.redaction import without_secrets
from orchestrator.engine.executor import Answer

# The clock that stamps files lags by a tick.
_TICK_NS = 10_000_000


class Uncommitted(Struct, frozen=True):
    """An answer whose written files are in an archive."""

    output: dict[str, Any]
    deleted: list[str]


class Answered(Struct, frozen=True):
    """The checkpoint of a call whose agent has answered."""

    answer: Answer | None = None
    uncommitted: Uncommitted | None = None


def load_answered(record: Record) -> Answered:
    return msgspec.convert((record.load() or {}).get("answered", {}), Answered)


def save_answered(record: Record, answered: Answered) -> None:
    record.save({"answered": without_secrets(msgspec.to_builtins(answered))})


def set_aside(
    output: dict[str, Any], root: Path, tracked: Collection[str], since_ns: int, archive: Path
) -> Uncommitted:
    """Archive the files of a worktree that were written since a moment. Blocking."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w") as tar:
        for folder, folders, files in os.walk(root):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(folder, name) for name in (*folders, *files) if name != ".git"):
                if (path.is_symlink() or path.is_file()) and path.lstat().st_ctime_ns >= since_ns - _TICK_NS:
                    tar.add(path, str(path.relative_to(root)))
    flush(archive)
    flush(archive.parent)
    return Uncommitted(output, [name for name in tracked if not os.path.lexists(root / name)])


def put_back(kept: Uncommitted, archive: Path, root: Path) -> None:
    """Make those edits again in a worktree that is as the agent first found it. Blocking."""

    def clear(name: str) -> None:
        # Never through a link, which may lead out of the worktree.
        if (root / name).parent.resolve().is_relative_to(root.resolve()):
            remove(root / name)

    for name in kept.deleted:
        clear(name)
    with tarfile.open(archive) as tar:
        for member in tar:
            for way in (way for way in Path(member.name).parents if (root / way).is_file()):
                clear(str(way))
            clear(member.name)
            tar.extract(member, root, filter="tar")
