"""How near the limit an epic lands when CI is slow. Each figure stands beside `merge_depth = 1` from the same run.

python -m benchmarks.landing [--simulated] [--seconds-a-minute 0.5]
"""

import argparse
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.rig import scratch
from benchmarks.schedule import LANDING, LANES, real_case
from orchestrator.core.settings import Limits
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board
from tests.support.simulation import Simulation
from tests.support.small_workflow import small_workflow
from tests.support.world import EPIC_1662, World

DEPTHS = (1, Limits().merge_depth)
RED_SHARE = 0.1
REPAIR_MINUTES = 10
SEEDS = 100


def show(what: str, serial: float, ours: float, target: float, unit: str) -> None:
    verdict = "met" if ours <= target else "MISSED"
    figures = f"{ours:.4g} {unit}, serial {serial:.4g}: {ours / serial:.2f}x"
    print(f"{what}: {figures} (target {target:.4g}, {verdict})", flush=True)


def faults(leaves: list[int], seed: int) -> list[int]:
    """A leaf once for each of its landings that is red. A repaired leaf is as likely to be red as any."""
    chance, found = random.Random(seed), []
    for leaf in leaves:
        while chance.random() < RED_SHARE:
            found.append(leaf)
    return found


def simulated() -> None:
    case = real_case()
    order = rank(case.epic, Board(), LANES)

    def run(ci_minutes: float, depth: int, red: list[int]) -> Simulation:
        return Simulation(case.epic, order, Board(), LANES, case.minutes, ci_minutes, depth, red, REPAIR_MINUTES).run()

    for ci_minutes, target in ((15, 220), (30, 310), (LANDING, None)):
        serial, ours = (run(ci_minutes, depth, []).now for depth in DEPTHS)
        show(f"Epic 1662, {ci_minutes} minutes of CI, simulated", serial, ours, target or serial, "min")
    runs = [[run(15, depth, faults(sorted(case.minutes), seed)) for seed in range(SEEDS)] for depth in DEPTHS]
    what = f"15 minutes of CI, a tenth of landings red, mean of {SEEDS}"
    serial, ours = (statistics.mean(one.now for one in some) for some in runs)
    show(what, serial, ours, 235, "min")
    serial, ours = (statistics.mean(one.gate_runs for one in some) for some in runs)
    show(what, serial, ours, 25, "gate runs")


def end_to_end(world: World, limits: dict[str, int], seconds_a_minute: float) -> float:
    """Scaled minutes of a whole wave. Authors and the landing gate sleep; git, the quick gate and the rest are real."""
    world.epic_1662()
    small_workflow(world)
    for leaf in EPIC_1662["leaves"]:
        world.script(role="implement", leaf=leaf["id"], sleep=leaf["agent_minutes"] * seconds_a_minute)
    slow = {"run": f"sleep {15 * seconds_a_minute}", "when": "landing"}
    world.configure(gates={"ci": slow}, limits=limits)
    began = time.monotonic()
    wave = world.start("wave", world.epic)
    # On a slow clock it takes longer than `finish` waits.
    wave.wait()
    minutes = (time.monotonic() - began) / seconds_a_minute
    world.finish(wave)
    assert len(world.landed()) == len(EPIC_1662["leaves"])
    return minutes


def changelog(world: World, depth: int) -> str:
    small_workflow(world)
    world.configure(limits={"merge_depth": depth})
    for leaf in range(2, 8):
        world.leaf(leaf, f"{leaf}.txt")
        world.script(role="implement", leaf=leaf, append={f"{leaf}.txt": "new\n", "CHANGELOG.md": f"- Leaf {leaf}\n"})
    world.script(role="resolve", sleep=1)
    world.wave(code=None)
    most = max(len(world.calls(role="resolve", leaf=leaf)) for leaf in range(2, 8))
    verdict = "met" if len(world.landed()) == 6 and most <= 1 else "MISSED"
    return f"{len(world.landed())} land, with at most {most} resolution each (target 6 and 1, {verdict})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simulated", action="store_true", help="only the figures on a simulated clock")
    parser.add_argument("--seconds-a-minute", type=float, default=0.5, help="the scale of the end-to-end runs")
    options = parser.parse_args()
    simulated()
    if options.simulated:
        return
    with scratch() as folder:
        # Both are mostly asleep, so they run side by side, under the same load.
        with ThreadPoolExecutor(len(DEPTHS)) as pool:
            worlds = [World(folder / f"epic-{depth}") for depth in DEPTHS]
            limits = [{"merge_depth": depth, "stack_depth": 0} for depth in DEPTHS]
            serial, ours = pool.map(partial(end_to_end, seconds_a_minute=options.seconds_a_minute), worlds, limits)
        show("Epic 1662, 15 minutes of CI, end to end", serial, ours, 0.7 * serial, "scaled min")
        for depth in DEPTHS:
            world = World(folder / f"changelog-{depth}", {"CHANGELOG.md": "# Changes\n"})
            print(f"Six leaves on one changelog, merge_depth = {depth}: {changelog(world, depth)}")


if __name__ == "__main__":
    main()
