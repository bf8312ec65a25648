"""What people's commits do to a landed change: take it back, bring it back, or copy it. Blocking.

A message may name commits whose ids a rebase has changed, or only one of several, so the lines are compared too.
"""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache

from orchestrator.git.repository import Git
from orchestrator.tracking.trailers import OURS, marks_in

REVERTS = "This reverts commit"
_REVERTED = re.compile(rf"{REVERTS} ([0-9a-f]{{7,64}})")
# A commit that takes a change back touches all of its files, so a few are enough to find it.
_FILES_TO_LOOK_FOR = 50
# A squash comes soon after the change, and one revert takes back few commits of one file. Each try is a diff.
_COMMITS_TO_TRY = 20

Lines = Counter[tuple[str, str]]
"""How often each line, with its file, was added. A removed one counts as minus one."""


class LandedChange:
    """The change from `before` to `after`."""

    def __init__(self, git: Git, before: str, after: str) -> None:
        self._git, self._before, self._after = git, before, after
        self._files = git.changed(before, after)
        self._paths = [f":(literal){path}" for path in self._files[:_FILES_TO_LOOK_FOR]]
        self._all_lines = cache(lambda old, new: _lines(git, old, new))
        self._parent = cache(lambda commit: git.full_id(f"{commit}^"))

    def undone_by(self, head: str, names: Collection[str], since: str) -> str | None:
        """The commit that undid it, unless a later one brought it back.

        `since` put it into `head`'s history, and a revert may call it by any of `names`.
        """
        if not self._files:
            return None
        undoer, passed = None, list[str]()
        for commit, text in self._later_commits(head, since).items():
            # A later leaf builds on it, whatever that does to its lines. Our revert of a squash may take it along.
            counts = all(mark.revert for mark in marks_in(text))
            if counts and undoer is None and self._takes_back(commit, text, names, passed):
                undoer = commit
            elif counts and undoer and self._brings_back(commit, text, undoer):
                undoer, names = None, [*names, commit]
            passed.append(commit)
        return undoer

    def copies(self, head: str) -> list[str]:
        """The commits of `head`'s history that make this change too, as a squash or a reworded commit does."""
        if not self._files:
            return []
        later = self._git.run("rev-list", "--no-merges", "--reverse", head, f"^{self._after}", "--", *self._paths)
        return [commit for commit in later.split()[:_COMMITS_TO_TRY] if self._is_copy(commit)]

    def _is_copy(self, commit: str) -> bool:
        if not self._git.resolve(f"{commit}^") or not self._touched(commit).issuperset(self._files):
            return False
        change = self._lines(self._before, self._after)
        return self._has_same_files(commit, self._after) or _includes(self._lines_of(commit), change)

    def _later_commits(self, head: str, since: str) -> dict[str, str]:
        """The messages of those that touch its files or say that they revert, oldest first."""
        git, descendants = self._git, ["--topo-order", "--reverse", "--ancestry-path", head, f"^{since}"]
        log = ["log", "-z", "--no-show-signature", "--format=%H%n%B"]
        touching = git.run(*log, *descendants, "--", *self._paths)
        reverting = git.run(*log, "--fixed-strings", f"--grep={REVERTS}", *descendants, "--")
        entries = (entry.partition("\n") for entry in f"{touching}\0{reverting}".split("\0") if entry)
        texts = {commit: text for commit, _, text in entries}
        order = git.run("rev-list", *descendants, "--").split() if touching and reverting else texts
        return {commit: texts[commit] for commit in order if commit in texts}

    def _takes_back(self, commit: str, text: str, names: Collection[str], passed: list[str]) -> bool:
        if _names(text, names) or self._reverses(commit, text, self._before, self._after):
            return True
        return self._reverses_with_others(commit, passed)

    def _brings_back(self, commit: str, text: str, undoer: str) -> bool:
        if _names(text, [undoer]):
            # It may bring back only some of the changes that were undone together.
            undone_files = self._touched(undoer).intersection(self._files)
            return not undone_files or self._is_touched_or_moved(undone_files, undoer, commit)
        reapplies = self._reverses(commit, text, self._after, self._before)
        return reapplies or self._reverses(commit, text, self._parent(undoer), undoer)

    def _is_touched_or_moved(self, files: set[str], since: str, commit: str) -> bool:
        return not files.isdisjoint([*self._touched(commit), *self._git.renames(since, commit)])

    def _reverses(self, commit: str, text: str, old: str, new: str) -> bool:
        """Whether a commit takes back what happened to the change's files between `old` and `new`."""
        touched = self._touched(commit)
        is_restored = not touched.isdisjoint(self._files) and self._has_same_files(old, commit)
        if not (is_restored or touched.issuperset(self._files)) or self._only_moves(commit, old, new):
            return False
        if is_restored:
            return True
        reverse, theirs = self._lines(new, old), self._lines_of(commit)
        # Without its word that it reverts, a commit that does more could as well be a rewrite.
        return _includes(theirs, reverse) and (theirs == reverse or "revert" in text.lower())

    def _reverses_with_others(self, commit: str, passed: list[str]) -> bool:
        """Whether all that a commit does to these files is to take back this change with later or earlier ones.

        Newest first, each commit that it takes back is cancelled out of its lines. In the end none may be left.
        """
        if not self._touched(commit).issuperset(self._files) or self._only_moves(commit, self._before, self._after):
            return False
        left = self._lines_of(commit)
        for later in reversed(passed[-_COMMITS_TO_TRY:]):
            _cancel(left, self._lines_of(later))
        if not _cancel(left, self._lines(self._before, self._after)):
            return False
        ours = [f"-{_COMMITS_TO_TRY}", "--no-merges", "--min-parents=1", *OURS]
        for earlier in self._git.run("rev-list", *ours, self._before, "--", *self._paths).split():
            _cancel(left, self._lines_of(earlier))
        return not any(left.values())

    def _only_moves(self, commit: str, old: str, new: str) -> bool:
        """Whether a commit renames one of the files, or moves to other files what they gained from `old` to `new`."""
        parent = self._parent(commit)
        if not self._git.renames(parent, commit).keys().isdisjoint(self._files):
            return True
        added = {line for _, line in +self._lines(old, new)}
        elsewhere = {line for path, line in +self._all_lines(parent, commit) if path not in self._files}
        return bool(added) and added <= elsewhere

    def _touched(self, commit: str) -> set[str]:
        return set(self._git.changed(self._parent(commit), commit))

    def _has_same_files(self, one: str, other: str) -> bool:
        return set(self._git.changed(one, other)).isdisjoint(self._files)

    def _lines_of(self, commit: str) -> Lines:
        return self._lines(self._parent(commit), commit)

    def _lines(self, old: str, new: str) -> Lines:
        """In the change's files only."""
        return Counter({key: count for key, count in self._all_lines(old, new).items() if key[0] in self._files})


def _names(text: str, commits: Collection[str]) -> bool:
    return any(commit.startswith(named) for named in _REVERTED.findall(text) for commit in commits)


def _includes(whole: Lines, part: Lines) -> bool:
    return any(part.values()) and +part <= +whole and -part <= -whole


def _cancel(left: Lines, change: Lines) -> bool:
    """Add `change` to `left` if that removes all that it added. One that added nothing must have its lines back."""
    is_reversed = +change <= -left if +change else bool(-change) and -change <= +left
    if is_reversed:
        left.update(change)
    return is_reversed


def _lines(git: Git, old: str, new: str) -> Lines:
    lines: Lines = Counter()
    for path, patch in git.diff(old, new).items():
        for line in patch.partition("\n@@")[2].split("\n")[1:]:
            if line.startswith(("+", "-")):
                lines[path, line[1:]] += 1 if line[0] == "+" else -1
    return lines
