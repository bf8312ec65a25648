"""A calibration's result as plain data. It is the JSON, and what the terminal view and the page are made from."""

from dataclasses import asdict
from typing import Any

from orchestrator.calibration import scores
from orchestrator.calibration.flow import Calibration
from orchestrator.calibration.mining import Mined
from orchestrator.calibration.records import Case, Run
from orchestrator.calibration.reviewers import compare_reviewers

Document = dict[str, Any]

# With fewer cases, a rate near one half has an interval of more than 25 points each way.
_FEW_CASES = 10
_SEEN = (
    "If this history is public, a model may have seen these fixes in training, and would do worse on new bugs. "
    "A commit's message may also say more than a bug report would."
)


def document(calibration: Calibration, other: Run | None) -> Document:
    run, rates = calibration.run, scores.rates(calibration.run)
    verdicts = [trial.verdict for trial in run.trials.values() if trial.verdict]
    reviewers = compare_reviewers(run)
    return {
        "run": run.id,
        "agents": run.agents,
        "complete": not calibration.mined.is_empty and not calibration.halt,
        "cases": list(map(_case, calibration.mined.cases)),
        "regressions": list(map(_regression, calibration.mined.regressions)),
        "cost_usd": scores.cost_of(run.trials.values()),
        "author": {
            "tried": rates["solved"].tried,
            "solved": rates["solved"].hits,
            "passed_wrong": rates["passed_wrong"].hits,
        },
        "review": {
            "defects": rates["stopped"].tried,
            "stopped": rates["stopped"].hits,
            "sound": rates["false_alarms"].tried,
            "false_alarms": rates["false_alarms"].hits,
        },
        "rates": {name: _rate(rate) for name, rate in rates.items()},
        "solved_but_held": sum(verdict.held for verdict in verdicts),
        "stopped_blindly": scores.stopped_blindly(run),
        "no_verdict": sum(verdict.outcome == "no_verdict" for verdict in verdicts),
        "cost_per_solved_usd": scores.cost_per_solved(run),
        "lenses": {lens: asdict(score) for lens, score in scores.lens_scores(run).items()},
        "reviewers": reviewers and asdict(reviewers),
        "reproduced_in_real_fixes": _reproduced(run),
        "failures": _failures(calibration),
        "comparison": other and _comparison(run, other),
        "warnings": warnings(calibration.mined),
    }


def warnings(mined: Mined) -> list[str]:
    count, said = len(mined.cases), []
    if count < mined.wanted:
        reasons = "; ".join(f"{times} because {why}" for why, times in mined.passed_over.most_common())
        others = (
            f"Passed over: {reasons}." if reasons else f"No {'other ' * bool(count)}commit changes source and tests."
        )
        said.append(
            f"Too few cases: the last {mined.commits} commits give {count} of the {mined.wanted} wanted. {others} "
            "If this clone is shallow, run `git fetch --unshallow`."
        )
    if 0 < count < _FEW_CASES:
        said.append(f"With fewer than {_FEW_CASES} cases, the rates say little: read their intervals.")
    return [*said, _SEEN] if not mined.is_empty else said


def _case(case: Case) -> Document:
    defect = "undone" if case.needed_hunk is None else "partial"
    return {
        "commit": case.commit,
        "tests": list(case.tests),
        "subject": case.subject,
        "base": case.base,
        "defect": defect,
    }


def _regression(case: Case) -> Document:
    return {"commit": case.commit, "subject": case.subject, "fixed_by": case.base, "tests": list(case.tests)}


def _reproduced(run: Run) -> list[Document]:
    found = [(trial, trial.verdict.reproduced) for trial in run.trials.values() if trial.verdict]
    return [
        {"commit": trial.case.commit, "finding": finding, "transcripts": trial.transcripts}
        for trial, findings in found
        for finding in findings
    ]


def _rate(rate: scores.Rate) -> Document:
    return {"count": rate.hits, "of": rate.tried, "interval": list(rate.interval)}


def _failures(calibration: Calibration) -> list[Document]:
    return [
        {
            "commit": trial.case.commit,
            "subject": trial.case.subject,
            "trial": trial.kind,
            "outcome": "solved_but_held" if trial.verdict.held else trial.verdict.outcome,
            "detail": trial.verdict.detail,
            "transcripts": trial.transcripts,
        }
        for trial in calibration.run.trials.values()
        if trial.verdict and not trial.combined and (trial.verdict.held or not trial.went_well)
    ]


def _comparison(run: Run, other: Run) -> Document:
    measures = {
        name: {"now": _rate(it.now), "then": _rate(it.then), "p_value": it.p_value, "within_chance": it.within_chance}
        for name, it in scores.compare(run, other).items()
    }
    cost = scores.cost_per_solved(other)
    return {"run": other.id, "agents": other.agents, "cost_per_solved_usd": cost, "measures": measures}
