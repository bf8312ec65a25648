"""Which lines a change or a run of commits removes and adds, and where. Blocking."""

import codecs
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain

from orchestrator.git.patches import GIT_OPTIONS
from orchestrator.git.repository import Git

# All that a user's settings could change in a patch is spelled out.
_PATCH = (
    "--patch", "--unified=0", "--inter-hunk-context=0", "--find-renames", "--diff-algorithm=myers", "--no-color",
    "--no-ext-diff", "--no-textconv", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=short",
    "--ignore-submodules=none",
)  # fmt: skip
_RANGES = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# More would not fit on a command line. Git is then asked about every file.
_MOST_PATHS = 1000


@dataclass
class Hunk:
    old_start: int
    new_start: int
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)

    @property
    def old_lines(self) -> range:
        """The numbers of the removed lines. With none, git names the line before the new ones."""
        start = self.old_start if self.removed else self.old_start + 1
        return range(start, start + len(self.removed))


@dataclass
class FileEdit:
    """A binary file has no hunks."""

    old_path: str
    path: str
    is_created: bool = False
    is_deleted: bool = False
    old_mode: str = ""
    mode: str = ""
    """The two are set only if they differ."""
    hunks: list[Hunk] = field(default_factory=list)

    def removed(self) -> Iterator[str]:
        return chain.from_iterable(hunk.removed for hunk in self.hunks)

    def added(self) -> Iterator[str]:
        return chain.from_iterable(hunk.added for hunk in self.hunks)


@dataclass
class CommitEdit:
    """For a merge: what its author did beyond git's own merge, such as taking one side."""

    commit: str
    is_merge: bool
    files: list[FileEdit]


def between(git: Git, old: str, new: str, paths: Collection[str] = ()) -> list[FileEdit]:
    return _files(git.run(*GIT_OPTIONS, "diff-tree", "-r", *_PATCH, old, new, "--", *pathspec(paths)))


def of_commits(git: Git, which: Collection[str], paths: Collection[str] = ()) -> list[CommitEdit]:
    """Oldest first. `which` selects them as it would for `git log`."""
    settings = [*GIT_OPTIONS, "-c", "log.follow=false", "-c", "log.showRoot=true"]
    options = ["--topo-order", "--reverse", "--full-history", "--remerge-diff", "--no-show-signature"]
    log = git.run(*settings, "log", *options, "--format=commit %H %P", *_PATCH, *which, "--", *pathspec(paths))
    edits = []
    for text in re.split(r"(?m)^commit ", log)[1:]:
        header, _, patch = text.partition("\n")
        commit, *parents = header.split()
        edits.append(CommitEdit(commit, len(parents) > 1, _files(patch)))
    return edits


def pathspec(paths: Collection[str]) -> list[str]:
    if len(paths) > _MOST_PATHS:
        return []
    return [f":(literal){path}" for path in sorted(paths)]


def _files(patch: str) -> list[FileEdit]:
    return [_file(text) for text in re.split(r"(?m)^diff --git ", patch)[1:]]


def _file(text: str) -> FileEdit:
    header, *hunks = re.split(r"\n(?=@@ -)", text)
    names, *lines = header.split("\n")
    said = {" ".join(words[:2]): words[2] for words in (line.split(" ", 2) for line in lines) if len(words) == 3}
    if "rename from" in said:
        old_path, path = _unquoted(said["rename from"]), _unquoted(said["rename to"])
    else:
        old_path = path = _unquoted(names[: len(names) // 2]).removeprefix("a/")
    return FileEdit(
        old_path,
        path,
        is_created="new file" in said,
        is_deleted="deleted file" in said,
        old_mode=said.get("old mode", ""),
        mode=said.get("new mode", ""),
        hunks=list(map(_hunk, hunks)),
    )


def _hunk(text: str) -> Hunk:
    header, *lines = text.split("\n")
    ranges = _RANGES.match(header)
    assert ranges
    removed = [line[1:] for line in lines if line.startswith("-")]
    added = [line[1:] for line in lines if line.startswith("+")]
    return Hunk(int(ranges[1]), int(ranges[2]), removed, added)


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.escape_decode(os.fsencode(name[1:-1]))[0])
