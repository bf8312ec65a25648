"""The order in which leaves are preferred, chosen to finish the epic soon.

It starts from the longest chains, of dependencies and of shared files, and improves on that by a seeded search over
simulated runs. The search is bounded by a count of steps, never by a clock, so one epic always gives one order.
"""

import heapq
import math
import random
from dataclasses import dataclass

from orchestrator.planning.epic import Epic
from orchestrator.planning.footprint import clashes
from orchestrator.planning.scheduler import Board, follows, reserved_by, runnable

# Only the ratios matter: a large leaf takes nearly twice as long as a small one, and landing is short.
MINUTES = {"small": 17.0, "large": 30.0}
LANDING_MINUTES = 3.0
# Real lengths scatter, so an order is judged on several draws. One that is best for exact lengths is brittle.
SPREAD = 0.35
DRAWS = 12
# Leaves simulated in one search: about a quarter of a second.
EFFORT = 100_000
# Beyond this a search could try too few orders to matter, and lanes are seldom idle anyway.
MAX_SEARCHED = 60


def rank(epic: Epic, board: Board, lanes: int) -> tuple[int, ...]:
    """Every leaf of the epic, the most urgent first."""
    leaves = runnable(epic, sorted(epic.leaves), board)
    model = Model.of(epic, board, leaves, lanes)
    minutes = [MINUTES[epic.leaves[n].size] for n in leaves]
    order = _longest_chains_first(model, minutes)
    if len(leaves) <= MAX_SEARCHED and lanes > 1 and not model.is_one_chain():
        order = _search(model, minutes, order)
    return (*(leaves[i] for i in order), *sorted(epic.leaves.keys() - leaves))


@dataclass(frozen=True)
class Model:
    """The scheduler on a simulated clock and bit masks, without its reasons, and so fast enough to search with.

    Leaves are positions in a list that has each after those that it needs.
    """

    needs: list[int]
    clashes: list[int]
    lanes: int

    @classmethod
    def of(cls, epic: Epic, board: Board, leaves: list[int], lanes: int) -> "Model":
        bit = {n: 1 << position for position, n in enumerate(leaves)}
        needs = [follows(epic.leaves[n]) for n in leaves]
        masks = {group: sum(bit.get(n, 0) for n in group) for group in set(needs)}
        return cls([masks[group] for group in needs], clashes([reserved_by(epic, board, n) for n in leaves]), lanes)

    def is_one_chain(self) -> bool:
        """Whether each leaf needs the one before it, so that every order gives the same run."""
        return all(needs & 1 << before for before, needs in enumerate(self.needs[1:]))

    def makespan(self, order: list[int], minutes: list[float]) -> float:
        needs, clash, free = self.needs, self.clashes, self.lanes
        waiting, events = list(order), list[tuple[float, bool, int]]()
        unlanded, held = -1, 0
        now = merge_loop_free = 0.0
        while True:
            if free and not (events and events[0][0] <= now):
                for i in waiting[:]:
                    if not (needs[i] & unlanded or clash[i] & held):
                        waiting.remove(i)
                        held |= 1 << i
                        heapq.heappush(events, (now + minutes[i], False, i))
                        free -= 1
                        if not free:
                            break
            if not events:
                return now
            now, landed, i = heapq.heappop(events)
            if landed:
                unlanded ^= 1 << i
                held ^= 1 << i
            else:
                free += 1
                merge_loop_free = (now if now > merge_loop_free else merge_loop_free) + LANDING_MINUTES
                heapq.heappush(events, (merge_loop_free, True, i))


def _longest_chains_first(model: Model, minutes: list[float]) -> list[int]:
    """By the work that cannot run beside a leaf: the longest chain that needs it, and the leaves on its files."""
    large = sum(1 << i for i, length in enumerate(minutes) if length == MINUTES["large"])
    urgency = [0.0] * len(minutes)
    after: dict[int, float] = {}
    for i in reversed(range(len(minutes))):
        rivals = model.clashes[i]
        queue = (rivals & large).bit_count() * MINUTES["large"] + (rivals & ~large).bit_count() * MINUTES["small"]
        chain = max((length for needs, length in after.items() if needs >> i & 1), default=0.0)
        urgency[i] = minutes[i] + LANDING_MINUTES + max(chain, queue)
        after[model.needs[i]] = max(after.get(model.needs[i], 0.0), urgency[i])
    return sorted(range(len(minutes)), key=lambda i: -urgency[i])


def _search(model: Model, minutes: list[float], order: list[int]) -> list[int]:
    """Move one leaf at a time, and keep each move that shortens the simulated runs."""
    chance = random.Random(0)
    draws = []
    for _ in range(DRAWS // 2):
        # In mirrored pairs, so that no leaf looks long by luck.
        factors = [math.exp(chance.gauss(0, SPREAD)) for _ in minutes]
        draws.append([length * factor for length, factor in zip(minutes, factors, strict=True)])
        draws.append([length / factor for length, factor in zip(minutes, factors, strict=True)])

    def cost(candidate: list[int]) -> float:
        return sum(model.makespan(candidate, draw) for draw in draws)

    best = cost(order)
    for _ in range(min(EFFORT // (DRAWS * len(order)), len(order) ** 2)):
        candidate = list(order)
        candidate.insert(chance.randrange(len(order)), candidate.pop(chance.randrange(len(order))))
        if (length := cost(candidate)) < best:
            best, order = length, candidate
    return order
