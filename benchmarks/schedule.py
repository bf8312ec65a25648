"""How soon the scheduler finishes an epic on a simulated clock, beside simpler policies and a solver.

    python -m benchmarks.schedule [--epics 100] [--seed 0] [--solver-seconds 0.2]

The scheduler sees sizes only. The solver (OR-Tools CP-SAT, in the extra `bench`) knows every true length, and may
keep a lane idle on purpose. Without it, the ratios are to a lower bound, and so are higher than the true ones.

A seeded epic has 12 to 30 leaves in shuffled order, 35% of them large, about 0.6 blockers a leaf, and 40% on one of
four shared files. A leaf takes 17 minutes, or 30 if large, times a log-normal of sigma 0.35. A landing takes 3 minutes.
"""

import argparse
import importlib.util
import json
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from orchestrator.core.issues import Issue
from orchestrator.planning.epic import Epic, load_epic
from orchestrator.planning.footprint import Tree
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board, waves
from tests.support.simulation import simulate

LANES = 3
LANDING = 3


@dataclass(frozen=True)
class Case:
    epic: Epic
    minutes: dict[int, int]
    groups: list[list[int]]
    """The waves of the policy with a barrier."""


def load(number: int, leaves: list[Issue]) -> Epic:
    issues = {leaf.number: leaf for leaf in leaves}
    issues[number] = Issue(number, "Epic", children=tuple(issues))
    return load_epic(
        number,
        fetch=lambda numbers: {n: issues[n] for n in numbers},
        completed=lambda _: set(),
        tree=Tree([]),
        repo=None,
        overrides={},
    )


def real_case() -> Case:
    data = json.loads((Path(__file__).parents[1] / "tests/data/epic-1662.json").read_text())
    rows = data["leaves"]
    leaves = [
        Issue(row["id"], row["title"], blocked_by=tuple(row["blocked_by"]), files=tuple(row["files"]), size=row["size"])
        for row in rows
    ]
    epic = load(data["epic"], leaves)
    return Case(epic, {row["id"]: row["agent_minutes"] for row in rows}, waves(epic, sorted(epic.leaves), Board()))


def random_case(seed: int) -> Case:
    """12 to 30 leaves in shuffled order, 35% large, about 0.6 blockers a leaf, 40% on one of four shared files."""
    chance = random.Random(seed)
    numbers = list(range(2, 2 + chance.randint(12, 30)))
    chance.shuffle(numbers)
    leaves, minutes = [], {}
    for place, n in enumerate(numbers):
        large = chance.random() < 0.35
        minutes[n] = max(1, round((30 if large else 17) * chance.lognormvariate(0, 0.35)))
        blockers = chance.sample(numbers[:place], min(place, chance.choices((0, 1, 2), (50, 37, 13))[0]))
        files = [f"own/{n}.py", *([f"shared/{chance.randrange(4)}.py"] if chance.random() < 0.4 else [])]
        leaves.append(Issue(n, "", blocked_by=tuple(blockers), files=tuple(files), size="large" if large else "small"))
    epic = load(1, leaves)
    return Case(epic, minutes, waves(epic, sorted(epic.leaves), Board()))


def barrier(case: Case) -> float:
    """Each wave in batches of three. A batch starts when the one before it has landed."""
    now = 0
    for group in case.groups:
        for first in range(0, len(group), LANES):
            landed = 0
            for length in sorted(case.minutes[n] for n in group[first : first + LANES]):
                landed = max(landed, length) + LANDING
            now += landed
    return now


def rolling(case: Case, order: list[int] | tuple[int, ...]) -> float:
    return simulate(case.epic, order, Board(), LANES, case.minutes, LANDING)


def lower_bound(case: Case) -> float:
    """The longest chain of dependencies, or all the work spread evenly over the lanes."""
    end: dict[int, int] = {}
    for n in case.epic.needs_first:
        end[n] = max((end[m] for m in case.epic.leaves[n].needs), default=0) + case.minutes[n] + LANDING
    return max(*end.values(), sum(case.minutes.values()) / LANES + LANDING)


