"""`[workspace] caches`: package caches of our own, in the state folder. Blocking.

The base's copy holds only what the user's commands made on a commit of the base. No sandbox can write to it. What a
worktree writes is undone before anybody else uses that worktree. Where overlays work, `cache_layers.py` does that.

Elsewhere each worktree has a private copy. Files are copied and never linked, since a write to a link would reach every
copy. A change shows in a file's ctime, which no program can set.
"""

import fcntl
import json
import os
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from orchestrator.core.disk import remove, write_whole
from orchestrator.core.settings import Project
from orchestrator.core.tooling.package_caches import CACHE_VARIABLES
from orchestrator.sandbox.opening import Mount
from orchestrator.workspace.leftovers import Stamps

PIN = ".generation"
"""A link that keeps a generation of the base's caches."""
INSTALLED = "installed"
_FOLDER = "folder"


class _Entry(NamedTuple):
    stamp: str
    origin: str
    """The stamp of the base's file that it is a copy of. Empty if this worktree's set-up made it."""


def shared_folder(project: Project) -> Path:
    """The base's caches, and what is known of the hosts that filled them. The two are lost together."""
    # With the whole network, nobody sees which hosts fill them.
    return project.state_dir.resolve() / "caches" / ("open" if project.settings.workspace.network else "proxied")


