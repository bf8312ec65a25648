"""A commit's files in a folder, and that folder's files as a tree. Blocking.

Our commands use the user's git folder with an index of our own, kept outside the folder. The folder's `.git` is a
throw-away repository that borrows the user's objects, and we never read it. So whatever an agent commits, stashes,
checks out or configures there reaches neither the user nor us.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from orchestrator.core.errors import StepFailed
from orchestrator.workspace.disk import remove
from orchestrator.workspace.environment import WORKTREE_MARK
from orchestrator.workspace.git import Git, GitError


class Checkout:
    commit: str
    files: dict[str, str]
    """Each tracked path's mode, type and id."""

    def __init__(self, git: Git, path: Path, notes: Path) -> None:
        """`notes` is a folder for the index."""
        self.path, self.notes, self._git = path, notes, git

    def aim(self, commit: str) -> None:
        """Choose the commit, and mend what a killed process or a person may have broken."""
        self.commit = self._git.full_id(commit)
        self.files = self._git.entries(self.commit)
        if self.path.is_symlink() or not self.path.is_dir():
            remove(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.notes.mkdir(parents=True, exist_ok=True)
        # Git does not write a file anew when only its attributes change, so other attributes get another index.
        attributes = [item for item in self.files.items() if item[0].endswith(".gitattributes")]
        self._index = self.notes / f"index-{hashlib.sha256(ascii(attributes).encode()).hexdigest()[:16]}"
        for stale in self.notes.glob("index-*"):
            if stale != self._index:
                stale.unlink()

    def restore(self) -> None:
        """Make every tracked file what the commit says."""
        try:
            self._run("read-tree", "--reset", "-u", self.commit)
        except GitError:
            remove(self._index)
            self._run("read-tree", "--reset", "-u", self.commit)

    def refresh(self) -> None:
        """Tell git which files were only touched, so that `restore` leaves them be."""
        self._run("update-index", "-q", "--ignore-submodules", "--refresh")

    def changes(self, never: Collection[str]) -> dict[str, str]:
        """Git's letter for each path that differs from the commit, but for ignored files and new ones in `never`."""
        if not (self.path.is_dir() and self._index.exists()):
            raise StepFailed(f"the worktree {self.path} was deleted while in use", "Replay the leaf.")
        # To look for edits inside a submodule, git would run there, with settings that an agent may have written.
        status = self._run("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
        # The first letter compares the index with the user's HEAD, which is nothing to us.
        changed = {line[3:].rstrip("/"): line[1] for line in status.split("\0") if line and line[1] != " "}
        return {
            path: letter
            for path, letter in changed.items()
            if letter != "?" or not (path in never or re.search(r"(^|/)__pycache__/[^/]+\.pyc$", path))
        }

    def capture(self, never: Collection[str]) -> str:
        """The tree of the files as they are."""
        changes = self.changes(never)
        # `cargo new` and its like start a repository, of which git would record a commit id and none of the files.
        while nested := [path for path, letter in changes.items() if letter in "?T" and self._is_repository(path)]:
            for path in nested:
                remove(self.path / path / ".git")
            changes = self.changes(never)
        if not changes:
            return self._git.tree(self.commit)
        draft = Path(shutil.copy2(self._index, self.notes / "index-draft"))
        gone = {path for path, letter in changes.items() if letter == "D"}
        for options, paths in ((["--force-remove"], gone), (["--add", "--replace"], changes.keys() - gone)):
            if paths:
                self._run("update-index", *options, "-z", "--stdin", stdin="\0".join(sorted(paths)), index=draft)
        return self._run("write-tree", index=draft)

    def renew_repository(self) -> None:
        """Give the folder a new `.git`, detached at the commit, with the user's branches and tags as they are now."""
        ours, theirs = self.path / ".git", self._git.common_dir
        if ".gitmodules" in self.files and ours.is_dir() and not ours.is_symlink():
            for child in set(ours.iterdir()) - {ours / "modules"}:
                remove(child)
        else:
            remove(ours)
        # sandbox-runtime cannot start unless `hooks` is there to be guarded.
        for folder in ("objects/info", "refs", "info", "hooks"):
            (ours / folder).mkdir(parents=True)
        refs = self._git.run(
            "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"
        )
        texts = {"HEAD": self.commit, "config": self._config(), "objects/info/alternates": f"{theirs}/objects"}
        for name, text in (texts | {"packed-refs": refs}).items():
            (ours / name).write_bytes(os.fsencode(text and f"{text}\n"))
        shutil.copy2(self._index, ours / "index")
        for name in ("shallow", "info/exclude"):
            if (theirs / name).is_file():
                shutil.copyfile(theirs / name, ours / name)

    def _config(self) -> str:
        lines = ["[core]\nrepositoryformatversion = 1"]
        if len(self.commit) == 64:
            lines.append("[extensions]\nobjectformat = sha256")
        for key in ("user.name", "user.email", "core.autocrlf", "core.filemode"):
            if value := self._git.config.get(key):
                lines.append("[{}]\n{} = {}".format(*key.split("."), json.dumps(value, ensure_ascii=False)))
        if url := self._git.remote_url("origin"):
            # Submodules' relative addresses start here. A login in it is left out.
            url = json.dumps(re.sub(r"^(https?://)[^/]*@", r"\1", url), ensure_ascii=False)
            lines.append(f'[remote "origin"]\nurl = {url}\npushurl = {os.devnull}')
        return "\n".join(lines)

    def _is_repository(self, path: str) -> bool:
        return not (self.path / path).is_symlink() and os.path.lexists(self.path / path / ".git")

    def _run(self, *args: str, stdin: str | None = None, index: Path | None = None) -> str:
        env = {
            "GIT_DIR": str(self._git.git_dir),
            "GIT_WORK_TREE": str(self.path),
            "GIT_INDEX_FILE": str(index or self._index),
            WORKTREE_MARK: str(self.path),
        }
        return self._git.run("-C", str(self.path), *args, stdin=stdin, env=env)
