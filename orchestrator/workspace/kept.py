"""Worktrees that are kept for a person: ordinary linked ones, on a branch. Blocking."""

import os
from contextlib import suppress
from pathlib import Path

from orchestrator.core.disk import remove
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import HOME_NOTE
from orchestrator.git.ref_files import git_dir_of
from orchestrator.git.repository import Git, GitError

# In the worktree's git folder: the tree that we checked out.
_GIVEN = "orchestrator-tree"


class Kept:
    def __init__(self, git: Git, folder: Path) -> None:
        self._git, self._folder = git, folder

    def all(self) -> dict[str, Path]:
        return {path.name: path for path in sorted(self._folder.glob("*")) if path.is_dir()}

    def keep(self, name: str, branch: str) -> Path:
        """Where the branch is checked out. A worktree that holds a person's work is left as it is."""
        path, branch = self._path(name), branch.removeprefix("refs/heads/")
        if path.exists() and self._holds_work(path):
            return path
        if (place := self._git.checked_out(branch)) and place != path:
            return place
        if place:
            self._in(path, "reset", "--hard", "--quiet")
        else:
            self._remove(path)
            self._git.run("worktree", "add", "--quiet", "--force", "--", str(path), branch)
        (git_dir_of(path) / HOME_NOTE).write_bytes(os.fsencode(self._git.root))
        (git_dir_of(path) / _GIVEN).write_text(self._in(path, "write-tree"))
        return path

    def drop(self, name: str, force: bool) -> bool:
        path = self._path(name)
        if not force and path.exists() and self._holds_work(path):
            return False
        self._remove(path)
        return True

    def _holds_work(self, path: Path) -> bool:
        """Whether removal could lose something. When git cannot tell, it could."""
        try:
            if not (git_dir_of(path) / "HEAD").read_text().startswith("ref:") and self._in(
                path, "rev-list", "-1", "HEAD", "--not", "--glob=refs/*"
            ):
                return True
            status = self._in(path, "status", "--porcelain", "-z", "--no-renames", "-unormal").split("\0")[:-1]
            if any(line[1] != " " for line in status):
                return True
            # When the branch has moved under it, a worktree that nobody touched seems to have staged changes.
            return bool(status) and self._in(path, "write-tree") != (git_dir_of(path) / _GIVEN).read_text()
        except (GitError, OSError):
            return any(path.iterdir())

    def _remove(self, path: Path) -> None:
        remove(path)
        # Not `worktree prune`, which would also forget the user's worktrees on a disk that is not mounted.
        with suppress(GitError):
            self._git.run("worktree", "remove", "--force", "--force", "--", str(path))

    def _in(self, path: Path, *args: str) -> str:
        return self._git.run("-C", str(path), f"--git-dir={git_dir_of(path)}", f"--work-tree={path}", *args)

    def _path(self, name: str) -> Path:
        if "/" in name or name in ("", ".", ".."):
            raise UsageError(f"`{name}` cannot name a worktree")
        return self._folder / name
