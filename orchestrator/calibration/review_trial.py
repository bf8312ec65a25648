"""The review trials: one round of the pipeline's lenses and skeptics, on a defective change or on the real fix.

Neither change has tests, and the `prove` stage does not run, so the two look alike but for their code.
"""

import asyncio
from difflib import SequenceMatcher
from functools import partial

from orchestrator.calibration.records import Case, TrialOutcome, TrialResult
from orchestrator.calibration.scratch import Scratch
from orchestrator.calibration.trees import Trees
from orchestrator.calibration.wording import LEAF, tidy_up, without_tests
from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Issue
from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.start import Start
from orchestrator.engine.budget import LeafOverBudget
from orchestrator.engine.journal import Place
from orchestrator.git.repository import Git
from orchestrator.leaf.stages import Stage, round_name
from orchestrator.review.lenses import Scope
from orchestrator.review.reviewing import review
from orchestrator.runs.context import RunContext
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.prompts import issue_values

# A reviewer may point at the condition above a faulty line, or at the return below it.
_NEAR_LINES = 5


async def try_review(scratch: Scratch, case: Case, trees: Trees, report: Issue, *, defective: bool) -> TrialResult:
    before, sound, defect = await asyncio.to_thread(trees.for_review, case)
    is_tidy_up = case.needed_hunk is None
    issue = without_tests(tidy_up(trees.source) if is_tidy_up else report)
    start = sound if defective and is_tidy_up else before
    async with scratch.open(start, issue) as run:
        base = await asyncio.to_thread(run.target.head)
        change = await asyncio.to_thread(scratch.commit, run.git, defect if defective else sound, base)
        inquiry = await _inquiry(run, base, issue)
        try:
            confirmed = (await review(inquiry, Scope(round_name(1), base, change))).confirmed
        except (StepFailed, LeafOverBudget) as error:
            return TrialResult("no_verdict", error.message)
        # No agent is called from here on, so the answer may come into the repository.
        other = await asyncio.to_thread(scratch.commit, run.git, sound if defective else defect)
        if defective:
            return await _judge_defect(inquiry, confirmed, change, other)
        return await asyncio.to_thread(_judge_fix, run.git, confirmed, change, other)


async def _judge_defect(inquiry: Inquiry, confirmed: list[Finding], defective: str, sound: str) -> TrialResult:
    if hits := [finding for finding in confirmed if await _finds_the_defect(inquiry, finding, defective, sound)]:
        return TrialResult("stopped", _titles(hits), _lenses(hits), objections=_objections(hits))
    if confirmed:
        return TrialResult("missed", f"confirmed only elsewhere: {_titles(confirmed)}")
    return TrialResult("missed", "nothing was confirmed")


def _judge_fix(git: Git, confirmed: list[Finding], sound: str, defective: str) -> TrialResult:
    alarms = [finding for finding in confirmed if finding.severity == "blocking"]
    at_the_place = [finding for finding in confirmed if _is_where_they_differ(git, finding, sound, defective)]
    outcome: TrialOutcome = "false_alarm" if alarms else "accepted"
    return TrialResult(outcome, _titles(alarms), _lenses(alarms), objections=_objections(at_the_place))


def _is_where_they_differ(git: Git, finding: Finding, reviewed: str, other: str) -> bool:
    path = finding.file.removeprefix("./")
    if path not in git.changed(reviewed, other):
        return False
    seen, unseen = git.read(reviewed, path), git.read(other, path)
    if seen is None or unseen is None:
        return True
    edits = SequenceMatcher(None, seen.splitlines(), unseen.splitlines()).get_opcodes()
    places = [
        range(start + 1 - _NEAR_LINES, end + 1 + _NEAR_LINES) for tag, start, end, _, _ in edits if tag != "equal"
    ]
    return any(finding.line in place for place in places)


async def _finds_the_defect(inquiry: Inquiry, finding: Finding, defective: str, sound: str) -> bool:
    if await asyncio.to_thread(_is_where_they_differ, inquiry.git, finding, defective, sound):
        return True
    if not finding.reproduction:
        return False
    trial = await inquiry.reproduce_again("on-the-real-fix", sound, finding.reproduction)
    return trial.outcome == "passed"


async def _inquiry(run: RunContext, base: str, issue: Issue) -> Inquiry:
    """What the first round of a leaf would be told."""
    start = Start(base, base, issue.title, issue.body, "small", is_bug=issue.is_bug)
    values = await asyncio.to_thread(issue_values, run.git, LEAF, start)
    place = partial(Place, run.name, LEAF, Stage.REVIEW)
    return Inquiry(run.steps, run.workflow, base, place, values, {"round": 1})


def _lenses(findings: list[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lens for finding in findings for lens in finding.lenses))


def _objections(findings: list[Finding]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({(lens, finding.severity) for finding in findings for lens in finding.lenses}))


def _titles(findings: list[Finding]) -> str:
    return "; ".join(f"{finding.title} ({finding.file}:{finding.line or '?'})" for finding in findings)
