"""A leaf's diff for the page, with each finding under its line. Pure.

Neighbouring lines of one kind are one block, so that the page has few elements.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.core.stored.findings import Finding

MAX_LINES = 400
"""Shown for one leaf. Beyond that, only the lines around a finding are."""
_NEAR_LINES = 3
_LINE_CHARS = 300
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass
class Block:
    kind: str
    lines: list[str] = field(default_factory=list)
    """Each starts with its number in the new file."""
    findings: list[Finding] = field(default_factory=list)
    """Those about its last line."""


@dataclass
class FileDiff:
    path: str
    blocks: list[Block]
    findings: list[Finding]
    """Those about no line that is shown."""


@dataclass
class LeafDiff:
    files: list[FileDiff]
    elsewhere: list[Finding]
    """Those about no file that is shown."""
    lines_left_out: int


def annotated(patches: Mapping[str, str], findings: Sequence[Finding]) -> LeafDiff:
    files, room, left_out = [], MAX_LINES, 0
    for path, patch in patches.items():
        own = [finding for finding in findings if finding.file.removeprefix("./") == path]
        wanted = [finding.line for finding in own if finding.line]
        blocks: list[Block] = []
        for kind, number, text in _lines(patch):
            if room <= 0 and not (number and any(abs(number - line) <= _NEAR_LINES for line in wanted)):
                left_out += 1
                continue
            room -= 1
            if not blocks or blocks[-1].kind != kind or blocks[-1].findings:
                blocks.append(Block(kind))
            shown = text if len(text) <= _LINE_CHARS else text[:_LINE_CHARS] + "…"
            blocks[-1].lines.append(f"{number or '':>5}  {shown}")
            blocks[-1].findings = [finding for finding in own if number and finding.line == number]
        placed = [finding for block in blocks for finding in block.findings]
        if blocks or own or room > 0:
            files.append(FileDiff(path, blocks, [finding for finding in own if finding not in placed]))
    elsewhere = [finding for finding in findings if finding.file.removeprefix("./") not in patches]
    return LeafDiff(files, elsewhere, left_out)


def _lines(patch: str) -> Iterator[tuple[str, int | None, str]]:
    """Each line's kind, its number in the new file, and its text."""
    number = None
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            number = None
        elif start := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(start[1])
            yield "hunk", None, line
        elif number is None:
            if line.startswith(("Binary files", "new mode", "deleted file")):
                yield "hunk", None, line
        elif line.startswith(("+", " ")):
            yield _KINDS[line[0]], number, line.removesuffix("\r")
            number += 1
        elif line.startswith("-"):
            yield _KINDS[line[0]], None, line.removesuffix("\r")
