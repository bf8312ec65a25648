"""What the trials add up to, and whether two runs differ by more than chance. Pure."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from orchestrator.calibration.records import Run, Trial, TrialKind, TrialOutcome

_Z_95 = 1.959964
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Rate:
    hits: int
    tried: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which holds for few cases and for rates near 0 or 1."""
        if not self.tried:
            return 0.0, 1.0
        square = _Z_95**2
        middle = self.hits + square / 2
        spread = _Z_95 * math.sqrt(self.hits * (self.tried - self.hits) / self.tried + square / 4)
        low, high = abs(middle - spread), middle + spread
        return round(low / (self.tried + square), 3), round(high / (self.tried + square), 3)


@dataclass(frozen=True)
class LensScore:
    stopped: int
    only: int
    """The defects that it caught and no other lens did. See `catchers`."""
    false_alarms: int
    cost_usd: float | None
    """In the review trials, with the skeptics of its findings."""


@dataclass(frozen=True)
class Difference:
    """One measure in two runs, on the cases that both have finished."""

    now: Rate
    then: Rate
    p_value: float

    @property
    def within_chance(self) -> bool:
        return self.p_value >= _SIGNIFICANT


Results = dict[str, bool]
"""By the commit of each case that was tried."""


def _results(kind: TrialKind, outcome: TrialOutcome) -> Callable[[Run], Results]:
    return lambda run: {
        commit: trial.verdict is not None and trial.verdict.outcome == outcome
        for commit, trial in run.finished(kind).items()
    }


def catchers(run: Run) -> dict[str, set[str]]:
    """By commit, the lenses that stopped its defect and did not object likewise at that place in the real fix."""
    sound, found = run.finished("sound"), {}
    for commit, trial in run.finished("defect").items():
        on_the_fix = sound[commit].verdict if commit in sound else None
        if trial.verdict and on_the_fix:
            found[commit] = {lens for lens, _ in set(trial.verdict.objections) - set(on_the_fix.objections)}
    return found


def stopped_blindly(run: Run) -> int:
    """How many defects were stopped only by objections that their real fixes drew too."""
    defects = run.finished("defect")
    return sum(defects[commit].went_well and not lenses for commit, lenses in catchers(run).items())


def _told_apart(run: Run) -> Results:
    """Objecting to everything scores nothing here, at any severity, and neither does objecting to nothing."""
    sound = run.finished("sound")
    return {commit: bool(lenses) and sound[commit].went_well for commit, lenses in catchers(run).items()}


MEASURES: dict[str, Callable[[Run], Results]] = {
    "solved": _results("author", "solved"),
    "passed_wrong": _results("author", "passed_wrong"),
    "stopped": _results("defect", "stopped"),
    "regressions_stopped": _results("regression", "stopped"),
    "false_alarms": _results("sound", "false_alarm"),
    "told_apart": _told_apart,
}


def rates(run: Run) -> dict[str, Rate]:
    return {name: _rate(measure(run).values()) for name, measure in MEASURES.items()}


def cost_of(trials: Iterable[Trial]) -> float | None:
    return _sum(trial.spent.cost_usd for trial in trials)


def cost_per_solved(run: Run) -> float | None:
    """Of all author trials, the failed ones too."""
    cost, solved = cost_of(run.finished("author").values()), rates(run)["solved"].hits
    return round(cost / solved, 8) if cost is not None and solved else None


def lens_scores(run: Run) -> dict[str, LensScore]:
    defects = [*run.finished("defect").values(), *run.finished("regression").values()]
    sound = run.finished("sound").values()
    real = [set(trial.verdict.lenses) for trial in run.finished("regression").values() if trial.verdict]
    stoppers = [trial.verdict.lenses for trial in defects if trial.verdict]
    caught_by = [*catchers(run).values(), *real]
    return {
        lens: LensScore(
            stopped=sum(lens in lenses for lenses in stoppers),
            only=caught_by.count({lens}),
            false_alarms=sum(lens in trial.verdict.lenses for trial in sound if trial.verdict),
            cost_usd=_sum(trial.spent.by_lens.get(lens, 0.0) for trial in (*defects, *sound)),
        )
        for lens in run.lenses
    }


def compare(now: Run, then: Run) -> dict[str, Difference]:
    """Empty if they share no finished trial."""
    differences = {}
    for name, measure in MEASURES.items():
        ours, theirs = measure(now), measure(then)
        if pairs := [(ours[commit], theirs[commit]) for commit in ours if commit in theirs]:
            chance = sign_test(pairs.count((True, False)), pairs.count((False, True)))
            differences[name] = Difference(_rate(a for a, _ in pairs), _rate(b for _, b in pairs), chance)
    return differences


def sign_test(wins: int, losses: int) -> float:
    """McNemar's exact test: how often a coin would split the cases on which two runs disagree at least so unevenly."""
    tosses = wins + losses
    tail = sum(math.comb(tosses, heads) for heads in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << tosses))


def _rate(results: Iterable[bool]) -> Rate:
    listed = list(results)
    return Rate(sum(listed), len(listed))


def _sum(costs: Iterable[float | None]) -> float | None:
    listed = list(costs)
    return None if None in listed else round(sum(filter(None, listed), 0.0), 8)
