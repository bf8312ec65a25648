"""What the rest of an epic may take, as ranges: from landed leaves, else from `calibrate`, else from assumptions."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from orchestrator.agents.prices import price
from orchestrator.calibration.identity import measured
from orchestrator.calibration.records import TrialKind
from orchestrator.core.issues import Size
from orchestrator.core.roles import ROLE_TABLE, Role
from orchestrator.core.settings import Project
from orchestrator.core.usage import Usage
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_of, total
from orchestrator.engine.timeline import gate_seconds, lane_seconds, shortest_run
from orchestrator.leaf.record import LeafRecord
from orchestrator.planning.ordering import MINUTES
from orchestrator.runs.store import Store, epics, run_name
from orchestrator.steps.workflow import leaf_workflow
from orchestrator.views.forecast import Forecast, LandingForecast

# Fewer leaves than this show no spread.
_ENOUGH = 3
# Assumed, not measured: one turn of an agent with a warm cache, and the fewest and most turns of a call.
_TURN = Usage(input_tokens=500, output_tokens=600, cache_read_tokens=30_000, cache_write_tokens=3_000)
_EDITING_TURNS, _JUDGING_TURNS = (10, 60), (2, 12)
_FINDINGS_A_ROUND = 3


class Effort(NamedTuple):
    """Of one leaf."""

    calls: float
    cost_usd: float | None
    seconds: float


def forecast(project: Project, rows: Mapping[int, LeafRecord], waves: list[list[int]]) -> Forecast:
    with Journal(project.state_dir, write=False) as journal:
        past, lanes = _past(journal), max(1, project.settings.limits.lanes)
        gates = [seconds for epic in epics(journal) for seconds in gate_seconds(journal.events(run_name(epic)))]
    ranges, basis = _ranges(project, past)
    todo = [leaf for wave in waves for leaf in wave if not rows[leaf].change]
    low, high = ({leaf: ranges[rows[leaf].size][end] for leaf in todo} for end in (0, 1))
    costs = [[effort.cost_usd for effort in end.values()] for end in (low, high)]
    known = None not in costs[0] + costs[1]
    soonest = shortest_run({n: rows[n].needs for n in todo}, {n: effort.seconds for n, effort in low.items()}, lanes)
    by_wave = [[high[leaf].seconds for leaf in wave if leaf in high] or [0.0] for wave in waves]
    return Forecast(
        calls=(round(sum(e.calls for e in low.values())), round(sum(e.calls for e in high.values()))),
        cost_usd=(round(sum(filter(None, costs[0])), 2), round(sum(filter(None, costs[1])), 2)) if known else None,
        seconds=(round(soonest), round(sum(max(*wave, sum(wave) / lanes) for wave in by_wave))),
        basis=basis,
        landing=_landing(project, {leaf: rows[leaf].needs for wave in waves for leaf in wave}, gates),
    )


def small_leaf_range(project: Project) -> tuple[tuple[Effort, Effort], str]:
    """The least and the most for one small leaf, and what that rests on."""
    with Journal(project.state_dir, write=False) as journal:
        ranges, basis = _ranges(project, _past(journal))
    return ranges["small"], basis


def review_range(project: Project) -> tuple[tuple[Effort, Effort], str]:
    """The least and the most for one round of lenses and skeptics, and what that rests on."""
    if len(reviews := _calibrated(project, "defect", "sound")) >= _ENOUGH:
        return _spread(reviews), f"{len(reviews)} earlier ones by these models"
    flow = leaf_workflow(project.root)
    skeptics = _FINDINGS_A_ROUND * len(flow.skeptics)
    low = Effort(len(flow.lenses), _assumed_cost(project, {"review": len(flow.lenses)}, 0), 0)
    cost = _assumed_cost(project, {"review": len(flow.lenses), "skeptic": skeptics}, 1)
    return (low, Effort(len(flow.lenses) + skeptics, cost, 0)), "assumptions"


def _calibrated(project: Project, *kinds: TrialKind) -> list[Effort]:
    return [Effort(spent.calls, spent.cost_usd, spent.seconds) for spent in measured(project, *kinds)]


def _ranges(project: Project, past: Mapping[Size, list[Effort]]) -> tuple[dict[Size, tuple[Effort, Effort]], str]:
    """The least and the most for a leaf of each size, and what that rests on."""
    everyone = [effort for efforts in past.values() for effort in efforts]
    sizes: tuple[Size, ...] = ("small", "large")
    if len(everyone) >= _ENOUGH:
        ranges = {size: _spread(past[size] if len(past[size]) >= _ENOUGH else everyone) for size in sizes}
        return ranges, f"the 10th to 90th percentile of {len(everyone)} leaves that landed in this repository"
    ranges = {size: (_assumed(project, size, 0), _assumed(project, size, 1)) for size in sizes}
    if len(authors := _calibrated(project, "author")) >= _ENOUGH:
        ranges["small"] = _spread(authors)
        basis = f"the 10th to 90th percentile of {len(authors)} past bugs that `calibrate` gave to these models"
        return ranges, f"{basis} (large leaves are assumed)"
    return ranges, (
        f"assumptions, for want of past runs: from no finding to {_FINDINGS_A_ROUND} in every round, "
        "{} to {} turns an editing call and {} to {} a judging one, ".format(*_EDITING_TURNS, *_JUDGING_TURNS)
        + f"at list prices, and half to twice {MINUTES['small']:g} minutes a small leaf"
    )


def _landing(project: Project, needs: Mapping[int, tuple[int, ...]], gates: list[float]) -> LandingForecast:
    """`gates` are the seconds that past runs of the landing gates took."""
    at_once = min(project.settings.limits.merge_depth, project.settings.limits.gates_at_once)
    if not gates:
        return LandingForecast(at_once)
    usual = statistics.median(gates)
    if project.settings.limits.stack_depth:
        # A stacked leaf is gated on top of its blockers, beside them.
        needs = dict.fromkeys(needs, ())
    least = shortest_run(needs, dict.fromkeys(needs, usual), at_once)
    return LandingForecast(at_once, round(usual), round(least), round(usual * len(needs)))


def _past(journal: Journal) -> dict[Size, list[Effort]]:
    found: dict[Size, list[Effort]] = defaultdict(list)
    for epic in epics(journal):
        seconds, calls = lane_seconds(journal.events(run_name(epic))), defaultdict(list)
        for call in calls_of(journal, run_name(epic)):
            calls[call.leaf].append(call)
        for row in Store(journal, epic).all().values():
            if row.state == "landed" and calls[row.id]:
                spent = total(calls[row.id])
                # `serve` prunes old timelines.
                took_s = seconds.get(row.id, spent.agent_seconds)
                found[row.size].append(Effort(spent.agent_calls, spent.cost_usd, took_s))
    return found


def _spread(efforts: list[Effort]) -> tuple[Effort, Effort]:
    def ends(values: list[float]) -> list[float]:
        return statistics.quantiles(values, n=10, method="inclusive")[::8]

    priced = [effort.cost_usd for effort in efforts if effort.cost_usd is not None]
    costs = ends(priced) if len(priced) >= _ENOUGH else [None, None]
    low, high = map(Effort, ends([e.calls for e in efforts]), costs, ends([e.seconds for e in efforts]))
    return low, high


def _assumed(project: Project, size: Size, high: int) -> Effort:
    flow = leaf_workflow(project.root)
    rounds, findings = flow.rounds * high, flow.rounds * _FINDINGS_A_ROUND * high
    calls: dict[Role, int] = {"implement": 1, "review": len(flow.lenses) * (1 + rounds), "fix": rounds}
    calls |= {"skeptic": findings * len(flow.skeptics), "verify": findings, "scout": high}
    if size == "large":
        calls |= {"plan": 1, "implement": 1 + 2 * high, "integrate": high}
    return Effort(sum(calls.values()), _assumed_cost(project, calls, high), MINUTES[size] * (120 if high else 30))


def _assumed_cost(project: Project, calls: Mapping[Role, int], high: int) -> float | None:
    cost = 0.0
    for role, count in calls.items():
        agent = project.settings.agent(role)
        if (turn := price(project.settings, agent.backend or "", agent.model, _TURN)) is None:
            return None
        cost += turn * count * (_EDITING_TURNS if ROLE_TABLE[role].edits else _JUDGING_TURNS)[high]
    return cost