def solve(case: Case, horizon: int, seconds: float) -> tuple[float, float]:
    """The shortest schedule that CP-SAT finds, and the length that it proves no schedule beats."""
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    leaves = case.epic.leaves
    start = {n: model.new_int_var(0, horizon, "") for n in leaves}
    lands = {n: model.new_int_var(0, horizon, "") for n in leaves}
    holds = {n: model.new_interval_var(start[n], model.new_int_var(0, horizon, ""), lands[n], "") for n in leaves}
    work = [model.new_fixed_size_interval_var(start[n], case.minutes[n], "") for n in leaves]
    model.add_cumulative(work, [1] * len(work), LANES)
    model.add_no_overlap([model.new_fixed_size_interval_var(lands[n] - LANDING, LANDING, "") for n in leaves])
    end = model.new_int_var(int(lower_bound(case)), horizon, "")
    for n, leaf in leaves.items():
        model.add(holds[n].size_expr() >= case.minutes[n] + LANDING)
        model.add(end >= lands[n])
        for m in leaf.needs:
            model.add(start[n] >= lands[m])
        for m, other in leaves.items():
            if m < n and leaf.footprint and other.footprint and leaf.footprint.overlap(other.footprint):
                model.add_no_overlap([holds[n], holds[m]])
    for path in {path for leaf in leaves.values() if leaf.footprint for path in leaf.footprint.paths}:
        model.add_no_overlap(holds[n] for n, leaf in leaves.items() if leaf.footprint and path in leaf.footprint.paths)
    model.minimize(end)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    # Counted in work, not by the clock, so that a busy machine does not weaken the baseline. The clock is a backstop.
    solver.parameters.max_deterministic_time = seconds
    solver.parameters.max_time_in_seconds = 100 * seconds
    found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return solver.objective_value if found else horizon, max(solver.best_objective_bound, lower_bound(case))


def measure(case: Case, solver_seconds: float | None) -> dict[str, float]:
    began = time.process_time()
    order = rank(case.epic, Board(), LANES)
    row = {"cpu": time.process_time() - began, "ours": rolling(case, order), "barrier": barrier(case)}
    row["issue order"] = rolling(case, sorted(case.epic.leaves))
    if solver_seconds is None:
        row["best"] = row["bound"] = lower_bound(case)
    else:
        row["best"], row["bound"] = solve(case, int(min(row["ours"], row["issue order"])), solver_seconds)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epics", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first epic's seed")
    parser.add_argument("--solver-seconds", type=float, default=0.2, help="CP-SAT's deterministic time an epic")
    options = parser.parse_args()
    seconds = options.solver_seconds if importlib.util.find_spec("ortools") else None
    best = "solver" if seconds else "lower bound (OR-Tools is not installed)"

    row = measure(real_case(), seconds and seconds * 10)
    print(f"Epic 1662, {LANES} lanes: {row['ours']:.0f} min (target: 160 or less)")
    print(f"  barrier waves {row['barrier']:.0f}, rolling in issue order {row['issue order']:.0f}", end=", ")
    print(f"{best} {row['best']:.0f}" + (f" (none is below {row['bound']:.0f})" if seconds else ""))

    rows = [measure(random_case(options.seed + offset), seconds) for offset in range(options.epics)]

    def mean(policy: str, against: str = "best") -> str:
        return f"{statistics.mean(row[policy] / row[against] for row in rows):.3f}×"

    print(f"{len(rows)} random epics, mean against the {best}: {mean('ours')} (target: within 1.07× of the solver)")
    print(f"  barrier waves {mean('barrier')}, rolling in issue order {mean('issue order')}")
    if seconds:
        proved = sum(row["best"] <= row["bound"] for row in rows)
        print(f"  {proved} of {len(rows)} proved optimal; against the proved lower bounds: {mean('ours', 'bound')}")
    print(f"  choosing an order took at most {max(row['cpu'] for row in rows):.2f} s of CPU")


if __name__ == "__main__":
    main()
