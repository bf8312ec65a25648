"""Our merges: git's own, and whole entries that are added or removed at one place of a changelog. Blocking.

A forge knows nothing of this, so what it will make of a branch is asked of `Git.merge`.
"""

import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from orchestrator.core.paths.changelogs import both_additions, is_list_of_entries, without_entries
from orchestrator.git.grafting import with_contents
from orchestrator.git.repository import Git, Merge

_MARKER_SIZE = 41
_CONFLICT = re.compile(
    rb"^<{%(size)d} [^\n]*\n(.*?)^\|{%(size)d} [^\n]*\n(.*?)^={%(size)d}\r?\n(.*?)^>{%(size)d} [^\n]*\n"
    % {b"size": _MARKER_SIZE},
    re.MULTILINE | re.DOTALL,
)


def merged(git: Git, target: str, commit: str, *, commit_is_ours: bool = False) -> Merge:
    """The target's entries come first, whichever side the conflict markers call ours."""
    merge = git.merge(commit, target) if commit_is_ours else git.merge(target, commit)
    if any(map(is_list_of_entries, merge.conflicts)) and (base := git.common_ancestor(target, commit)):
        return _keeping_entries(git, merge, target, base, commit)
    return merge


def applied(git: Git, base: str, commit: str, onto: str) -> Merge:
    """`onto` with what `commit` changed since `base`."""
    return _keeping_entries(git, git.apply(base, commit, onto), onto, base, commit)


def merge_attributes(git: Git, paths: Collection[str]) -> dict[str, str]:
    """The `merge` attribute of those that have one, as git's merges read it."""
    fields = git.run("check-attr", "-z", "--stdin", "merge", stdin="\0".join(paths)).split("\0") if paths else []
    return {path: value for path, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified"}


def merging_by_entries(git: Git, paths: Collection[str]) -> list[str]:
    """The changelogs among these, unless the user has chosen another way to merge them."""
    changelogs = list(filter(is_list_of_entries, paths))
    chosen = merge_attributes(git, changelogs)
    return [path for path in changelogs if chosen.get(path, "set") in ("set", "text")]


def _keeping_entries(git: Git, merge: Merge, target: str, base: str, commit: str) -> Merge:
    joined = {}
    for path in merging_by_entries(git, merge.conflicts):
        sides = (target, base, commit)
        if all(git.entries(side).get(path, "").startswith("100644 ") for side in (*sides, merge.tree)):
            content = _joined(git, [git.read(side, path) or b"" for side in sides])
            if content is not None:
                joined[path] = content
    if not joined:
        return merge
    return Merge(with_contents(git, merge.tree, joined), tuple(path for path in merge.conflicts if path not in joined))


def _joined(git: Git, versions: list[bytes]) -> bytes | None:
    """Of the target's, the base's and the change's text. None if a conflict is more than whole entries."""
    if any(b"\0" in text or b"<" * _MARKER_SIZE in text or b"|" * _MARKER_SIZE in text for text in versions):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("target", "base", "change")]
        for file, text in zip(files, versions, strict=True):
            file.write_bytes(_with_last_newline(text))
        git.merge_files(*files, marker_size=_MARKER_SIZE)
        text, *conflicts = _CONFLICT.split(files[0].read_bytes())
    pieces = [text]
    for first, replaced, second, below in zip(*(conflicts[start::4] for start in range(4)), strict=True):
        both = _resolved(first, replaced, second, below)
        if both is None:
            return None
        pieces += [both, below]
    return b"".join(pieces)


def _resolved(first: bytes, replaced: bytes, second: bytes, below: bytes) -> bytes | None:
    """A revert only removes entries, and so does the target for a leaf that stood on a dropped one."""
    if not replaced:
        return both_additions(first, second, below)
    if first and second:
        return None
    return without_entries(first or second, replaced, below)


def _with_last_newline(text: bytes) -> bytes:
    """Without it, an entry that is added at the end also edits the line above."""
    if not text or text.endswith(b"\n"):
        return text
    return text + (b"\r\n" if b"\r\n" in text else b"\n")
