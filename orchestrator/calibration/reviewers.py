"""A call for each lens against one combined reviewer, on the changes that both have read. Pure."""

from dataclasses import dataclass

from orchestrator.calibration.records import REVIEW_KINDS, Run, Trial
from orchestrator.calibration.scores import cost_of, sign_test


@dataclass(frozen=True)
class ReviewerScore:
    defects_stopped: int
    regressions_stopped: int
    false_alarms: int
    calls: int
    cost_usd: float | None


@dataclass(frozen=True)
class Reviewers:
    defects: int
    regressions: int
    sound: int
    lenses: ReviewerScore
    combined: ReviewerScore
    p_value: float
    """Of the difference in what they stopped."""
    missed_at_lines: list[int]
    """The size of each change that the lenses stopped and the combined reviewer did not, the smallest first."""
    most_lines: int
    """The size of the largest change with a fault."""


def compare_reviewers(run: Run) -> Reviewers | None:
    pairs = [
        (run.finished(kind)[commit], combined)
        for kind in REVIEW_KINDS
        for commit, combined in run.finished(kind, combined=True).items()
        if commit in run.finished(kind)
    ]
    if not pairs:
        return None
    kinds = [trial.kind for trial, _ in pairs]
    faulty = [(lenses, combined) for lenses, combined in pairs if lenses.kind != "sound"]
    missed = [_lines(lenses, combined) for lenses, combined in faulty if lenses.went_well and not combined.went_well]
    gained = sum(combined.went_well and not lenses.went_well for lenses, combined in faulty)
    return Reviewers(
        defects=kinds.count("defect"),
        regressions=kinds.count("regression"),
        sound=kinds.count("sound"),
        lenses=_score([lenses for lenses, _ in pairs]),
        combined=_score([combined for _, combined in pairs]),
        p_value=sign_test(len(missed), gained),
        missed_at_lines=sorted(missed),
        most_lines=max((_lines(*pair) for pair in faulty), default=0),
    )


def _lines(*trials: Trial) -> int:
    return max(trial.verdict.lines for trial in trials if trial.verdict)


def _score(trials: list[Trial]) -> ReviewerScore:
    outcomes = [(trial.kind, trial.verdict.outcome) for trial in trials if trial.verdict]
    return ReviewerScore(
        defects_stopped=outcomes.count(("defect", "stopped")),
        regressions_stopped=outcomes.count(("regression", "stopped")),
        false_alarms=outcomes.count(("sound", "false_alarm")),
        calls=sum(trial.spent.calls for trial in trials),
        cost_usd=cost_of(trials),
    )
