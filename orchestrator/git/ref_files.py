"""What git's own files show for certain of its refs. Each answer saves a process, and in any doubt git is asked."""

import os
import re
from contextlib import suppress
from pathlib import Path

ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PLAIN_BRANCH = re.compile(r"refs/heads(/[\w-]+)+")
_PLAIN_REF = re.compile(r"refs(/[\w-]+(\.[\w-]+)*)+")
_OUR_REFS = re.compile(r"refs/(?:heads/)?orchestrator/[a-z0-9/-]*")
# Git searches a longer list of packed refs faster than we can read it.
_SMALL_BYTES = 2**16
BUSY_NOTES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
"""The files beside a worktree's HEAD that name the branch which is being rebased or bisected."""


class RefFiles:
    def __init__(self, common_dir: Path) -> None:
        self._common_dir = common_dir

    def branch_head(self, ref: str) -> str | None:
        """A branch that has moved since git last packed its refs is a file that holds its id."""
        if _PLAIN_BRANCH.fullmatch(ref):
            with suppress(OSError):
                if ID.fullmatch(commit := _text(f"{self._common_dir}/{ref}")):
                    return commit
        return None

    def lacks(self, prefix: str) -> bool:
        """Whether it is certain that no ref of ours starts with this."""
        if not _OUR_REFS.fullmatch(prefix) or self._has_reftable():
            return False
        folder, _, start = prefix.rpartition("/")
        try:
            # Git packs a ref before it removes its file, so in this order none is missed.
            with suppress(FileNotFoundError):
                if any(name.startswith(start) for name in os.listdir(f"{self._common_dir}/{folder}")):
                    return False
            with suppress(FileNotFoundError):
                return f" {prefix}".encode() not in (self._common_dir / "packed-refs").read_bytes()
        except OSError:
            return False
        return True

    def under(self, prefix: str) -> dict[str, str] | None:
        """What each ref that starts with this names. None if git should be asked."""
        if self._has_reftable():
            return None
        try:
            # Git packs a ref before it removes its file, so in this order none is missed.
            loose = self._loose(prefix)
            packed = self._packed(prefix)
        except OSError:
            return None
        is_plain = all(_PLAIN_REF.fullmatch(ref) and ID.fullmatch(target) for ref, target in loose.items())
        if packed is None or not is_plain:
            return None
        return dict(sorted((packed | loose).items()))

    def _loose(self, prefix: str) -> dict[str, str]:
        folder = prefix.rpartition("/")[0]
        found: dict[str, str] = {}
        try:
            entries = list(os.scandir(f"{self._common_dir}/{folder}"))
        except FileNotFoundError:
            return {}
        for entry in entries:
            ref = f"{folder}/{entry.name}"
            if ref.startswith(prefix) and not ref.endswith(".lock"):
                found |= self._loose(f"{ref}/") if entry.is_dir() else {ref: _text(entry.path)}
        return found

    def _packed(self, prefix: str) -> dict[str, str] | None:
        file = f"{self._common_dir}/packed-refs"
        if not os.path.exists(file):
            return {}
        if os.path.getsize(file) > _SMALL_BYTES:
            return None
        lines = (line.partition(" ") for line in _text(file).split("\n"))
        return {ref: target for target, _, ref in lines if ref.startswith(prefix) and ID.fullmatch(target)}

    def is_in_no_worktree(self, ref: str) -> bool:
        """Whether it is certain that no worktree has this branch checked out, or is rebasing or bisecting it."""
        if self._has_reftable():
            return False
        folders = [str(self._common_dir)]
        try:
            with suppress(FileNotFoundError):
                folders += [entry.path for entry in os.scandir(self._common_dir / "worktrees")]
            return not any(self._may_use(folder, ref) for folder in folders)
        except OSError:
            return False

    def _may_use(self, git_dir: str, ref: str) -> bool:
        if os.path.islink(f"{git_dir}/HEAD") or any(os.path.exists(f"{git_dir}/{name}") for name in BUSY_NOTES):
            return True
        head = _text(f"{git_dir}/HEAD")
        if ID.fullmatch(head):
            return False
        branch = head.removeprefix("ref: ")
        if branch == ref or not branch.startswith("refs/heads/"):
            return True
        # That branch may be only another name for this one. A packed branch never is.
        file = f"{self._common_dir}/{branch}"
        return os.path.islink(file) or (os.path.exists(file) and not ID.fullmatch(_text(file)))

    def _has_reftable(self) -> bool:
        return os.path.exists(f"{self._common_dir}/reftable")


def git_dir_of(worktree: Path) -> Path:
    """The folder that holds a worktree's HEAD."""
    link = worktree / ".git"
    return link if link.is_dir() else worktree / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")


def _text(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read()).strip()
