"""Splits files into partitions by size and folder. Pure, and each file is in exactly one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping


def partition(sizes: Mapping[str, int], max_bytes: int, max_files: int) -> list[list[str]]:
    """A folder that fits stays whole, and neighbours share a partition. Only a single file may exceed the limit."""
    parts: list[list[str]] = []
    used = 0
    for unit, size in _units(sizes, max_bytes, max_files):
        if not parts or used + size > max_bytes or len(parts[-1]) + len(unit) > max_files:
            parts.append([])
            used = 0
        parts[-1] += unit
        used += size
    return parts


def _units(sizes: Mapping[str, int], max_bytes: int, max_files: int) -> Iterator[tuple[list[str], int]]:
    """The largest folders that fit and the files outside them, with their sizes. A folder's own files come first."""
    stack = [(sorted(sizes), 0)] if sizes else []
    while stack:
        paths, start = stack.pop()
        size = sum(sizes[path] for path in paths)
        if size <= max_bytes and len(paths) <= max_files:
            yield paths, size
            continue
        folders = defaultdict(list)
        for path in paths:
            if end := path.find("/", start) + 1:
                folders[path[:end]].append(path)
            else:
                yield [path], sizes[path]
        stack += [(inside, len(folder)) for folder, inside in reversed(folders.items())]
