"""What set-up made in a worktree, and whether it is still what set-up would make.

Set-up may build from the sources, as `pip install .` does, so manifests alone do not tell. Its inputs are also the
files that it names and the files that it read, which their access times show. Where the file system keeps no access
times, every file is an input.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.workspace.disk import write_whole
from orchestrator.workspace.leftovers import Stamps, folders_of

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*\.(txt|in)|environment\.ya?ml"
    r"|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(mod|sum|work)|Gemfile|composer\.json|mix\.exs|pom\.xml"
    r"|[^/]*([.-]lock(b|\.json|\.yaml)?|\.gradle(\.kts)?|\.gemspec|\.csproj)|\.[\w-]*(rc|-versions?)|\.gitmodules)$"
)


@dataclass(frozen=True)
class SetupCache:
    made: Stamps = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    """Files that set-up read, and folders (with a last slash) that it listed."""
    key: str = ""
    """Empty if set-up did not finish."""

    @staticmethod
    def load(file: Path) -> "SetupCache":
        try:
            return SetupCache(**json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return SetupCache()

    def save(self, file: Path) -> None:
        write_whole(file, json.dumps(vars(self)).encode())


def key_of(files: Mapping[str, str], commands: Sequence[str], inputs: Sequence[str], conditions: object) -> str:
    """A digest of all that set-up depends on. `conditions` is what lies outside the commit."""
    parts: list[object] = [commands, conditions]
    if commands:
        read = set(inputs)
        named = tuple(f"{os.path.normpath(word)}/" for word in re.findall(r"[\w./@+-]+", " ".join(commands)))
        for path, entry in files.items():
            if path in read or f"{path}/".startswith(named) or " commit " in entry or _MANIFEST.search(path):
                parts.append((path, entry))
        parts += [path for path in sorted({*files, *folders_of(files)}) if f"{path.rpartition('/')[0]}/" in read]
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
        if probe.stat().st_atime and probe.parent.stat().st_atime:
            for name in paths:
                with suppress(OSError):
                    self._before[name] = _unread(f"{root}/{name}")

    def inputs(self) -> list[str]:
        return [path for path, before in self._before.items() if not before or before != self._now(path)]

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
