"""The geometry of the report's two pictures, in pixels. Pure."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

import networkx as nx

from orchestrator.engine.journal import Event
from orchestrator.engine.timeline import Span, gate_spans, spans
from orchestrator.leaf.record import LeafRecord

WIDTH = 1040
NODE_WIDTH, NODE_HEIGHT, _GAP_X, _GAP_Y = 176, 26, 40, 12
_BEND = 24
# A run that rested longer than this, overnight for one, is drawn as if it had rested this share of its working time.
_REST_S, _REST_SHARE = 600, 0.03
_LABELS = 64


@dataclass(frozen=True)
class GraphLayout:
    nodes: list[tuple[LeafRecord, int, int]]
    edges: list[str]
    """Each is an SVG path."""
    width: int
    height: int


@dataclass(frozen=True)
class Timeline:
    rows: list[str]
    """The labels: lanes, then the merge queue's gate runs."""
    bars: list[tuple[Span, int, float, float]]
    """Each with its row, its left edge and its width."""
    names: list[tuple[Span, int, float]]
    """The first span of each stay in a row that is wide enough for the leaf's number."""
    landings: list[tuple[Event, float]]
    ticks: list[tuple[float, float]]
    """Each with its place, and its time since the start."""


def graph(rows: list[LeafRecord]) -> GraphLayout:
    """Leaves stand right of what they need, group below group, and unlinked ones in a grid. No edge is redundant."""
    by_id = {row.id: row for row in rows}
    edges: nx.DiGraph[int] = nx.DiGraph((need, row.id) for row in rows for need in row.needs if need in by_id)
    edges = nx.transitive_reduction(edges)
    cells: dict[int, tuple[int, int]] = {}
    top = 0
    for group in sorted(nx.weakly_connected_components(edges), key=lambda group: (-len(group), min(group))):
        for column, layer in enumerate(nx.topological_generations(edges.subgraph(group))):
            wishes = sorted((min((cells[need][1] for need in edges.predecessors(n)), default=top), n) for n in layer)
            line = top - 1
            for wish, n in wishes:
                cells[n] = column, (line := max(wish, line + 1))
        top = 1 + max(line for _, line in cells.values())
    across = (WIDTH + _GAP_X) // (NODE_WIDTH + _GAP_X)
    cells |= {n: (at % across, top + at // across) for at, n in enumerate(sorted(by_id.keys() - cells.keys()))}
    at = {n: (x * (NODE_WIDTH + _GAP_X), y * (NODE_HEIGHT + _GAP_Y)) for n, (x, y) in cells.items()}
    return GraphLayout(
        [(by_id[n], x, y) for n, (x, y) in at.items()],
        [_arrow(at[a], at[b]) for a, b in edges.edges],
        max((x for x, _ in at.values()), default=0) + NODE_WIDTH,
        max((y for _, y in at.values()), default=0) + NODE_HEIGHT + _GAP_Y,
    )


def _arrow(source: tuple[int, int], target: tuple[int, int]) -> str:
    """From one box to another. It bends only between two columns, and passes a column between two rows."""
    x1, y1 = source[0] + NODE_WIDTH, source[1] + NODE_HEIGHT // 2
    x2, y2 = target[0], target[1] + NODE_HEIGHT // 2
    path = f"M{x1} {y1}"
    if x2 - x1 > _GAP_X:
        side = -1 if y1 < y2 else 1
        gutter = y2 + side * (NODE_HEIGHT + _GAP_Y) // 2
        path += f"{_bend(x1, y1, gutter)}H{x2 - _GAP_X}"
        y1 = gutter
    return f"{path}{_bend(x2 - _GAP_X, y1, y2)}m-5-3 5 3-5 3"


def _bend(x: int, y: int, to_y: int) -> str:
    """Across the gap that starts at `x`."""
    return f"C{x + _BEND} {y} {x + _GAP_X - _BEND} {to_y} {x + _GAP_X} {to_y}"


def timeline(events: list[Event]) -> Timeline | None:
    rows: dict[str, list[Span]] = defaultdict(list)
    for label, some in (("lane", spans(events)), ("gates", gate_spans(events))):
        for span in sorted(some, key=lambda span: (span.lane, span.start)):
            rows[f"{label} {span.lane}"].append(span)
    if not (found := [span for row in rows.values() for span in row]):
        return None
    landings = [event for event in events if event.kind in ("landed", "reverted")]
    steps = defaultdict[float, int](int, {event.at: 0 for event in landings})
    for span in found:
        steps[span.start] += 1
        steps[span.end] -= 1
    times = sorted(steps)
    busy = itertools.accumulate(steps[time] for time in times)
    gaps = [
        (b - a, not lanes and b - a > _REST_S) for (a, b), lanes in zip(itertools.pairwise(times), busy, strict=False)
    ]
    worked = sum(gap for gap, rest in gaps if not rest)
    clock = [0.0, *itertools.accumulate(worked * _REST_SHARE if rest else gap for gap, rest in gaps)]
    x = {time: _LABELS + (WIDTH - _LABELS - 8) * at / (clock[-1] or 1) for time, at in zip(times, clock, strict=True)}

    names = []
    bars = []
    for row, in_row in enumerate(rows.values()):
        bars += [(span, row, x[span.start], max(x[span.end] - x[span.start], 1)) for span in in_row]
        for leaf, of_leaf in itertools.groupby(in_row, lambda span: span.leaf):
            stay = list(of_leaf)
            if x[stay[-1].end] - x[stay[0].start] > 8 * len(f"#{leaf}"):
                names.append((stay[0], row, x[stay[0].start]))
    ticks: list[tuple[float, float]] = []
    for time in times:
        if not ticks or (x[time] - ticks[-1][0] > 130 and x[time] < WIDTH - 70):
            ticks.append((x[time], time - times[0]))
    return Timeline(list(rows), bars, names, [(e, x[e.at]) for e in landings], ticks)
