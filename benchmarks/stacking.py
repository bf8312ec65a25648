"""What building on unlanded leaves gains and costs. Each figure stands beside `stack_depth = 0` from the same run.

python -m benchmarks.stacking [--simulated] [--seconds-a-minute 0.5]
"""

import argparse
import random
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from benchmarks.landing import REPAIR_MINUTES, SEEDS, end_to_end
from benchmarks.rig import scratch
from benchmarks.schedule import LANDING, LANES, real_case
from orchestrator.core.settings import Limits
from orchestrator.landing.chain import Chain
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board
from tests.support.simulation import Simulation
from tests.support.world import World

DEPTHS = (0, Limits().stack_depth)
MERGE_DEPTH = Limits().merge_depth
UPSET_SHARE = 0.1
# An author and five lenses, for a leaf and for a repair alike.
CALLS = 6


class DailyApprovals(Simulation):
    """A person comes once a day, and approves all that is ready. An approval outlasts a move onto the target."""

    approved = frozenset()

    def days(self) -> int:
        visits = 0
        while self.run().queue:
            visits += 1
            self.approved = frozenset(self.queue)
        return visits

    def _may_join(self, leaf):
        return leaf in self.approved and super()._may_join(leaf)


class Upsets(Simulation):
    """At the last moment before they land, some leaves need a change and some are dropped.

    It takes the worst case: each leaf above then needs a repair if it shares a file with that leaf or depends on it.
    """

    def calls(self, changed, dropped) -> int:
        self.faults.update([*changed, *dropped])
        self.dropped, self.paid = set(dropped), 0
        return self.run().paid

    def _begin(self, leaf):
        self.paid += CALLS
        super()._begin(leaf)

    def _conclude(self, link):
        above = [] if link.bears else [n for n in self.held if link.leaf in self.under(n)]
        super()._conclude(link)
        if not link.bears and link.leaf in self.dropped:
            self._stop(link.leaf)
        for leaf in (n for n in above if n in self.held):
            needs = self.epic.leaves[leaf].needs
            if needs & self.board.stopped.keys():
                self._stop(leaf)
            elif link.leaf in needs or self.held[leaf].overlap(self.epic.leaves[link.leaf].footprint):
                self.faults[leaf] = 1

    def _stop(self, leaf):
        self.board = replace(self.board, stopped={**self.board.stopped, leaf: "skipped"})
        self.active.discard(leaf)
        self.lane_ends.pop(leaf, None)
        self.queue = [n for n in self.queue if n != leaf]
        self.chain = Chain.of(self.chain.head, [link for link in self.chain.links if link.leaf != leaf])
        del self.held[leaf]


def show(what: str, flat: float, ours: float, target: float, unit: str) -> None:
    verdict = "met" if ours <= target else "MISSED"
    figures = f"{ours:.4g} {unit}, unstacked {flat:.4g}: {ours / flat:.2f}x"
    print(f"{what}: {figures} (target {target:.4g}, {verdict})", flush=True)


def upsets(leaves: list[int], seed: int) -> tuple[list[int], list[int]]:
    """Those that change and those that are dropped, half and half."""
    chance = random.Random(seed)
    draws = {leaf: chance.random() / UPSET_SHARE for leaf in leaves}
    return [n for n in leaves if draws[n] < 0.5], [n for n in leaves if 0.5 <= draws[n] < 1]


def simulated() -> None:
    case = real_case()
    order = rank(case.epic, Board(), LANES)

    def made(kind, depth, ci_minutes):
        board = Board(stack_depth=depth)
        return kind(case.epic, order, board, LANES, case.minutes, ci_minutes, MERGE_DEPTH, (), REPAIR_MINUTES)

    def minutes(ci_minutes):
        return [made(Simulation, depth, ci_minutes).run().now for depth in DEPTHS]

    flat, ours = minutes(15)
    show("Epic 1662, 15 minutes of CI, simulated", flat, ours, 175, "min")
    flat, ours = minutes(30)
    show("Epic 1662, 30 minutes of CI, simulated", flat, ours, 0.8 * flat, "min")
    flat, ours = minutes(LANDING)
    show(f"Epic 1662, {LANDING} minutes of CI, simulated", flat, ours, flat, "min")
    flat, ours = (made(DailyApprovals, depth, 15).days() for depth in DEPTHS)
    show("One approval each, and a person who comes once a day", flat, ours, flat / 2, "days")
    drawn = [upsets(sorted(case.minutes), seed) for seed in range(SEEDS)]
    flat, ours = (statistics.mean(made(Upsets, depth, 15).calls(*one) for one in drawn) for depth in DEPTHS)
    show(f"A tenth of leaves change after review or are dropped, mean of {SEEDS}", flat, ours, 1.1 * flat, "calls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simulated", action="store_true", help="only the figures on a simulated clock")
    parser.add_argument("--seconds-a-minute", type=float, default=0.5, help="the scale of the end-to-end runs")
    options = parser.parse_args()
    simulated()
    if options.simulated:
        return
    # Both are mostly asleep, so they run side by side, under the same load.
    with scratch() as folder, ThreadPoolExecutor(len(DEPTHS)) as pool:
        flat, ours = pool.map(
            lambda depth: end_to_end(World(folder / f"epic-{depth}"), {"stack_depth": depth}, options.seconds_a_minute),
            DEPTHS,
        )
    show("Epic 1662, 15 minutes of CI, end to end", flat, ours, 0.85 * flat, "scaled min")


if __name__ == "__main__":
    main()
