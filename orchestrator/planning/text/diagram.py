"""The order that a text diagram gives: arrows, trees and joins, drawn with box characters or in ASCII.

Strokes that touch form a wire. What a wire leaves, to its left or above it, comes before what it reaches.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

from orchestrator.planning.references import Ref
from orchestrator.planning.text.labels import topic_of
from orchestrator.planning.text.marked import Marked

_STROKES = re.compile(r"[─-╿→←↓↑⟶⇒⇐➜▶►▼]|[|+`\\<]?-{2,}[>+]?|[|+`\\]-|<-|[-=]+>|\||(?<!\S)[v>](?!\S)|(?<=─)>")
_ARMS = (
    dict.fromkeys("-=<>→←⟶⇒⇐➜▶►", "LR") | dict.fromkeys("v↓↑▼", "UD") | {"|": "UDR", "+": "UDLR", "`": "UR", "\\": "UR"}
)
_BOX_ARMS = {"UP": "U", "DOWN": "D", "LEFT": "L", "RIGHT": "R", "HORIZONTAL": "LR", "VERTICAL": "UD"}
_REMARK = re.compile(r"\((?!#)[^()\n]*\)")
_BAR_FOR_AND = re.compile(r"(?<=\d) ?\|\|? ?(?=#)")
# A label ends at a stroke, at a semicolon, and at a wide gap before a reference.
_LABEL = re.compile(r"[^\s;](?:[^\n ;]| (?! +#))*")

# Nobody draws wider than this, and reading a line takes time by the square of its length.
_MAX_WIDTH = 1000

Cell = tuple[int, int]
Arrow = tuple[list[Ref], list[Ref]]
"""The issues that wait, and those that they wait for."""


@dataclass(frozen=True)
class Chart:
    issues: list[Ref]
    arrows: list[Arrow]


@dataclass(frozen=True)
class _Label:
    start: int
    end: int
    refs: list[Ref]
    is_blocker: bool
    """Whether it turns its wire around, as in `└── depends on #4`."""


def is_diagram(source: str) -> bool:
    return bool(_STROKES.search(source)) and max(map(len, source.split("\n"))) <= _MAX_WIDTH


def node_remarks(source: str) -> list[str]:
    """Each remark that names an issue, with its node: `#4 (also needs #2)`."""
    remarks = re.findall(r"(#\d+)[^#(\n]{0,100}(\([^#()\n]+#\d[^()\n]*\))", source)
    return [f"{node} {remark}" for node, remark in remarks]


def read_diagram(source: str, repo: str | None) -> Chart:
    # Whatever is replaced keeps its width, since columns say what a wire reaches.
    source = _REMARK.sub(lambda remark: "." * len(remark[0]), source.expandtabs())
    lines = _BAR_FOR_AND.sub(lambda bar: "," * len(bar[0]), source).split("\n")
    labels = defaultdict(list, {row: _labels(line, repo) for row, line in enumerate(lines)})
    strokes = {
        (row, column): line[column]
        for row, line in enumerate(lines)
        for found in _STROKES.finditer(line)
        for column in range(*found.span())
    }
    arrows = []
    for wire in _wires(strokes):
        sources, targets = _ends(wire, strokes, labels)
        points_back = any(strokes[cell] in "<←↑⇐" for cell in wire) or any(label.is_blocker for label in targets)
        earlier, later = (targets, sources) if points_back else (sources, targets)
        arrows.append((_refs(later), _refs(earlier)))
    return Chart(_refs([label for row in labels.values() for label in row]), arrows)


def _refs(labels: list[_Label]) -> list[Ref]:
    return [ref for label in labels for ref in label.refs]


def _labels(line: str, repo: str | None) -> list[_Label]:
    blanked = _STROKES.sub(lambda found: "\n" * len(found[0]), line)
    labels = []
    for found in _LABEL.finditer(blanked):
        text = found[0].rstrip()
        marked = Marked(text, repo)
        is_blocker = topic_of(text.partition("#")[0]) == "needs"
        labels.append(_Label(found.start(), found.start() + len(text), marked.refs(marked.text), is_blocker))
    return labels


def _arms(stroke: str) -> str:
    """The directions in which a stroke leads: up, down, left and right."""
    return _ARMS.get(stroke) or "".join(_BOX_ARMS.get(word, "") for word in unicodedata.name(stroke).split())


def _wires(strokes: dict[Cell, str]) -> list[list[Cell]]:
    from networkx.utils import UnionFind

    joined = UnionFind(strokes)
    for (row, column), stroke in strokes.items():
        for neighbour, out, back in (((row, column + 1), "R", "L"), ((row + 1, column), "D", "U")):
            if neighbour in strokes and out in _arms(stroke) and back in _arms(strokes[neighbour]):
                joined.union((row, column), neighbour)
    return sorted(map(sorted, joined.to_sets()))


def _ends(
    wire: list[Cell], strokes: dict[Cell, str], labels: dict[int, list[_Label]]
) -> tuple[list[_Label], list[_Label]]:
    """The labels that a wire leaves, and those that it reaches."""
    left, right, below = list[_Label](), list[_Label](), list[_Label]()
    for row, column in wire:
        arms = _arms(strokes[row, column])
        if "L" in arms and (row, column - 1) not in strokes:
            left += _nearest([label for label in labels[row] if label.end <= column], column)
        if "R" in arms and (row, column + 1) not in strokes and strokes[row, column] != "|":
            # An arrow that ends a line leads to the start of the next.
            wraps = labels[row + 1][:1] if strokes[row, column] in "→>" else []
            right += _nearest([label for label in labels[row] if label.start > column], column) or wraps
        if "D" in arms and (row + 1, column) not in strokes:
            below += _nearest(labels[row + 1], column)
    targets = right if _refs(right) else below
    if _refs(left):
        return left, targets
    # An arrow that opens a line continues the line above.
    row, column = wire[0]
    tops = [at for level, at in wire if level == row and "U" in _arms(strokes[row, at])] or [column]
    return [label for at in tops for label in _nearest(labels[row - 1], at)], targets


def _nearest(labels: list[_Label], column: int) -> list[_Label]:
    """The one that is nearest to the column, if there is any."""
    return sorted(labels, key=lambda label: max(label.start - column, column - label.end + 1))[:1]
