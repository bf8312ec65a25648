"""What the base's set-up installed, kept so that a worktree with the same inputs need not run it. Blocking.

Only plain installs are kept, and only if nothing in them names the worktree that they were made in. The exception is
its full path in a script, as in those that pnpm writes, which is changed for each copy.
"""

import errno
import json
import os
import re
import stat
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.core.disk import is_full, remove, write_whole
from orchestrator.core.settings import Project
from orchestrator.workspace.cache_layers import LayeredCaches
from orchestrator.workspace.caches import INSTALLED, PIN, holding, shared_folder
from orchestrator.workspace.setup_cache import GIT, SetupCache

# Another command may keep something under a digest of the worktree's path, as Poetry does, and no search finds that.
_PLAIN_INSTALL = re.compile(r"(cd [\w./-]+ && )?(go mod download|cargo fetch|npm ci|p?npm install)( --[\w=-]+)*")
_PIECE_BYTES = 2**20
# Stands for the worktree's path in a kept script.
_HERE = b"\0"


class Installed:
    def __init__(self, project: Project, worktree: Path, caches: LayeredCaches) -> None:
        self._project, self._worktree, self._caches = project, worktree, caches
        self._folder = shared_folder(project) / INSTALLED
        settings = project.settings.workspace
        self._is_plain = bool(settings.setup) and all(map(_PLAIN_INSTALL.fullmatch, settings.setup))
        self._is_plain &= not settings.writable
        self.can_carry_on = self._is_plain and not any("npm ci" in command for command in settings.setup)
        """Whether the install keeps the packages that it finds."""

    def keep(self, setup: SetupCache) -> None:
        """Call it only straight after set-up on a commit of the base."""
        generation = self._caches.published
        if not (self._is_plain and self._caches.is_whole) or GIT in setup.inputs:
            return
        with holding(self._project, to_write=True), suppress(OSError):
            if generation and not generation.is_dir():
                return
            remove(self._folder / "setup.json")
            remove(self._folder)
            scripts = [path for path in setup.made if _is_tied(self._worktree / path, self._worktree.name)]
            if not all(map(self._can_move, scripts)):
                return
            self._folder.mkdir()
            if generation:
                (self._folder / PIN).symlink_to(generation)
            tops = _tops(setup.made)
            for path in tops:
                (self._folder / "made" / path).parent.mkdir(parents=True, exist_ok=True)
                _copy(self._worktree / path, self._folder / "made" / path)
            for path in scripts:
                _substitute(self._folder / "made" / path, bytes(self._worktree), _HERE)
            write_whole(self._folder / "scripts.json", json.dumps(scripts).encode())
            replace(setup, made=dict.fromkeys(tops, "")).save(self._folder / "setup.json")

    def take(self, fits: Callable[[SetupCache], bool]) -> SetupCache | None:
        """Fill a worktree that has only its commit's files. Returns the set-up that was copied, if one `fits`."""
        if not self._is_plain:
            return None
        with holding(self._project, to_write=False):
            setup = SetupCache.load(self._folder / "setup.json")
            if not (setup.key and fits(setup) and all(map(self._has_room, setup.made))):
                return None
            pin = self._folder / PIN
            self._caches.start_from(pin.readlink() if pin.is_symlink() else None)
            for path in setup.made:
                _copy(self._folder / "made" / path, self._worktree / path)
            for path in json.loads((self._folder / "scripts.json").read_bytes()):
                _substitute(self._worktree / path, _HERE, bytes(self._worktree))
        self._caches.settle()
        self._caches.put_back()
        return setup

    def _can_move(self, path: str) -> bool:
        file = self._worktree / path
        if file.is_symlink() or not file.is_file() or file.stat().st_size > _PIECE_BYTES:
            return False
        rest = file.read_bytes().replace(bytes(self._worktree), b"")
        return rest.startswith(b"#!") and _HERE not in rest and self._worktree.name.encode() not in rest

    def _has_room(self, path: str) -> bool:
        """A leaf's commit may have a file there, or a link on the way that leads out of the worktree."""
        target = self._worktree / path
        return not os.path.lexists(target) and target.parent.is_dir() and target.parent.resolve() == target.parent


def is_only_packages(setup: SetupCache) -> bool:
    """Whether set-up made only `node_modules`. A script may skip its work when it finds its other output."""
    return all(Path(path).name == "node_modules" for path in setup.made)


def _tops(paths: Collection[str]) -> list[str]:
    return [path for path in paths if path.rpartition("/")[0] not in paths]


def _is_tied(path: Path, name: str) -> bool:
    """Whether it has the worktree's name in it, or cannot be copied."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return name in os.readlink(path)
    if not stat.S_ISREG(mode):
        return not stat.S_ISDIR(mode)
    with path.open("rb") as file:
        window = b""
        while piece := file.read(_PIECE_BYTES):
            if name.encode() in (window := window[-len(name) :] + piece):
                return True
    return False


def _substitute(script: Path, old: bytes, new: bytes) -> None:
    script.write_bytes(script.read_bytes().replace(old, new))


def _copy(source: Path, target: Path) -> None:
    """`cp` is faster than `shutil`, and clones files where the file system can."""
    done = subprocess.run(["cp", "-a", "--", source, target], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(errno.ENOSPC if is_full(target.parent) else errno.EIO, done.stderr[-300:])
