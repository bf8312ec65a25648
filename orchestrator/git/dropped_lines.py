"""Keeps the lines of a dropped leaf out of a conflict, where they would pass for those of the leaf above. Blocking.

They are told by their place and not by their text, so a dropped bracket goes, and the same bracket elsewhere stays.
"""

import io
import os
from collections import Counter
from collections.abc import Collection

from orchestrator.git import hunks
from orchestrator.git.grafting import scratch_commit, with_contents
from orchestrator.git.hunks import FileEdit, Hunk
from orchestrator.git.merging import applied
from orchestrator.git.repository import Git, Merge

# In the merge's base, this keeps the conflict where it was, and shows no dropped line under `diff3`.
_WITHDRAWN = b"(withdrawn lines)\n"


def without_dropped_lines(git: Git, merge: Merge, ground: str, footing: str, commit: str, onto: str) -> Merge:
    """For `commit` moved from `footing` to `onto`. A dropped line is one that only the footing added to `ground`."""
    if not merge.conflicts:
        return merge
    own_edits = {edit.old_path: edit for edit in hunks.between(git, footing, commit)}
    later_edits = {edit.old_path: edit for edit in hunks.between(git, footing, onto)}
    in_footing, in_commit = {}, {}
    for below in hunks.between(git, ground, footing):
        path, own, later = below.path, own_edits.get(below.path), later_edits.get(below.path)
        if not own or not later or own.is_deleted or not {path, own.path, later.path} & set(merge.conflicts):
            continue
        if not all(git.entries(side)[name].startswith("100") for side, name in ((footing, path), (commit, own.path))):
            continue
        if dropped := _dropped(below, own, later):
            in_footing[path] = _marked(_lines(git, footing, path), dropped)
            in_commit[own.path] = _without(_lines(git, commit, own.path), own, dropped)
    if not in_commit:
        return merge
    base = scratch_commit(git, with_contents(git, footing, in_footing), footing)
    cleaned = applied(git, base, with_contents(git, commit, in_commit), onto)
    return Merge(cleaned.tree, tuple(dict.fromkeys([*merge.conflicts, *cleaned.conflicts])))


def _dropped(below: FileEdit, own: FileEdit, later: FileEdit) -> set[int]:
    """Their numbers in the footing. Git takes out by itself those that are not beside the leaf's own edits."""
    added = {number for hunk in below.hunks for number in range(hunk.new_start, hunk.new_start + len(hunk.added))}
    beside = {number for hunk in own.hunks for number in range(hunk.old_lines.start - 1, hunk.old_lines.stop + 1)}
    # Where a block starts as the next one does, two diffs may place it differently. So whole hunks are taken.
    removals = [hunk.old_lines for hunk in later.hunks if not added.isdisjoint(hunk.old_lines)]
    return {number for lines in removals if later.is_deleted or not beside.isdisjoint(lines) for number in lines}


def _marked(lines: list[bytes], dropped: Collection[int]) -> bytes:
    marked = []
    for number, line in enumerate(lines, 1):
        if number not in dropped:
            marked.append(line)
        elif number - 1 not in dropped:
            marked.append(_WITHDRAWN)
    return b"".join(marked)


def _without(lines: list[bytes], own: FileEdit, dropped: Collection[int]) -> bytes:
    """The leaf's version of the file, without the footing's lines of these numbers."""
    kept, old, new = [], 1, 1
    for hunk in own.hunks:
        unchanged = hunk.old_lines.start - old
        kept += [lines[new + n - 1] for n in range(unchanged) if old + n not in dropped]
        new += unchanged
        kept += _really_added(hunk, lines[new - 1 : new - 1 + len(hunk.added)], dropped)
        old, new = hunk.old_lines.stop, new + len(hunk.added)
    kept += [line for number, line in enumerate(lines[new - 1 :], old) if number not in dropped]
    return b"".join(kept)


def _really_added(hunk: Hunk, added: list[bytes], dropped: Collection[int]) -> list[bytes]:
    """A dropped line that only got another ending, as a file's last does when one follows, is still not the leaf's."""
    replaced = zip(hunk.old_lines, hunk.removed, strict=True)
    unwanted = Counter(os.fsencode(line).rstrip() for number, line in replaced if number in dropped)
    kept = []
    for line in added:
        unwanted[line.rstrip()] -= 1
        if unwanted[line.rstrip()] < 0:
            kept.append(line)
    return kept


def _lines(git: Git, commit: str, path: str) -> list[bytes]:
    """Only a line feed ends one, as for git."""
    return io.BytesIO(git.read(commit, path) or b"").readlines()
