"""A run on a simulated clock: the real scheduler, given lengths of time in place of agents."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.planning.epic import Epic
from orchestrator.planning.scheduler import Board, footprint_of, schedule


def simulate(
    epic: Epic, order: Sequence[int], board: Board, lanes: int, minutes: Mapping[int, float], landing_minutes: float
) -> float:
    """Minutes until the last leaf that can land has landed.

    A leaf takes a lane for its `minutes`, then keeps its files until its turn in the one merge loop is over.
    An active leaf has its `minutes` still to go. Files that other epics hold count as free.
    """
    active = {n for n in board.active if n in epic.leaves}
    held = {n: footprint_of(epic, board, n) for n in {*active, *board.held} if n in epic.leaves}
    done = set(board.done)
    events = sorted((minutes[n], False, n) for n in active)
    now = merge_loop_free = 0.0
    free = lanes - len(active)
    while True:
        if free > 0 and not (events and events[0][0] <= now):
            state = replace(board, done=frozenset(done), active=frozenset(active), held=held, free_lanes=free)
            for number in schedule(epic, order, state).start:
                active.add(number)
                held[number] = footprint_of(epic, board, number)
                free -= 1
                heapq.heappush(events, (now + minutes[number], False, number))
        if not events:
            return now
        now, landed, number = heapq.heappop(events)
        if landed:
            done.add(number)
            active.remove(number)
            del held[number]
        else:
            free += 1
            merge_loop_free = max(now, merge_loop_free) + landing_minutes
            heapq.heappush(events, (merge_loop_free, True, number))
