"""Whether a change's effect is in the content at a commit, however that content came about. Blocking.

A hunk is in place while the lines that it added are there, and those that it removed are not back. Later commits are
read only for a hunk that is not, to learn whether later work has rewritten or moved it.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct

from orchestrator.engine.journal import digest
from orchestrator.git import hunks
from orchestrator.git.hunks import CommitEdit, FileEdit, Hunk
from orchestrator.git.repository import Git
from orchestrator.tracking.commenting import block_around
from orchestrator.tracking.trails import Loss, Trail, telling

# One revert takes back few commits of a file. A line from longer ago is no sign of one.
_EARLIER_COMMITS = 20


class Effect(Struct, frozen=True):
    kind: Literal["present", "undone", "unclear"]
    files: tuple[str, ...] = ()
    """Those that the answer rests on."""
    taken_by: str = ""
    """The commit that took it, or a part of it, if one did."""
    lacking: tuple[str, ...] = ()
    """The files that lack something."""
    digest: str = ""
    """Of what they lack."""


@dataclass(frozen=True)
class Span:
    """The change from `before` to `after`."""

    before: str
    after: str
    carrier: str = ""
    """The commit that brought it into the head's history, if that is known: `after`, or a copy of it."""


@dataclass(frozen=True)
class LaterLeaves:
    """What a later leaf does to a change was reviewed, and is no undoing."""

    original_of: Callable[[str], str | None] = lambda commit: None
    """For a leaf's landing, the commit as it was cleared. A person may have amended it since."""
    originals: Collection[str] = ()


@dataclass(frozen=True)
class _Part:
    """What has become of one hunk, or of a file that has none. A `moot` one went with a file that it did not make."""

    path: str
    fate: Literal["kept", "lost", "unsure", "moot"]
    taken_by: str = ""
    lines: tuple[str, ...] = ()


def effect_at(git: Git, span: Span, head: str, later: LaterLeaves) -> Effect:
    paths = git.changed(span.before, span.after)
    if git.tree(span.after) == git.tree(head) or set(paths).isdisjoint(git.changed(span.after, head)):
        return Effect("present", tuple(paths))
    return _Inquiry(git, span, head, later, paths).answer()


