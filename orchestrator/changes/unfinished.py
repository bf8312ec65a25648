"""Work on a leaf's branch or shelf that an author must go on with before it is reviewed. Blocking."""

import re

from orchestrator.git.repository import Git

# Our merges name each side by its commit, which tells their markers from a file's own text.
_OUR_MARKER = re.compile(rb"(?m)^<{7,} [0-9a-f]{40}")
UNFINISHED = "unfinished"
"""Names the step whose commit marks edits that their author did not offer for landing."""


def is_unfinished(git: Git, tip: str, head: str) -> bool:
    newest_step = ["-1", "--no-show-signature", "--basic-regexp", "--grep=^Step: ", "--format=%B"]
    return f"Step: {UNFINISHED}" in git.run("log", *newest_step, tip, f"^{head}", "--").splitlines()


def left_in_conflict(git: Git, base: str, commit: str) -> list[str]:
    """The files in which the work has our conflict markers."""
    return [path for path in git.changed(base, commit) if _OUR_MARKER.search(git.read(commit, path) or b"")]
