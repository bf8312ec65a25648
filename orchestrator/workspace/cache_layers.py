"""A worktree's caches as layers of an overlay mount, so that it copies nothing. Blocking.

At the bottom is a generation of the base's caches, which never changes. Above it is what the worktree's set-up made.
Commands write only to a top layer, which is thrown away before anybody else uses the worktree.

A new generation links the files of the last. It is named `LINE-ID`, and starts a new line if it lacks one of them.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from orchestrator.core.disk import remove
from orchestrator.core.settings import Project
from orchestrator.sandbox.opening import Mount
from orchestrator.workspace.caches import PIN, Caches, drop_unused_generations, holding


class LayeredCaches(Caches):
    def __init__(self, project: Project, notes: Path) -> None:
        super().__init__(project, notes)
        self._pin, self._of_setup, self._tops = self._own / PIN, self._own / ".setup", self._own / ".tops"
        self._in_use: set[int] = set()
        self.published: Path | None = None
        """After `share_setup`: the generation that has what set-up made. None if all is empty."""
        self.is_whole = False
        """Whether that also has all that set-up found. Another worktree may have removed a part meanwhile."""

    @contextmanager
    def mounts(self) -> Iterator[dict[Path, Mount]]:
        # Two mounts must not share a top layer, so commands that run at once each have their own.
        number = next(number for number in count() if number not in self._in_use)
        self._in_use.add(number)
        try:
            yield {seen_at: self._mount(way, number) for seen_at, way in self._places().items()}
        finally:
            self._in_use.remove(number)

    def start_afresh(self, *, cold: bool = False) -> None:
        with holding(self._project, to_write=False):
            self.start_from(None if cold else _target(self._base))

    def start_from(self, generation: Path | None) -> None:
        """The caller holds the shared folder."""
        remove(self._record_file)
        remove(self._own)
        self._own.mkdir(parents=True)
        if generation:
            self._pin.symlink_to(generation)

    def put_back(self) -> bool:
        with holding(self._project, to_write=False):
            pinned, newest = _target(self._pin), _target(self._base)
            if not self._of_setup.is_dir() or (pinned and not pinned.is_dir()):
                return False
            remove(self._tops)
            if newest and newest != pinned and _holds_all_of(newest, pinned):
                _point(self._pin, newest)
        return True

    def settle(self) -> None:
        (self._tops / "0").mkdir(parents=True, exist_ok=True)
        (self._tops / "0").rename(self._of_setup)

    def has_news(self) -> bool:
        return _has_files(self._tops / "0")

    def share_setup(self) -> None:
        self.published, self.is_whole = self._publish(self._of_setup)

    def share(self) -> None:
        self._publish(self._tops / "0")
        # Its files are now links into the base's.
        remove(self._tops)

    def _mount(self, way: str, number: int) -> Mount:
        top, work = self._tops / str(number) / way, self._tops / f"{number}.work" / way
        top.mkdir(parents=True, exist_ok=True)
        if not (below := [layer / way for layer in (self._pin, self._of_setup) if (layer / way).is_dir()]):
            return Mount(top)
        work.mkdir(parents=True, exist_ok=True)
        return Mount(top, tuple(folder.resolve() for folder in below), work)

    def _publish(self, layer: Path) -> tuple[Path | None, bool]:
        pinned = _target(self._pin)
        if not _has_files(layer):
            return pinned, True
        with holding(self._project, to_write=True):
            last, draft = _target(self._base), self._base.with_name("draft")
            remove(draft)
            has_lost = _merge(str(last) if last else None, str(layer), str(draft))
            line = _line(last) if last and not has_lost else uuid.uuid4().hex[:12]
            generation = self._base.with_name("generations") / f"{line}-{uuid.uuid4().hex[:12]}"
            generation.parent.mkdir(exist_ok=True)
            draft.rename(generation)
            _point(self._base, generation)
            drop_unused_generations(self._project)
        return generation, _holds_all_of(last, pinned)


def _target(link: Path) -> Path | None:
    return link.readlink() if link.is_symlink() else None


def _point(link: Path, generation: Path) -> None:
    draft = link.with_name(f"{link.name}.new")
    remove(draft)
    draft.symlink_to(generation)
    if not link.is_symlink():
        remove(link)
    draft.replace(link)


def _line(generation: Path) -> str:
    return generation.name.partition("-")[0]


def _holds_all_of(newer: Path | None, older: Path | None) -> bool:
    return not older or (newer is not None and _line(newer) == _line(older))


def _has_files(layer: Path) -> bool:
    return any(files for _, _, files in os.walk(layer))


def _merge(lower: str | None, upper: str | None, target: str) -> bool:
    """Link into a new folder what an overlay of two would show. Returns whether something of `lower` is left out."""
    below, above, has_lost = _entries(lower), _entries(upper), False
    if upper and _hides_lower(upper):
        below, has_lost = {}, bool(below)
    os.mkdir(target)
    for name, entry in (below | above).items():
        under = below.get(name)
        lower_folder = under.path if under and under.is_dir(follow_symlinks=False) else None
        if entry.is_dir(follow_symlinks=False):
            has_lost |= _merge(lower_folder, entry.path if name in above else None, f"{target}/{name}")
        elif entry.is_symlink() or entry.is_file():
            os.link(entry.path, f"{target}/{name}", follow_symlinks=False)
            has_lost |= lower_folder is not None
        else:
            # A device file marks a removal.
            has_lost |= under is not None
    return has_lost


def _entries(folder: str | None) -> dict[str, os.DirEntry[str]]:
    if folder:
        with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    return {}


def _hides_lower(folder: str) -> bool:
    """Whether it was removed and made again."""
    with suppress(OSError):
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False
