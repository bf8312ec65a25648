"""Follows lines that the head lacks to the commits that took them, to tell a rewrite or a move from a removal.

No message is read. Lines are known by their text, and a rewrite by the words that it keeps.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from orchestrator.git.hunks import CommitEdit, FileEdit, Hunk
from orchestrator.tracking.commenting import code_among, commented_out

Way = Literal["removed", "rolled_back", "with_its_file", "replaced"]
"""How a line went.

rolled_back: what was there before the change is back, or a merge took the other side
replaced:    by lines that may or may not do the same
"""

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class Loss:
    way: Way
    commit: str = ""
    """Empty if the line never reached the head's history."""


NEVER_ARRIVED = Loss("rolled_back")


class Surroundings(Protocol):
    """What a trail asks of git, and only when it must."""

    def is_own(self, line: str) -> bool:
        """Whether the change itself added this line, in any hunk."""

    def is_older(self, line: str) -> bool:
        """Whether the change itself, or a commit shortly before it, had removed this line."""

    def is_reviewed(self, commit: str, lines: Collection[str]) -> bool:
        """Whether the commit is a later leaf's landing, whose reviewed change removes or adds these lines."""

    def moved(self, commit: str, lines: Collection[str], like: str = "") -> set[str]:
        """These lines as the commit adds them to any file, however they are indented there.

        With `like`, only to that file under any name, or to one with its extension.
        """


def telling(lines: Iterable[str]) -> set[str]:
    """Without blank lines and lone brackets, which any two places have in common."""
    return {line for line in lines if _WORD.search(line)}


class Trail:
    """The lines of one hunk that the head lacks."""

    def __init__(self, hunk: Hunk, missing: set[str], around: Surroundings) -> None:
        self._hunk, self._missing, self._around = hunk, missing, around
        self.heirs = set(missing)
        """The lines that stand for them now."""
        self.lost: dict[str, Loss] = {}

    def await_copy(self) -> None:
        """The commits that follow do not descend from the change, so one of them must bring its lines."""
        self.lost |= dict.fromkeys(self.heirs, NEVER_ARRIVED)
        self.heirs = set()

    def follow(self, edit: CommitEdit, *, is_copy: bool = False) -> None:
        """`is_copy` says that the commit claims to be the change itself."""
        for file in edit.files:
            for hunk in file.hunks:
                if taken := self.heirs.intersection(hunk.removed):
                    self._take(taken, edit, file, hunk)
        if self.lost or self.heirs != self._missing:
            self._regain({line for file in edit.files for line in file.added()}, edit.commit)
        if is_copy and self.lost:
            self._find_in_copy(edit)

    def _take(self, taken: set[str], edit: CommitEdit, file: FileEdit, hunk: Hunk) -> None:
        self.heirs -= taken
        fresh = telling(hunk.added)
        if self._around.is_reviewed(edit.commit, taken):
            self.heirs |= _like(taken, fresh) or self._around.moved(edit.commit, taken) or fresh
            return
        fresh = {line for line in fresh if not self._around.is_older(line)}
        silenced = commented_out(taken, hunk)
        the_rest = {line.strip() for line in taken - silenced}
        if silenced and not self._is_rewrite(silenced, {line for line in fresh if line.strip() not in the_rest}):
            self.lost |= dict.fromkeys(taken, Loss("replaced", edit.commit))
            return
        if self._is_rewrite(taken, fresh):
            self.heirs |= _like(taken, fresh)
            return
        moved = self._around.moved(edit.commit, taken, like=file.old_path)
        if 2 * len(moved) >= len(taken):
            self.heirs |= moved
            return
        way: Way = "removed"
        # In a file of another type they may be at work, or only kept in a backup or a note.
        if fresh or 2 * len(self._around.moved(edit.commit, taken)) >= len(taken):
            way = "replaced"
        elif edit.is_merge or telling(hunk.added):
            way = "rolled_back"
        elif file.is_deleted:
            way = "with_its_file"
        self.lost |= dict.fromkeys(taken, Loss(way, edit.commit))

    def _regain(self, added: set[str], commit: str) -> None:
        if any(loss.commit == commit for loss in self.lost.values()):
            return
        if self._missing <= added:
            self.heirs, self.lost = set(self._missing), {}
        elif self.lost.keys() <= added:
            self.heirs, self.lost = self.heirs | self.lost.keys(), {}
        for line in added & self.lost.keys():
            if self.lost[line] == NEVER_ARRIVED:
                del self.lost[line]
                self.heirs.add(line)

    def _find_in_copy(self, edit: CommitEdit) -> None:
        """An amend or a rebase may have rewritten them on the way."""
        wanted = set(self.lost)
        added = telling(line for file in edit.files for line in file.added())
        new = {line for line in added if not self._around.is_own(line) and not self._around.is_older(line)}
        fresh = _like(wanted, new)
        if self._is_rewrite(wanted, fresh):
            self.heirs, self.lost = self.heirs | fresh, {}

    def _is_rewrite(self, taken: set[str], fresh: set[str]) -> bool:
        """It keeps half of their words, and is neither a comment on code nor the old text with something beside it."""
        if code := code_among(taken):
            taken, fresh = code, code_among(fresh)
        words = _found(_WORD, taken)
        if 2 * len(words & _found(_WORD, fresh)) < len(words):
            return False
        old, new, now = (_found(_TOKEN, lines) for lines in (self._hunk.removed, self._hunk.added, fresh))
        is_old_text = bool(old) and old != new and old <= now and now.isdisjoint(new - old)
        # After a rename the old text reads differently, but a step back to it still only drops what the change brought.
        before = _found(_TOKEN, taken)
        is_cut_back = now <= before and now.isdisjoint(new - old) and not before.isdisjoint(new - old)
        return not is_old_text and not is_cut_back


def _like(lines: set[str], others: set[str]) -> set[str]:
    """Those of `others` that are mostly made of the words of `lines`, or else those that have any of them."""
    words = _found(_WORD, lines)
    own_words = {other: set(_WORD.findall(other)) for other in others}
    close = {other for other, own in own_words.items() if 2 * len(own & words) >= len(own)}
    return close or {other for other, own in own_words.items() if own & words}


def _found(pattern: re.Pattern[str], lines: Iterable[str]) -> set[str]:
    return {found for line in lines for found in pattern.findall(line)}