@contextmanager
def holding(project: Project, *, to_write: bool) -> Iterator[None]:
    """Wait for a turn at the shared folder."""
    shared_folder(project).mkdir(parents=True, exist_ok=True)
    with (shared_folder(project) / "lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if to_write else fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def empty_shared_caches(project: Project) -> None:
    """The base's next set-up fills them again."""
    if shared_folder(project).exists():
        with holding(project, to_write=True):
            drop_shared_caches(project)


def drop_shared_caches(project: Project) -> None:
    """The caller holds the shared folder, to write."""
    for name in (f"{INSTALLED}/setup.json", INSTALLED, "files"):
        remove(shared_folder(project) / name)
    drop_unused_generations(project)


def drop_unused_generations(project: Project) -> None:
    """The caller holds the shared folder, to write."""
    shared, slots = shared_folder(project), (project.state_dir / "worktrees/.slots").glob("*/caches")
    pins = [shared / "files", shared / INSTALLED / PIN, *(slot / PIN for slot in slots)]
    used = {pin.resolve().name for pin in pins}
    for generation in shared.glob("generations/*"):
        if generation.name not in used:
            # A kill must leave no half of it under its name.
            remove(shared / "draft")
            remove(generation.rename(shared / "draft"))


class Caches(ABC):
    """One worktree's caches."""

    def __init__(self, project: Project, notes: Path) -> None:
        self._project, self._names = project, project.settings.workspace.caches
        self._base, self._own = shared_folder(project) / "files", notes / "caches"
        self._record_file = notes / "caches.json"

    @abstractmethod
    def mounts(self) -> AbstractContextManager[dict[Path, Mount]]:
        """For one command: what it sees at each path."""

    @abstractmethod
    def start_afresh(self, *, cold: bool = False) -> None:
        """Make them the same as the base's, or empty if `cold`, for a set-up that is about to run."""

    @abstractmethod
    def settle(self) -> None:
        """Note what set-up has made."""

    @abstractmethod
    def put_back(self) -> bool:
        """Undo all that happened after set-up. False if something that set-up left cannot be had again."""

    @abstractmethod
    def share(self) -> None:
        """Give the base's copy what has changed here. Only for a worktree in which no model's code has run."""

    def share_setup(self) -> None:
        """The same, straight after `settle`."""
        self.share()

    def has_news(self) -> bool:
        """False if there is surely nothing to `share`."""
        return True

    def variables(self, *, mounted: bool) -> dict[str, str]:
        """What leads each package manager to our cache, wherever the user's own is."""
        variables = {}
        for name in self._names:
            place = self._seen_at(name) if mounted else self._own / self._way(name)
            for variable, way in CACHE_VARIABLES.get(name, {}).items():
                variables[variable] = os.path.normpath(place / way)
        return variables

    def _places(self) -> dict[Path, str]:
        """For each path inside the sandbox, the way to its folder in a copy or a layer."""
        places = {self._seen_at(name): self._way(name) for name in self._names}
        for seen_at in places:
            # Inside a folder that is only readable, the sandbox could not make the place.
            with suppress(OSError):
                seen_at.mkdir(parents=True, exist_ok=True)
        # In an outer cache, a command could make a link of the way to an inner one, and we would mount its target.
        return {seen_at: way for seen_at, way in places.items() if places.keys().isdisjoint(seen_at.parents)}

    def _seen_at(self, name: str) -> Path:
        # Cargo's home also holds its settings, so the cache goes to it, and it does not move to the cache.
        if name.startswith("~/.cargo/") and (home := os.environ.get("CARGO_HOME")):
            return self._project.path(home) / name.removeprefix("~/.cargo/")
        return Path(os.path.normpath(self._project.path(name)))

    def _way(self, name: str) -> str:
        return os.path.normpath(self._project.path(name)).lstrip("/")


class CopiedCaches(Caches):
    @contextmanager
    def mounts(self) -> Iterator[dict[Path, Mount]]:
        mounts = {seen_at: Mount(self._own / way) for seen_at, way in self._places().items()}
        for mount in mounts.values():
            mount.folder.mkdir(parents=True, exist_ok=True)
        yield mounts

    def start_afresh(self, *, cold: bool = False) -> None:
        with holding(self._project, to_write=False):
            base = {} if cold else _stamps(self._base)
            copies = {path: entry for path, entry in self._record().items() if entry.origin == base.get(path)}
            self._save(copies)
            self._fill(copies, base)

    def put_back(self) -> bool:
        with holding(self._project, to_write=False):
            return self._record_file.exists() and self._fill(self._record(), _stamps(self._base))

    def settle(self) -> None:
        self._save(self._as_it_is())

    def share(self) -> None:
        record, now = self._record(), self._as_it_is()
        # Half of a package is worse than none. So the base's copy is out of sight until it is whole again.
        draft = self._base.with_name("draft")
        with holding(self._project, to_write=True):
            remove(draft)
            self._base.mkdir(exist_ok=True)
            self._base.rename(draft)
            for path in record.keys() - now.keys():
                with suppress(OSError):
                    if record[path].origin == _stamp(os.lstat(draft / path)) != _FOLDER:
                        remove(draft / path)
            for path, entry in now.items():
                if not (entry.origin and os.path.lexists(f"{draft}/{path}")):
                    now[path] = _Entry(entry.stamp, _put(self._own / path, draft / path, entry.stamp))
            draft.rename(self._base)
        if now != record:
            self._save(now)

    def _fill(self, kept: dict[str, _Entry], base: Stamps) -> bool:
        """Keep those of `kept` that are unchanged, and take the rest from the base. False if it lacks one of them."""
        self._own.mkdir(parents=True, exist_ok=True)
        record = {}
        for path, stamp in _walk(self._own):
            if path in kept and kept[path].stamp == stamp:
                record[path] = kept[path]
            else:
                remove(self._own / path)
        lost = kept.keys() - record.keys()
        for path, stamp in base.items():
            parent = path.rpartition("/")[0]
            # Set-up may have put a link where the base has a folder, and nothing is written through that.
            if path not in record and (not parent or (parent in record and record[parent].stamp == _FOLDER)):
                _copy(self._base / path, self._own / path, stamp)
                record[path] = _Entry(_stamp(os.lstat(self._own / path)), stamp)
        missing = {path: kept[path] for path in lost if kept[path].origin != base.get(path)}
        # What is missing stays in the record until set-up has run again, in case we are killed before that.
        if record | missing != kept:
            self._save(record | missing)
        return not missing

    def _as_it_is(self) -> dict[str, _Entry]:
        record, now = self._record(), {}
        for path, stamp in _walk(self._own):
            is_unchanged = path in record and record[path].stamp == stamp
            now[path] = record[path] if is_unchanged else _Entry(stamp, "")
        return now

    def _record(self) -> dict[str, _Entry]:
        try:
            return {path: _Entry(*entry) for path, entry in json.loads(self._record_file.read_bytes()).items()}
        except (OSError, ValueError):
            return {}

    def _save(self, record: dict[str, _Entry]) -> None:
        write_whole(self._record_file, json.dumps(record).encode())


def _stamps(root: Path) -> Stamps:
    return dict(_walk(root))


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    """Files, links and folders, with their stamps. A folder comes before its content, and may be removed meanwhile."""
    todo = [""]
    while todo:
        prefix = todo.pop()
        try:
            entries = list(os.scandir(f"{root}/{prefix}"))
        except FileNotFoundError:
            continue
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                # Go makes its folders read-only.
                if status.st_mode & 0o700 != 0o700:
                    os.chmod(entry.path, 0o755)
                todo.append(f"{prefix}{entry.name}/")
            elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                os.unlink(entry.path)
                continue
            yield prefix + entry.name, _stamp(status)


def _stamp(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _put(source: Path, target: Path, stamp: str) -> str:
    """Copy over whatever is there, but keep a folder's content. Returns the stamp of the copy."""
    if stamp != _FOLDER or target.is_symlink() or not target.is_dir():
        remove(target)
        _copy(source, target, stamp)
    return _stamp(os.lstat(target))


def _copy(source: Path, target: Path, stamp: str) -> None:
    if stamp == _FOLDER:
        target.mkdir()
    else:
        shutil.copy2(source, target, follow_symlinks=False)
