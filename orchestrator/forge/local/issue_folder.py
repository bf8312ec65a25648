"""The local forge's issue files. Any file may name a parent, so all are looked at; changed ones are parsed."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue
from orchestrator.forge.changes import Changes
from orchestrator.forge.local.issue_file import IssueFile

_ISSUE = re.compile(r"([0-9]+)\.(?i:md)")
_COMMENTS = re.compile(r"([0-9]+)\.comments")

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class _Entry:
    name: str
    stamp: Stamp
    issue: Issue | None
    """As it last could be read."""
    fault: UsageError | None = None


@dataclass(frozen=True)
class _Cursor:
    entries: dict[int, _Entry]
    comments: dict[int, dict[str, Stamp]]


# By folder and repository. `serve` opens the forge for each run, and would parse every finished issue each time.
_last_looks: dict[tuple[Path, str | None], dict[int, _Entry]] = {}


class IssueFolder:
    """A broken file raises `UsageError`, until someone listens for changes: then `changes` reports it."""

    def __init__(self, path: Path, repo: str | None) -> None:
        self.path, self._repo = path, repo
        self._entries: dict[int, _Entry] = {}
        self._children: dict[int, list[int]] = {}
        self._is_listened_to = False

    def scan(self) -> dict[int, Issue]:
        """Every issue, by rising number, without its children."""
        entries = self._look()
        for entry in entries.values():
            if entry.fault and not self._is_listened_to:
                raise entry.fault
        return {number: entry.issue for number, entry in entries.items() if entry.issue}

    def next_number(self) -> int:
        return max(self._look(), default=0) + 1

    def with_children(self, issue: Issue) -> Issue:
        """As of the last look."""
        children = tuple(self._children.get(issue.number, ()))
        return issue if children == issue.children else replace(issue, children=children)

    def open(self, number: int) -> IssueFile:
        if number not in self._entries:
            self.scan()
        entry = self._entries.get(number)
        return IssueFile(self.path / (entry.name if entry else f"{number}.md"))

    def changes(self, before: _Cursor | None) -> Changes:
        self._is_listened_to = True
        now = _Cursor(self._look(), self._comment_stamps())
        unreadable = {number: entry.fault.message for number, entry in now.entries.items() if entry.fault}
        if before is None:
            return Changes(now, None, unreadable, may_lag=False)
        changed = {n for n in before.comments | now.comments if before.comments.get(n) != now.comments.get(n)}
        for number in before.entries | now.entries:
            old, new = before.entries.get(number), now.entries.get(number)
            if old is not new:
                issues = [entry.issue for entry in (old, new) if entry and entry.issue]
                changed |= {number, *(issue.parent for issue in issues if issue.parent)}
        return Changes(now, frozenset(changed), unreadable, may_lag=False)

    def _look(self) -> dict[int, _Entry]:
        entries: dict[int, _Entry] = {}
        children = defaultdict(list)
        before = self._entries
        if not before:
            shared = _last_looks.get((self.path, self._repo), {})
            before = {number: entry for number, entry in shared.items() if not entry.fault}
        for number, name in self._named(_ISSUE):
            if number in entries:
                both = f"{self.path / entries[number].name} and {self.path / name} are both issue {number}"
                entries[number] = replace(entries[number], stamp=(), fault=UsageError(both, "Rename or remove one."))
                continue
            entries[number] = self._entry(name, before.get(number))
            if (issue := entries[number].issue) and issue.parent:
                children[issue.parent].append(number)
        self._entries, self._children = entries, children
        _last_looks[self.path, self._repo] = entries
        return entries

    def _entry(self, name: str, last: _Entry | None) -> _Entry:
        stamp = _stamp(f"{self.path}/{name}")
        if last and (last.name, last.stamp) == (name, stamp):
            return last
        try:
            return _Entry(name, stamp, IssueFile(self.path / name).issue(self._repo))
        except UsageError as fault:
            return _Entry(name, stamp, last.issue if last else None, fault)

    def _comment_stamps(self) -> dict[int, dict[str, Stamp]]:
        folders = {number: f"{self.path}/{name}" for number, name in self._named(_COMMENTS)}
        return {n: {name: _stamp(f"{folder}/{name}") for name in _names(folder)} for n, folder in folders.items()}

    def _named(self, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
        return _numbered(pattern, tuple(_names(str(self.path))))


@lru_cache(maxsize=2)
def _numbered(pattern: re.Pattern[str], names: tuple[str, ...]) -> list[tuple[int, str]]:
    """The folder is looked at far more often than its names change."""
    return sorted((int(found[1]), found[0]) for found in map(pattern.fullmatch, names) if found)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _stamp(path: str) -> Stamp:
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
