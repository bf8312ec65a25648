"""What set-up made in a worktree, and whether it is still what set-up would make.

Set-up may build from the sources, as `pip install .` does, so manifests alone do not tell. Its inputs are also the
files that it names and the files that it read, which their access times show. Where the file system keeps no access
times, every file is an input. Looking for a file that is not there leaves no trace, so the arrival of a file counts
if set-up's scripts mention its name. A set-up that asks git anything depends on the whole commit.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.core.disk import write_whole
from orchestrator.workspace.leftovers import Stamps, folders_of

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*\.(txt|in)|environment\.ya?ml"
    r"|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(mod|sum|work)|Gemfile|composer\.json|mix\.exs|pom\.xml"
    # A package manager or a dependency's script looks for these, so no file of the repository need mention them.
    r"|npm-shrinkwrap\.json|package\.(json5|yaml)|binding\.gyp|\.pnpmfile\.[cm]js|\.yarnrc\.yml|[^/]*\.(patch|prisma)"
    r"|(bunfig|uv|poetry)\.toml|(\.cargo/config|rust-toolchain)(\.toml)?"
    r"|[^/]*([.-]lock(b|\.json|\.yaml)?|\.gradle(\.kts)?|\.gemspec|\.csproj)|\.[\w-]*(rc|-versions?)|\.git(modules|attributes))$"
)
_WORD = re.compile(r"[\w./@+-]+")
# These fetch what the commit's pointers name, and nothing else of the commit matters to them.
_ONLY_FETCHES = re.compile(r"git( -c \S+)* submodule (update|init|sync)( (?!--remote)[\w./=-]+)*")
# A larger file is data, such as a lock file, and no script.
_SCRIPT_BYTES = 2**16

GIT = ".git"
"""Among the inputs if set-up read the worktree's repository."""


@dataclass(frozen=True)
class SetupCache:
    made: Stamps = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    """Files that set-up read, and folders (with a last slash) that it listed."""
    key: str = ""
    """Empty if set-up did not finish."""
    words: list[str] = field(default_factory=list)
    """The words in the files that set-up read. Any of them may name a file that it looked for."""

    @staticmethod
    def load(file: Path) -> "SetupCache":
        try:
            return SetupCache(**json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return SetupCache()

    def save(self, file: Path) -> None:
        write_whole(file, json.dumps(vars(self)).encode())


def words_in(root: Path, inputs: Sequence[str]) -> list[str]:
    words: set[str] = set()
    for file in (root / path for path in inputs):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= _SCRIPT_BYTES:
            found = _WORD.findall(file.read_text(errors="replace"))
            words.update(word.rstrip("/").rpartition("/")[2] for word in found)
    return sorted(words)


def key_of(
    files: Mapping[str, str], commands: Sequence[str], inputs: Sequence[str], words: Sequence[str], conditions: object
) -> str:
    """A digest of all that set-up depends on. `conditions` is what lies outside the commit."""
    parts: list[object] = [commands, conditions]
    if commands:
        read = set(inputs)
        named = tuple(f"{os.path.normpath(word)}/" for word in _WORD.findall(" ".join(commands)))
        for path, entry in files.items():
            if path in read or f"{path}/".startswith(named) or " commit " in entry or _MANIFEST.search(path):
                parts.append((path, entry))
        mentioned = set(words)
        for path in sorted({*files, *folders_of(files)}):
            folder, _, name = path.rpartition("/")
            if f"{folder}/" in read or name in mentioned:
                parts.append(path)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class AccessWatch:
    """Sees which tracked files and folders are read from now on."""

    def __init__(self, root: Path, files: Mapping[str, str]) -> None:
        self._root = root
        paths = [*files, "/", *(f"{folder}/" for folder in folders_of(files))]
        self._before: dict[str, tuple[int, int] | None] = dict.fromkeys(paths)
        # We read one file and one folder ourselves, to learn whether this file system shows it.
        probe = root / ".git/HEAD"
        for path in (probe, probe.parent):
            _unread(str(path))
        probe.read_bytes()
        os.listdir(probe.parent)
        self._sees_reads = bool(probe.stat().st_atime and probe.parent.stat().st_atime)
        self._git_was_read = False
        if self._sees_reads:
            for name in paths:
                with suppress(OSError):
                    self._before[name] = _unread(f"{root}/{name}")

    @contextmanager
    def during(self, command: str) -> Iterator[None]:
        """Sees whether a command reads the repository."""
        before = {}
        for name in (".git/HEAD", ".git/index", ".git/packed-refs"):
            with suppress(OSError):
                before[name] = _unread(f"{self._root}/{name}")
        yield
        if not _ONLY_FETCHES.fullmatch(command.strip()):
            self._git_was_read |= not self._sees_reads or any(self._now(name) != was for name, was in before.items())

    def inputs(self) -> list[str]:
        read = [path for path, before in self._before.items() if not before or before != self._now(path)]
        return [*read, GIT] if self._git_was_read else read

    def _now(self, path: str) -> tuple[int, int] | None:
        try:
            return _trace(f"{self._root}/{path}")
        except OSError:
            return None


def _unread(path: str) -> tuple[int, int]:
    os.utime(path, ns=(0, os.lstat(path).st_mtime_ns), follow_symlinks=False)
    return _trace(path)


def _trace(path: str) -> tuple[int, int]:
    """A file that is linked to or written is an input too. A folder that gains a file is not."""
    stat = os.lstat(path)
    return stat.st_atime_ns, 0 if path.endswith("/") else stat.st_ctime_ns
