"""The files that a leaf may touch. Two footprints overlap if any file, existing or not, could be in both."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import bracex

from orchestrator.core.errors import UsageError
from orchestrator.core.paths import globs

# People write a handful of alternatives; ten pairs of braces already give 1,024.
MAX_EXPANSION = 256
# Linux's own limit on a path is 4,096 bytes; a quarter of it is far above any path in a repository.
MAX_ENTRY_CHARS = 1024
# Globs are compared in pairs, so their number is kept lower than that of plain paths, which cost nothing.
MAX_GLOBS = 512


@dataclass(frozen=True)
class Footprint:
    paths: frozenset[str] = frozenset()
    """Single files, existing or new."""
    patterns: tuple[str, ...] = ()
    """Globs, folders among them. They also cover files that are not there yet."""
    everything: bool = False
    """Nothing is known, so the leaf runs alone."""
    matched: tuple[tuple[str, ...], ...] = field(default=(), compare=False, repr=False)
    """What each pattern matched in the tree. Only for display, and shared by the leaves that name one pattern."""

    @property
    def files(self) -> list[str]:
        return sorted(self.paths.union(*self.matched))

    def grown(self, paths: Iterable[str]) -> "Footprint":
        """With these files too. They are taken literally, whatever characters they hold."""
        return replace(self, paths=self.paths.union(paths))

    def without(self, paths: frozenset[str]) -> "Footprint":
        return self if self.paths.isdisjoint(paths) else replace(self, paths=self.paths - paths)

    def overlap(self, other: "Footprint") -> str | None:
        """A file or pattern that both may touch."""
        if self.everything or other.everything:
            return "**"
        if shared := self.paths & other.paths:
            return min(shared)
        if not (self.patterns or other.patterns):
            return None
        for ours, theirs in ((self, other), (other, self)):
            if covered := [path for glob in ours.patterns for path in theirs.paths if globs.matches(glob, path)]:
                return min(covered)
        pairs = ((ours, theirs) for ours in self.patterns for theirs in other.patterns)
        return next((max(pair, key=len) for pair in pairs if globs.intersect(*pair)), None)


def clashes(footprints: list[Footprint]) -> list[int]:
    """For each footprint, a bit for the position of each other one that overlaps it. It does not try every pair."""
    paths: dict[str, int] = defaultdict(int)
    patterns: dict[str, int] = defaultdict(int)
    alone = 0
    for position, footprint in enumerate(footprints):
        alone |= footprint.everything << position
        for path in footprint.paths:
            paths[path] |= 1 << position
        for glob in footprint.patterns:
            patterns[glob] |= 1 << position

    rooted = defaultdict(list)
    for glob in patterns:
        rooted[globs.root(glob)].append(glob)
    at_path, at_pattern = dict(paths), dict(patterns)
    for names, found, meet in ((paths, at_path, globs.matches), (patterns, at_pattern, globs.intersect)):
        for name, owners in names.items():
            for glob in (glob for folder in _folders(name) for glob in rooted.get(folder, ()) if meet(glob, name)):
                found[name] |= patterns[glob]
                at_pattern[glob] |= owners

    masks = []
    for position, footprint in enumerate(footprints):
        mask = (1 << len(footprints)) - 1 if footprint.everything else alone
        for owners in (*map(at_path.__getitem__, footprint.paths), *map(at_pattern.__getitem__, footprint.patterns)):
            mask |= owners
        masks.append(mask & ~(1 << position))
    return masks


def _folders(path: str) -> list[str]:
    return ["", *(path[: slash.end()] for slash in re.finditer("/", path))]


class Tree:
    """The files of one commit, against which folders and globs are expanded."""

    def __init__(self, files: Iterable[str], unreserved: frozenset[str] = frozenset()) -> None:
        self.files = frozenset(files)
        self.unreserved = unreserved
        self._matched: dict[str, tuple[str, ...]] = {}

    @cached_property
    def _by_segment(self) -> Mapping[str, list[str]]:
        index = defaultdict(list)
        for path in self.files:
            for segment in set(path.split("/")):
                index[segment].append(path)
        return dict(index)

    @cached_property
    def _folders(self) -> frozenset[str]:
        parents = {path[: path.rfind("/") + 1] for path in self.files}
        return frozenset(folder.rstrip("/") for parent in parents for folder in _folders(parent) if folder)

    @cached_property
    def _by_name(self) -> Mapping[str, list[str]]:
        index = defaultdict(list)
        for path in (*self.files, *self._folders):
            index[path.rpartition("/")[2]].append(path)
        return dict(index)

    def has(self, path: str) -> bool:
        """Whether it is a file or a folder."""
        return path in self.files or path.removesuffix("/") in self._folders

    def ending(self, tail: str) -> list[str]:
        """The files and folders below the root whose last segments are these."""
        tail = "/" + tail.removesuffix("/")
        return sorted(path for path in self._by_name.get(tail.rpartition("/")[2], ()) if path.endswith(tail))

    def matching(self, glob: str) -> tuple[str, ...]:
        """The files that a glob matches. Only those that have its rarest fixed segment are tried."""
        if glob not in self._matched:
            tidy = globs.tidy(glob)
            fixed = (self._by_segment.get(part, []) for part in tidy.split("/") if "*" not in part)
            candidates = min(fixed, key=len, default=self.files)
            self._matched[glob] = tuple(sorted(path for path in candidates if globs.matches(tidy, path)))
        return self._matched[glob]

    def footprint(self, entries: Iterable[str]) -> Footprint:
        """Read paths, folders and globs. Raises `UsageError` if one leaves the repository or is past a limit."""
        paths, patterns = set(), set()
        for name in (name for entry in entries for name in self.expand(entry)):
            last = name.rpartition("/")[2]
            inside = f"{name.rstrip('/')}/**".lstrip("/")
            if name in self.files:
                paths.add(name)
            elif not last or ("*" not in last and (self.matching(inside) if "*" in name else self.has(name))):
                patterns.add(inside)
            elif "*" in name:
                patterns.add(name)
            else:
                paths.add(name)
                if "." not in last:  # It may turn out to be a new folder.
                    patterns.add(inside)
            if len(patterns) > MAX_GLOBS:
                raise UsageError(f"the footprint has more than {MAX_GLOBS} globs", "Name the folders that hold them.")
        tidy = tuple(sorted({globs.tidy(glob) for glob in patterns}))
        return Footprint(frozenset(paths), tidy, matched=tuple(map(self.matching, tidy)))

    def expand(self, entry: str) -> list[str]:
        """An entry's names, with braces expanded and `./` dropped. A folder keeps its last slash."""
        if entry in self.files:
            return [entry]
        if len(entry) > MAX_ENTRY_CHARS:
            raise UsageError(f"the footprint {entry[:40]!r}… is longer than {MAX_ENTRY_CHARS} characters", _HINT)
        entry = entry.strip().replace("\\", "/")
        return [_inside(name, entry) for name in _braces(entry)] if entry else []


_HINT = "Name files, folders or globs from the repository's root, such as `src/cart/*.py`."


def _braces(entry: str) -> list[str]:
    if "{" not in entry:
        return [entry]
    tight = re.sub(r"\{[^{}]*\}", lambda group: re.sub(r" *([{,}]) *", r"\1", group[0]), entry)
    try:
        # bracex takes exponential time over braces that are never closed.
        if entry.count("{") > 12:
            raise bracex.ExpansionLimitException
        return bracex.expand(tight, limit=MAX_EXPANSION)
    except bracex.ExpansionLimitException:
        message = f"the footprint {entry!r} has more than 12 braces, or they give more than {MAX_EXPANSION} names"
        raise UsageError(message, "Use `*` or name the folder.") from None


def _inside(name: str, entry: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if re.match(r"/|~[\w-]*/|~$|[A-Za-z]:/", name) or ".." in parts:
        raise UsageError(f"the footprint {entry!r} leaves the repository", _HINT)
    if ".git" in map(str.lower, parts) or re.search(r"[\x00-\x1f]", name):
        raise UsageError(f"the footprint {entry!r} is nothing that git can track", _HINT)
    return "/".join(parts) + ("/" if name.endswith("/") or not parts else "")
