"""One budget for all trials of a run, though each has a journal of its own."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from orchestrator.calibration.records import Run, Spent, Trial
from orchestrator.calibration.wording import LEAF
from orchestrator.core.errors import Paused
from orchestrator.core.settings import Limits, Project
from orchestrator.engine.budget import TOKENS, USD, Unit
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_of, total
from orchestrator.engine.timeline import lane_seconds
from orchestrator.runs.store import run_name
from orchestrator.views.status import money


def spent_in(folder: Path, limits: Limits) -> Spent:
    """What a trial's journal says. `limits` are those of the whole run."""
    with Journal(folder, write=False) as journal:
        calls, seconds = calls_of(journal, run_name(LEAF)), lane_seconds(journal.events(run_name(LEAF)))
    lenses = {call.lens for call in calls if call.lens}
    return Spent(
        calls=len(calls),
        cost_usd=total(calls).cost_usd,
        charged_usd=_charge([call.cost_usd for call in calls], USD, limits.budget_usd),
        tokens=round(_charge([call.tokens for call in calls], TOKENS, limits.budget_tokens)),
        seconds=seconds.get(LEAF, 0.0),
        dearest_usd=max((call.cost_usd or 0.0 for call in calls), default=0.0),
        by_lens={lens: total(call for call in calls if call.lens == lens).cost_usd for lens in lenses},
    )


def with_what_is_left(project: Project, run: Run, trial: str) -> Project:
    """The project, with the budget that the other trials leave to this one."""
    limits = project.settings.limits
    others = [other for name, other in run.trials.items() if name != trial]
    usd, tokens = limits.budget_usd, limits.budget_tokens
    if usd is not None:
        usd -= _charged(others)
        # A new journal knows no cost, so it would let any first call through.
        if usd <= 0 or usd + 1e-9 < max((other.spent.dearest_usd for other in others), default=0.0):
            raise out_of_budget(project, run)
    if tokens is not None:
        tokens -= sum(other.spent.tokens for other in others)
        if tokens <= 0:
            raise out_of_budget(project, run)
    limits = replace(limits, budget_usd=usd, budget_tokens=tokens)
    return replace(project, settings=replace(project.settings, limits=limits))


def out_of_budget(project: Project, run: Run) -> Paused:
    limits, trials = project.settings.limits, run.trials.values()
    caps = []
    if limits.budget_usd is not None:
        caps.append(f"{money(_charged(trials))} of {money(limits.budget_usd)}")
    if limits.budget_tokens is not None:
        caps.append(f"{sum(trial.spent.tokens for trial in trials):,} of {limits.budget_tokens:,} tokens")
    return Paused(
        f"the calibration has used {' and '.join(caps)}, and its budget has no room for the next call",
        "All work is kept. Raise --budget or the budget in [limits], and run the command again.",
    )


def _charge(amounts: Sequence[float | None], unit: Unit, cap: float | None) -> float:
    """A call that reported no usage is charged a guess, as within a trial. For free, it would never meet the budget."""
    known = [amount for amount in amounts if amount is not None]
    blind = unit.blind if cap is None else min(unit.blind, cap / 10)
    guess = statistics.mean(known) if known else blind
    return sum(known) + guess * (len(amounts) - len(known))


def _charged(trials: Iterable[Trial]) -> float:
    return sum(trial.spent.charged_usd for trial in trials)