class _Inquiry:
    def __init__(self, git: Git, span: Span, head: str, later: LaterLeaves, paths: list[str]) -> None:
        self._git, self._span, self._head, self._later = git, span, head, later
        self._own = hunks.between(git, span.before, span.after)
        self._own_lines = {line for file in self._own for line in file.added()}
        self._own_removed = {file.old_path: set(file.removed()) for file in self._own}
        self._own_paths = set(paths)
        self._paths = set(paths)
        """Its files, and those that its lines have moved to."""
        self._since = self._read_since()
        self._whole_edit = cache(lambda commit: hunks.of_commits(git, ["-1", commit])[0].files)
        self._overall_edits = cache(lambda paths: hunks.between(git, span.before, head, paths))
        self._later_edits = cache(self._read_later_edits)
        self._lines_at_head = cache(self._read_lines)
        self._changed_since = set(git.changed(span.after, head))

    def answer(self) -> Effect:
        while True:
            followed = frozenset(self._paths)
            parts = [part for file in self._own for part in self._parts(file, followed)]
            if self._paths == followed:
                break
        fates, files = {part.fate for part in parts}, tuple(sorted(self._paths))
        if fates <= {"kept"} or fates == {"kept", "moot"}:
            return Effect("present", files)
        missed = [part for part in parts if part.fate != "kept"]
        taken_by = next((part.taken_by for part in missed if part.taken_by), "")
        kind: Literal["undone", "unclear"] = "undone" if fates - {"moot"} == {"lost"} else "unclear"
        lacking = tuple(sorted({part.path for part in missed}))
        return Effect(kind, files, taken_by, lacking, digest([(part.path, part.lines) for part in missed])[:16])

    # The content at the head

    def _read_since(self) -> dict[str, FileEdit]:
        """What has happened to each of its files, by the name that the change left it with."""
        git, after = self._git, self._span.after
        edits = hunks.between(git, after, self._head, self._paths)
        if any(edit.is_deleted for edit in edits):
            renames = git.renames(after, self._head)
            self._paths |= {renames[path] for path in self._paths & renames.keys()}
            edits = hunks.between(git, after, self._head, self._paths)
        by_path: dict[str, FileEdit] = {}
        for edit in edits:
            by_path.setdefault(edit.old_path, edit)
        return by_path

    @cached_property
    def _as_before(self) -> set[str]:
        """Its files that are exactly as it found them."""
        return self._own_paths.difference(self._git.changed(self._span.before, self._head))

    def _parts(self, file: FileEdit, followed: frozenset[str]) -> list[_Part]:
        since = self._since.get(file.path)
        gone = telling(file.removed()).difference(file.added())
        own = [hunk for hunk in file.hunks if telling(hunk.added) or gone.intersection(hunk.removed)]
        if since is None:
            return [_Part(file.path, "kept")]
        parts = [self._hunk_part(file, hunk, gone.intersection(hunk.removed), since, followed) for hunk in own]
        if not own or file.mode or file.old_path != file.path:
            parts.append(self._file_part(file, since, followed))
        return parts

    def _hunk_part(
        self, file: FileEdit, hunk: Hunk, gone: set[str], since: FileEdit, followed: frozenset[str]
    ) -> _Part:
        added = telling(hunk.added)
        if self._is_moved_back(file, hunk, since):
            return self._unless_reviewed(_Part(file.path, "lost", lines=tuple(sorted(added))), since, followed)
        if file.path in self._as_before:
            missing, back = added, gone
        else:
            missing, back = _missing(hunk, since), _back(hunk, gone, since)
        trail = self._trail(hunk, missing, followed)
        lost = trail.lost
        brought_by, brought = self._bringer(back, followed) if back else ("", set())
        if brought_by and self.is_reviewed(brought_by, brought):
            back, brought_by = set(), ""
        if not lost and not back:
            return self._unless_in_a_comment(file, hunk, since, followed)
        ways = {loss.way for loss in lost.values()}
        taken_by = next((loss.commit for _, loss in sorted(lost.items()) if loss.commit), brought_by)
        lines = tuple(sorted({*lost, *back}))
        if ways == {"with_its_file"} and not file.is_created:
            return _Part(file.path, "moot", taken_by, lines)
        is_all_lost = missing == added and not trail.heirs
        is_old_back = back == gone and (bool(back) or "replaced" not in ways)
        if is_all_lost and (is_old_back or ways == {"rolled_back"}):
            return _Part(file.path, "lost", taken_by, lines)
        return _Part(file.path, "unsure", taken_by, lines)

    def _is_moved_back(self, file: FileEdit, hunk: Hunk, since: FileEdit) -> bool:
        """Whether it only moved lines within the file, and both places are as it found them.

        Git may show that as a move of their neighbours, so none of its own lines need seem touched.
        """
        added = telling(hunk.added)
        if not added or not added <= self._own_removed[file.old_path] or not since.hunks or since.is_deleted:
            return False
        places = [each for each in file.hunks if each is hunk or not added.isdisjoint(each.removed)]
        return self._are_as_found(file, places, since)

    def _are_as_found(self, file: FileEdit, own: list[Hunk], since: FileEdit) -> bool:
        """Whether the head differs from the old file at none of these hunks' places."""
        places = [hunk.old_lines for hunk in own]
        overall = self._overall_edits(frozenset({file.old_path, since.path}))
        changed = [each.old_lines for edit in overall for each in edit.hunks]
        return not any(one.start <= other.stop and other.start <= one.stop for one in places for other in changed)

    def _unless_in_a_comment(self, file: FileEdit, hunk: Hunk, since: FileEdit, followed: frozenset[str]) -> _Part:
        if opening := block_around(hunk, since):
            return self._unless_reviewed(_Part(file.path, "unsure", lines=tuple(sorted(opening))), since, followed)
        return _Part(file.path, "kept")

    def _unless_reviewed(self, part: _Part, since: FileEdit, followed: frozenset[str]) -> _Part:
        """The part with the commit that took it. It is kept if that is a later leaf's."""
        later_lines = set(since.added())
        taken_by, _ = self._bringer(later_lines.intersection(part.lines) or later_lines, followed)
        if taken_by and taken_by != self._span.carrier and self.is_reviewed(taken_by, ()):
            return _Part(part.path, "kept")
        return replace(part, taken_by=taken_by)

    def _file_part(self, file: FileEdit, since: FileEdit, followed: frozenset[str]) -> _Part:
        """For what has no words: a rename, a mode, binary content, or lines of punctuation."""
        touching = [edit for edit in self._later_edits(followed) if file.path in _names(edit.files)]
        last = touching[-1] if touching else None
        taken_by = last.commit if last else ""
        if last and last.commit != self._span.carrier and self.is_reviewed(last.commit, ()):
            return _Part(file.path, "kept")
        is_moved_on = since.path not in (file.path, file.old_path)
        is_as_before = {file.path, file.old_path} <= self._as_before and not is_moved_on
        if file.hunks and file.old_path == file.path and not (file.is_created or since.is_deleted):
            is_as_before = is_as_before or self._are_as_found(file, file.hunks, since)
        is_named_back = file.old_path != file.path and since.path == file.old_path
        if is_as_before or is_named_back or (file.mode and since.mode == file.old_mode):
            return _Part(file.path, "lost", taken_by)
        if since.is_deleted:
            return _Part(file.path, "moot", taken_by)
        is_other_content = not file.hunks and not file.mode and file.old_path == file.path and not is_moved_on
        if is_other_content and (last is None or last.is_merge):
            return _Part(file.path, "unsure", taken_by)
        return _Part(file.path, "kept")

    # How it got that way

    def _trail(self, hunk: Hunk, missing: set[str], followed: frozenset[str]) -> Trail:
        span, trail = self._span, Trail(hunk, missing, self)
        if not missing:
            return trail
        is_copied = span.carrier != span.after
        if is_copied:
            for edit in self._edits_before_copy:
                trail.follow(edit)
            trail.await_copy()
        for edit in self._later_edits(followed):
            trail.follow(edit, is_copy=is_copied and edit.commit == span.carrier)
        if trail.heirs:
            absent = trail.heirs.difference(*map(self._lines_at_head, followed & self._changed_since))
            trail.lost |= dict.fromkeys(absent, Loss("replaced"))
            trail.heirs -= absent
        return trail

    def _bringer(self, lines: set[str], followed: frozenset[str]) -> tuple[str, set[str]]:
        """The last commit that added any of these lines, and how it wrote them. Reformatting them is no adding."""
        wanted = set(map(_bare, lines))
        for edit in reversed(self._later_edits(followed)):
            for file in edit.files:
                if new := wanted & _gained(file.hunks):
                    return edit.commit, {line for line in file.added() if _bare(line) in new}
        for edit in reversed(self._later_edits(followed)):
            if moved := lines.intersection(line for file in edit.files for line in file.added()):
                return edit.commit, moved
        return "", set()

    def _read_later_edits(self, paths: frozenset[str]) -> list[CommitEdit]:
        git, span = self._git, self._span
        if not span.carrier:
            return hunks.of_commits(git, [self._head, f"^{span.after}"], paths)
        later = hunks.of_commits(git, ["--ancestry-path", self._head, f"^{span.carrier}"], paths)
        if span.carrier == span.after:
            return later
        return [CommitEdit(span.carrier, False, hunks.between(git, f"{span.carrier}^", span.carrier, paths)), *later]

    @cached_property
    def _edits_before_copy(self) -> list[CommitEdit]:
        """A squash holds a leaf's lines as the later leaves in it had left them."""
        originals = set(self._later.originals) - {self._span.after}
        if not originals:
            return []
        which = ["--ignore-missing", "--ancestry-path", *sorted(originals), f"^{self._span.after}"]
        return [edit for edit in hunks.of_commits(self._git, which, self._own_paths) if edit.commit in originals]

    def _read_lines(self, path: str) -> set[str]:
        content = self._git.read(self._head, path)
        if content is None:
            # A submodule's one line is its commit.
            return set(self._since[path].added()) if path in self._since else set()
        return set(os.fsdecode(content).split("\n"))

    # What a trail asks

    def is_own(self, line: str) -> bool:
        return line in self._own_lines

    def is_older(self, line: str) -> bool:
        return line in self._older_lines

    def is_reviewed(self, commit: str, lines: Collection[str]) -> bool:
        original = commit if commit in self._later.originals else self._later.original_of(commit)
        if original in (None, commit):
            return original == commit
        files = self._whole_edit(original)
        if not lines:
            return not self._own_paths.isdisjoint(_names(files))
        return {line for file in files for line in (*file.removed(), *file.added())}.issuperset(lines)

    def moved(self, commit: str, lines: Collection[str], like: str = "") -> set[str]:
        wanted, found = {line.strip() for line in lines}, set[str]()
        for file in self._whole_edit(commit):
            if like and PurePosixPath(like).suffix != PurePosixPath(file.old_path).suffix:
                continue
            put_back = self._own_removed.get(file.path, set())
            if here := {line for line in file.added() if line.strip() in wanted} - put_back:
                self._paths.add(file.path)
                found |= here
            elif file.old_path != file.path and file.old_path in self._paths:
                self._paths.add(file.path)
        return found

    @cached_property
    def _older_lines(self) -> set[str]:
        which = [f"-{_EARLIER_COMMITS}", "--no-merges", self._span.before]
        earlier = [file for edit in hunks.of_commits(self._git, which, self._own_paths) for file in edit.files]
        return {line for file in (*self._own, *earlier) for line in file.removed()}


