"""Keeps the lines of a dropped leaf out of a conflict, where they would pass for those of the leaf above. Blocking."""

import re
from collections import Counter

from orchestrator.git.grafting import with_contents
from orchestrator.git.repository import Git, Merge

# Blank lines and brackets are anybody's, and `=======` may be a conflict marker.
_HAS_WORDS = re.compile(rb"[\w\x80-\xff]")


def without_dropped_lines(git: Git, merge: Merge, ground: str, footing: str, commit: str, onto: str) -> Merge:
    """For `commit` moved from `footing` to `onto`. A dropped line is one that only the footing added to `ground`."""
    cleaned = {}
    for path in merge.conflicts:
        text = git.read(merge.tree, path)
        if not text or b"\0" in text or not git.entries(merge.tree)[path].startswith("100"):
            continue
        own = _lines(git, commit, path) - _lines(git, footing, path)
        wanted = own + _lines(git, ground, path) + _lines(git, onto, path)
        dropped = {line for line in _lines(git, footing, path) if line not in wanted and _HAS_WORDS.search(line)}
        if dropped:
            cleaned[path] = b"".join(line for line in text.splitlines(keepends=True) if line.rstrip() not in dropped)
    return Merge(with_contents(git, merge.tree, cleaned), merge.conflicts) if cleaned else merge


def _lines(git: Git, commit: str, path: str) -> Counter[bytes]:
    return Counter(line.rstrip() for line in (git.read(commit, path) or b"").splitlines())
