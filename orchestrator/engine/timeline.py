"""Where a run's time went, from its events: which lane held which leaf at which stage, and for how long. Pure."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from orchestrator.engine.journal import Event
from orchestrator.leaf.record import LeafRecord

_LEAVES_LANE = ("ready", "scouted", "failed", "held", "paused", "skipped", "closed")


@dataclass
class Span:
    leaf: int
    lane: int
    stage: str
    start: float
    end: float


def spans(events: Iterable[Event]) -> list[Span]:
    """A span that a kill cut short ends at its last sign of life."""
    found: list[Span] = []
    current: dict[int, Span] = {}
    for event in events:
        if event.leaf is None or event.kind == "replay":
            current.pop(event.leaf or 0, None)
            continue
        if event.kind == "start":
            current.pop(event.leaf, None)
        if span := current.get(event.leaf):
            span.end = event.at
        if event.kind == "stage" and event.lane:
            current[event.leaf] = Span(event.leaf, event.lane, event.text.split()[0], event.at, event.at)
            found.append(current[event.leaf])
        elif event.kind in _LEAVES_LANE:
            current.pop(event.leaf, None)
    return found


def gate_spans(events: Iterable[Event]) -> list[Span]:
    """The merge queue's gate runs, `gates` or `cancelled`, each in the first row that was free. A kill leaves none."""
    started: dict[int, float] = {}
    found: list[Span] = []
    for event in events:
        if event.leaf and event.kind == "gating":
            started[event.leaf] = event.at
        elif event.leaf in started and event.kind in ("gated", "cancelled"):
            stage = "gates" if event.kind == "gated" else "cancelled"
            found.append(Span(event.leaf, 0, stage, started.pop(event.leaf), event.at))
    found.sort(key=lambda span: span.start)
    busy_until: dict[int, float] = defaultdict(float)
    for span in found:
        span.lane = next(row for row in itertools.count(1) if busy_until[row] <= span.start)
        busy_until[span.lane] = span.end
    return found


def gate_seconds(events: Iterable[Event]) -> list[float]:
    """How long each of the merge queue's gate runs took that came to a verdict."""
    return [span.end - span.start for span in gate_spans(events) if span.stage == "gates"]


def lane_seconds(events: Iterable[Event]) -> dict[int, float]:
    seconds: dict[int, float] = defaultdict(float)
    for span in spans(events):
        seconds[span.leaf] += span.end - span.start
    return seconds


def shortest_run(needs: Mapping[int, Iterable[int]], seconds: Mapping[int, float], lanes: int) -> float:
    """No schedule of the leaves in `seconds` beats their longest chain, or all their work spread over the lanes."""
    graph = {leaf: [need for need in needs[leaf] if need in seconds] for leaf in seconds}
    ends: dict[int, float] = {}
    for leaf in TopologicalSorter(graph).static_order():
        ends[leaf] = seconds[leaf] + max((ends[need] for need in graph[leaf]), default=0.0)
    return max([sum(seconds.values()) / lanes, *ends.values()])


def seconds_left(rows: list[LeafRecord], events: list[Event], lanes: int, now: float) -> float | None:
    """At the pace of this epic's finished leaves, in the lanes and in the merge queue. None until there is one."""
    used = lane_seconds(events)
    done = [row for row in rows if row.state in ("ready", "landed") and used.get(row.id)]
    if not done:
        return None
    last_seen = {event.leaf: event.at for event in events}
    paces = {size: [used[row.id] for row in done if row.size == size] for size in ("small", "large")}
    pace = {size: statistics.median(own or [used[row.id] for row in done]) for size, own in paces.items()}
    left = {row.id: pace[row.size] for row in rows if row.state in ("waiting", "running")}
    for row in (row for row in rows if row.state == "running"):
        left[row.id] = max(left[row.id] / 10, left[row.id] - used.get(row.id, 0) - now + last_seen.get(row.id, now))
    needs = {row.id: row.needs for row in rows}
    in_lanes = shortest_run(needs, left, max(lanes, 1))
    if not (gates := gate_seconds(events)):
        return in_lanes
    to_land = {row.id: statistics.median(gates) for row in rows if row.id in left or row.state == "ready"}
    at_once = max(span.lane for span in gate_spans(events))
    return max(in_lanes + max(to_land.values(), default=0), shortest_run(needs, to_land, at_once))
