"""What `verify` quotes of a long file: its lines of today around all that has changed since before the leaf."""

import re
from collections.abc import Iterable

# A shorter file is quoted whole, since an excerpt would save less than one more turn to read it costs.
WHOLE_CHARS = 3000
# Enough to show most of the function around a change.
_AROUND_LINES = 12
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)


def excerpt(text: str, patch: str, lines_of_findings: Iterable[int]) -> str:
    """`patch` leads to this text. With no change to show, the text is returned whole."""
    spans = [(int(start), int(start) + int(count or 1)) for start, count in _HUNK.findall(patch)]
    if len(text) <= WHOLE_CHARS or not spans:
        return text
    spans += [(line, line + 1) for line in lines_of_findings]
    shown = {number for start, end in spans for number in range(start - _AROUND_LINES, end + _AROUND_LINES)}
    lines = text.removesuffix("\n").split("\n")
    quoted = []
    for number, line in enumerate(lines, 1):
        if number in shown:
            quoted.append(f"{number}\t{line}")
        elif number == 1 or number - 1 in shown:
            quoted.append("[…]")
    opening = f"(Of its {len(lines)} lines, those around what has changed. Read the file for the rest.)"
    return min(text, "\n".join([opening, *quoted]), key=len)
