"""A commit's files in a folder, and that folder's files as a tree. Blocking.

Our commands use the user's git folder with an index of our own, kept outside the folder. The folder's `.git` is a
throw-away repository that borrows its objects, and we never read it. So whatever an agent commits, stashes, checks out
or configures there reaches neither the user nor us.
"""

import filecmp
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.core.disk import remove
from orchestrator.core.environment import WORKTREE_MARK
from orchestrator.core.errors import SetupFault, StepFailed
from orchestrator.git import lfs, submodules
from orchestrator.git.repository import Git, GitError
from orchestrator.workspace.file_system import exact_settings
from orchestrator.workspace.history import History

# The time of a file may lag this far behind the clock.
_CLOCK_TICK_S = 0.02


class Checkout:
    commit: str
    files: Mapping[str, str]
    """Each tracked path's mode, type and id."""
    submodules: dict[str, "Checkout"]
    """Those that the user has checked out. The folders of the others are empty."""
    tracked: set[str]
    """The paths of `files`, and of the files and the `.git` of each of `submodules`."""

    def __init__(self, git: Git, path: Path, notes: Path, history: History | None = None) -> None:
        """`notes` is a folder for the index. With no `history`, the folder sees all the user's objects and branches."""
        self.path, self.notes, self.git, self._history = path, notes, git, history
        self.is_contained = history is not None
        self.objects = git.common_dir / "objects" if history is None else history.objects
        """Where the folder's `.git` borrows from."""

    def aim(self, commit: str) -> None:
        """Choose the commit, and mend what a killed process or a person may have broken."""
        self._choose(commit)
        self._make_folder()

    def _choose(self, commit: str) -> None:
        self.commit = self.git.full_id(commit)
        self.files = self.git.entries(self.commit)
        self.notes.mkdir(parents=True, exist_ok=True)
        self._settings = exact_settings(self.notes)
        # Git does not write a file anew when only its attributes change, so other attributes get another index.
        attributes = [item for item in self.files.items() if item[0].endswith(".gitattributes")]
        self._index = self.notes / f"index-{_short_digest([attributes, self._settings])}"
        for stale in self.notes.glob("index-*"):
            if stale != self._index:
                stale.unlink()
        self.submodules, self.tracked = {}, set(self.files)
        for path, pointer in submodules.pointers(self.files).items():
            if git := submodules.holding(self.git, path, pointer):
                history = self._history and self._history.of_submodule(_short_digest(path))
                inner = Checkout(git, self.path / path, self.notes / f"submodule-{_short_digest(path)}", history)
                inner._choose(pointer)
                self.submodules[path] = inner
                self.tracked |= {f"{path}/{name}" for name in (".git", *inner.tracked)}

    def _make_folder(self) -> None:
        if self.path.is_symlink() or not self.path.is_dir():
            remove(self.path)
        self.path.mkdir(parents=True, exist_ok=True)

    def nested(self) -> Iterator["Checkout"]:
        """Its submodules, and theirs."""
        for inner in self.submodules.values():
            yield inner
            yield from inner.nested()

    def restore(self) -> None:
        """Make every tracked file what the commit says."""
        try:
            self._read_tree()
        except GitError:
            remove(self._index)
            self._read_tree()
        for inner in self.submodules.values():
            inner._make_folder()
            inner.restore()

    def _read_tree(self) -> None:
        try:
            self._run("read-tree", "--reset", "-u", self.commit)
        except GitError as error:
            if self.git.promisor and "\n?" in self.git.run(
                "rev-list", "--objects", "--missing=print", "-1", self.commit
            ):
                remedy = f"See that `git fetch --refetch --no-filter {self.git.promisor}` works in {self.git.root}."
                raise SetupFault(f"this partial clone cannot fetch what it lacks: {error.message}", remedy) from None
            if lfs.is_used(self.git, self.commit) and not lfs.can_fill(self.git, self.commit):
                remedy = f"Install git-lfs, and see that `git lfs fetch origin {self.commit}` works in {self.git.root}."
                raise SetupFault(f"Git LFS cannot fill a worktree: {error.message[-600:]}", remedy) from None
            raise

    def refresh(self) -> None:
        """Tell git which files were only touched, so that `restore` leaves them be."""
        self._run("update-index", "-q", "--ignore-submodules", "--refresh")
        for inner in self.submodules.values():
            if inner.path.is_dir() and inner.path.resolve() == inner.path:
                inner.refresh()

    def changes(self, never: Collection[str]) -> dict[str, str]:
        """Git's letter for each path that differs from the commit, but for ignored files and new ones in `never`."""
        if not (self.path.is_dir() and self._index.exists()):
            raise StepFailed(f"the worktree {self.path} was deleted while in use", "Replay the leaf.")
        # To look for edits inside a submodule, git would run there, with settings that an agent may have written.
        status = self._run("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
        # The first letter compares the index with the user's HEAD, which is nothing to us.
        changed = {line[3:].rstrip("/"): line[1] for line in status.split("\0") if line and line[1] != " "}
        modified = [path for path, letter in changed.items() if letter == "M"]
        untouched = self._as_checked_out(modified) if modified and self._has_attributes(changed) else set()
        return {
            path: letter
            for path, letter in changed.items()
            if path not in untouched
            and (letter != "?" or not (path in never or re.search(r"(^|/)__pycache__/[^/]+\.pyc$", path)))
        }

    def _has_attributes(self, changed: Iterable[str]) -> bool:
        """Without any, git converts no file."""
        settings_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        outside = (self.git.common_dir / "info/attributes", settings_home / "git/attributes")
        if self.git.config.get("core.attributesfile") or any(file.exists() for file in outside):
            return True
        return any(path.endswith(".gitattributes") for path in (*self.files, *changed))

    def _as_checked_out(self, paths: list[str]) -> set[str]:
        """Git calls a file changed if it was committed before its attributes, though nobody has touched it."""
        paths = [path for path in paths if self.files[path].startswith("100")]
        if not paths:
            return set()
        pristine = self.notes / "pristine"
        try:
            self._run("checkout-index", "-f", f"--prefix={pristine}/", "-z", "--stdin", stdin="\0".join(paths))
            return {path for path in paths if _is_same(pristine / path, self.path / path)}
        finally:
            remove(pristine)

    def without_nested_repositories(
        self, changes: dict[str, str], never: Collection[str], spare: Collection[str]
    ) -> dict[str, str]:
        """`cargo new` and its like start a repository, of which git would record a commit id and none of the files."""
        while True:
            new = (path for path, letter in changes.items() if letter in "?T" and path not in spare)
            nested = list(filter(self.is_repository, new))
            if not nested:
                return changes
            for path in nested:
                remove(self.path / path / ".git")
            changes = self.changes(never)

    def tree_with(self, changes: dict[str, str], modes: Mapping[str, str] | None = None) -> str:
        """The commit's tree, with these paths as they are now. `modes` outrank those of their files."""
        if not changes:
            return self.git.tree(self.commit)
        draft = Path(shutil.copy2(self._index, self.notes / "index-draft"))
        gone = {path for path, letter in changes.items() if letter == "D"}
        for options, paths in ((["--force-remove"], gone), (["--add", "--replace"], changes.keys() - gone)):
            if paths:
                self._run("update-index", *options, "-z", "--stdin", stdin="\0".join(sorted(paths)), index=draft)
        given = {path: mode for path, mode in (modes or {}).items() if path in changes and path not in gone}
        for mode, option in (("100755", "--chmod=+x"), ("100644", "--chmod=-x")):
            if files := [path for path in given if given[path] == mode and not (self.path / path).is_symlink()]:
                self._run("update-index", option, "-z", "--stdin", stdin="\0".join(files), index=draft)
        return self._run("write-tree", index=draft)

    def pointer_now(self, submodule: str) -> str:
        """The commit that a submodule's folder stands at."""
        return submodules.pointers(self.git.entries(self.tree_with({submodule: "M"})))[submodule]

    def declared_submodules(self) -> list[str]:
        """The paths in `.gitmodules` as it is now."""
        with suppress(GitError):
            listing = self._run("config", "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$")
            return [entry.partition("\n")[2] for entry in listing.split("\0") if entry]
        return []

    def is_ignored(self, path: str) -> bool:
        return bool(path and self.ignored([path]))

    def ignored(self, paths: Collection[str]) -> set[str]:
        with suppress(GitError):
            asked = "\0".join(f"./{path}" for path in paths)
            listing = asked and self._run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
            return {path.removeprefix("./") for path in listing.split("\0") if path}
        return set()

    def in_lfs(self, paths: Iterable[str]) -> list[str]:
        fields = self._run("check-attr", "-z", "--stdin", "filter", stdin="\0".join(paths)).split("\0")
        return [path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]

    def has_index(self, file: Path) -> bool:
        """Whether this file is the same as our own index, of which the folder's `.git` got a copy."""
        return _is_same(self._index, file)

    def is_repository(self, path: str) -> bool:
        return not (self.path / path).is_symlink() and os.path.lexists(self.path / path / ".git")

    def renew_repository(self) -> None:
        """Give the folder a new `.git`, detached at the commit, with the branches and tags that it may see."""
        ours, theirs = self.path / ".git", self.git.common_dir
        if ".gitmodules" in self.files and ours.is_dir() and not ours.is_symlink():
            for child in set(ours.iterdir()) - {ours / "modules"}:
                remove(child)
        else:
            remove(ours)
        for folder in ("objects/info", "refs", "info", "hooks"):
            (ours / folder).mkdir(parents=True)
        if self._history:
            refs = self._history.lay_out(self.git, self.commit, is_partial=bool(self.git.promisor))
        else:
            kinds = map(self.git.refs, ("refs/heads/", "refs/remotes/", "refs/tags/"))
            refs = "\n".join(f"{target} {ref}" for kind in kinds for ref, target in kind.items())
        texts = {"HEAD": self.commit, "config": self._config(), "objects/info/alternates": str(self.objects)}
        for name, text in (texts | {"packed-refs": refs}).items():
            (ours / name).write_bytes(os.fsencode(text and f"{text}\n"))
        self._outwait_lfs_files()
        shutil.copyfile(self._index, ours / "index")
        for name in ("shallow", "info/exclude"):
            if (theirs / name).is_file():
                shutil.copyfile(theirs / name, ours / name)
        for inner in self.submodules.values():
            inner.renew_repository()

    def _outwait_lfs_files(self) -> None:
        """Git reads a file of the same second as its index. With no filter, that would differ from its pointer."""
        if lfs.is_used(self.git, self.commit):
            files = [self.path / path for path in self.in_lfs(self.files)]
            newest = max((file.stat().st_mtime for file in files if file.is_file()), default=0)
            next_second = int(min(newest, time.time())) + 1
            time.sleep(max(0, next_second + _CLOCK_TICK_S - time.time()))

    def _config(self) -> str:
        lines = ["[core]\nrepositoryformatversion = 1"]
        if len(self.commit) == 64:
            lines.append("[extensions]\nobjectformat = sha256")
        for key in ("user.name", "user.email", *self._settings):
            if value := self._settings.get(key) or self.git.config.get(key):
                lines.append("[{}]\n{} = {}".format(*key.split("."), json.dumps(value, ensure_ascii=False)))
        if url := self.git.remote_url("origin"):
            # Submodules' relative addresses start here. A login in it is left out.
            url = json.dumps(re.sub(r"^(https?://)[^/]*@", r"\1", url), ensure_ascii=False)
            lines.append(f'[remote "origin"]\nurl = {url}\npushurl = {os.devnull}')
            if self.git.promisor == "origin":
                lines.append("promisor = true\npartialclonefilter = blob:none")
        for path in self.submodules:
            lines.append(f"[submodule]\nactive = {json.dumps(path, ensure_ascii=False)}")
        return "\n".join(lines)

    def _run(self, *args: str, stdin: str | None = None, index: Path | None = None) -> str:
        env = {
            "GIT_DIR": str(self.git.git_dir),
            "GIT_WORK_TREE": str(self.path),
            "GIT_INDEX_FILE": str(index or self._index),
            "GIT_ATTR_NOSYSTEM": "1",
            WORKTREE_MARK: str(self.path),
            "GIT_CONFIG_COUNT": str(len(self._settings)),
        }
        for number, (key, value) in enumerate(self._settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.git.run("-C", str(self.path), *args, stdin=stdin, env=env)


def _short_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _is_same(ours: Path, theirs: Path) -> bool:
    # filecmp remembers its answers by size and time of change, which an edit can keep.
    filecmp.clear_cache()
    return not (ours.stat().st_mode ^ theirs.stat().st_mode) & 0o100 and filecmp.cmp(ours, theirs, shallow=False)
