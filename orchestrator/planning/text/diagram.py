"""The order that a text diagram gives: arrows, trees and joins, drawn with box characters or in ASCII.

Strokes that touch form a wire. What a wire leaves, to its left or above it, comes before what it reaches.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

from networkx.utils import UnionFind

from orchestrator.planning.references import Ref
from orchestrator.planning.text.marked import Marked

_STROKES = re.compile(r"[─-╿→←↓↑⟶⇒➜▶►▼]|[|+`\\<]?-{2,}[>+]?|[|+`\\]-|<-|[-=]+>|\||(?<!\S)[v>](?!\S)|(?<=─)>")
_ARMS = (
    dict.fromkeys("-=<>→←⟶⇒➜▶►", "LR") | dict.fromkeys("v↓↑▼", "UD") | {"|": "UDR", "+": "UDLR", "`": "UR", "\\": "UR"}
)
_BOX_ARMS = {"UP": "U", "DOWN": "D", "LEFT": "L", "RIGHT": "R", "HORIZONTAL": "LR", "VERTICAL": "UD"}
_REMARK = re.compile(r"\((?!#\d+\))[^()]*\)")

Cell = tuple[int, int]
Arrow = tuple[list[Ref], list[Ref]]


@dataclass(frozen=True)
class _Label:
    start: int
    end: int
    refs: list[Ref]


def is_diagram(source: str) -> bool:
    return bool(_STROKES.search(source))


def read_diagram(source: str, repo: str | None) -> tuple[list[Ref], list[Arrow]]:
    """Its issues, and each wire as (blocked, blockers)."""
    lines = source.expandtabs().split("\n")
    labels = defaultdict(list, {row: _labels(line, repo) for row, line in enumerate(lines)})
    strokes = {
        (row, column): line[column]
        for row, line in enumerate(lines)
        for found in _STROKES.finditer(line)
        for column in range(*found.span())
    }
    arrows = []
    for wire in _wires(strokes):
        earlier, later = _ends(wire, strokes, labels)
        points_back = any(strokes[cell] in "<←↑" for cell in wire)
        arrows.append((earlier, later) if points_back else (later, earlier))
    return [ref for row in labels.values() for label in row for ref in label.refs], arrows


def _labels(line: str, repo: str | None) -> list[_Label]:
    """The texts between strokes. A remark in brackets names no node."""
    blanked = _STROKES.sub(lambda found: "\n" * len(found[0]), line)
    found = []
    for text in re.finditer(r"\S(?:[^\n ]| (?! +#))*", blanked):
        marked = Marked(_REMARK.sub("", text[0]), repo)
        found.append(_Label(text.start(), text.start() + len(text[0].rstrip()), marked.refs(marked.text)))
    return found


def _arms(stroke: str) -> str:
    """The directions in which a stroke leads: up, down, left and right."""
    return _ARMS.get(stroke) or "".join(_BOX_ARMS.get(word, "") for word in unicodedata.name(stroke).split())


def _wires(strokes: dict[Cell, str]) -> list[list[Cell]]:
    joined = UnionFind(strokes)
    for (row, column), stroke in strokes.items():
        for neighbour, out, back in (((row, column + 1), "R", "L"), ((row + 1, column), "D", "U")):
            if neighbour in strokes and out in _arms(stroke) and back in _arms(strokes[neighbour]):
                joined.union((row, column), neighbour)
    return sorted(map(sorted, joined.to_sets()))


def _ends(wire: list[Cell], strokes: dict[Cell, str], labels: dict[int, list[_Label]]) -> Arrow:
    """The issues that a wire leaves, and those that it reaches."""
    left, right, below = list[Ref](), list[Ref](), list[Ref]()
    for row, column in wire:
        arms = _arms(strokes[row, column])
        if "L" in arms and (row, column - 1) not in strokes:
            left += _nearest([label for label in labels[row] if label.end <= column], column)
        if "R" in arms and (row, column + 1) not in strokes and strokes[row, column] != "|":
            right += _nearest([label for label in labels[row] if label.start > column], column)
        if "D" in arms and (row + 1, column) not in strokes:
            below += _nearest(labels[row + 1], column)
    row, column = wire[0]
    if left:
        return left, right or below
    # An arrow that opens a line continues the line above.
    tops = [at for level, at in wire if level == row and "U" in _arms(strokes[row, at])] or [column]
    return [ref for at in tops for ref in _nearest(labels[row - 1], at)], right or below


def _nearest(labels: list[_Label], column: int) -> list[Ref]:
    label = min(labels, key=lambda label: max(label.start - column, column - label.end + 1), default=None)
    return label.refs if label else []