def _names(files: list[FileEdit]) -> set[str]:
    return {name for file in files for name in (file.old_path, file.path)}


def _missing(hunk: Hunk, since: FileEdit) -> set[str]:
    start, end = hunk.new_start, hunk.new_start + len(hunk.added)
    over = [other for other in since.hunks if other.old_start < end and start < other.old_start + len(other.removed)]
    return telling(hunk.added).intersection(line for other in over for line in other.removed)


def _back(hunk: Hunk, gone: set[str], since: FileEdit) -> set[str]:
    """Where lines repeat, git may place a hunk as many lines away as it is long. Three lines are known anywhere."""
    if len(gone) >= 3 and gone.issubset(since.added()):
        return gone
    slack = len(hunk.removed) + 1
    start, end = hunk.new_start - slack, hunk.new_start + len(hunk.added) + slack
    near = [other for other in since.hunks if other.old_start <= end and start <= other.old_start + len(other.removed)]
    reformatted = _gained(near).difference(map(_bare, hunk.added))
    exact = gone.intersection(line for other in near for line in other.added)
    return exact | {line for line in gone if _bare(line) in reformatted}


def _gained(edits: list[Hunk]) -> set[str]:
    """The bare lines of which there are more afterwards."""
    added = Counter(_bare(line) for hunk in edits for line in hunk.added)
    return set(added - Counter(_bare(line) for hunk in edits for line in hunk.removed))


def _bare(line: str) -> str:
    """Without what a formatter changes."""
    return "".join(line.split()).replace("'", '"').rstrip(";,")
