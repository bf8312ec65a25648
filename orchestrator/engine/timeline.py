"""Where a run's time went, from its events: which lane held which leaf at which stage, and for how long. Pure."""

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
    """At the pace of this epic's finished leaves. None until there is one."""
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
    return shortest_run({row.id: row.needs for row in rows}, left, max(lanes, 1))
