"""Where a finding's line is in a diff. Blocking."""

import re

from orchestrator.git.repository import Git

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,(\d+))? @@")


def is_in_diff(git: Git, old: str, new: str, file: str, line: int) -> bool:
    """Whether a hunk shows this line of the new code."""
    hunks = filter(None, map(_HUNK.match, _patch(git, old, new, file)))
    return any(0 <= line - int(hunk[2]) < int(hunk[3] or 1) for hunk in hunks)


def moved_line(git: Git, old: str, new: str, file: str, line: int | None) -> int | None:
    """Its number in the new code. A line that is gone gets the number of what took its place."""
    if line is None:
        return None
    before = after = 0
    for text in _patch(git, old, new, file):
        if hunk := _HUNK.match(text):
            if int(hunk[1]) > line:
                break
            before, after = max(1, int(hunk[1])), max(1, int(hunk[2]))
        elif before and text.startswith((" ", "-")):
            if before == line:
                return after
            before, after = before + 1, after + text.startswith(" ")
        elif before and text.startswith("+"):
            after += 1
    return line + after - before


def _patch(git: Git, old: str, new: str, file: str) -> list[str]:
    return git.diff(old, new).get(file.removeprefix("./"), "").split("\n")
