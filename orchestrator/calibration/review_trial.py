"""The review trials: one round of review on a planted defect, on the real fix, or on a commit that brought a bug.

The gates run first, as for a leaf. A planted defect and its fix both come without tests, so neither is told by them.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from orchestrator.calibration.records import Case, TrialOutcome, TrialResult
from orchestrator.calibration.regressions import Line
from orchestrator.calibration.scratch import Scratch
from orchestrator.calibration.trees import Trees
from orchestrator.calibration.wording import LEAF, vague_report
from orchestrator.core.issues import Issue
from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Place
from orchestrator.git import hunks
from orchestrator.git.repository import Git
from orchestrator.leaf.stages import Stage, round_name
from orchestrator.review.plans import Scope
from orchestrator.review.reviewing import review
from orchestrator.runs.context import RunContext
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.prompts import issue_values

# A reviewer may point at the condition above a faulty line, or at the return below it.
_NEAR_LINES = 5
# Otherwise the want of a test would be a true finding on every change, the real fixes too.
_UNPROVEN = "The change is unproven: no test fails without it."


@dataclass(frozen=True)
class _Shown:
    """A change as review gets it."""

    before: str
    after: str
    issue: Issue
    message: str = "Work"
    proof: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Reviewed:
    """No agent is called after this, so the answer may come into the repository."""

    inquiry: Inquiry
    change: str
    confirmed: list[Finding]
    edits: list[hunks.FileEdit]

    @property
    def lines(self) -> int:
        return sum(len(hunk.added) + len(hunk.removed) for edit in self.edits for hunk in edit.hunks)

    async def is_gone_in(self, finding: Finding, commit: str) -> bool:
        """Whether a run has shown the fault in the change, and passes on that commit."""
        if not finding.reproduction:
            return False
        trial = await self.inquiry.reproduce_again("on-the-real-fix", commit, finding.reproduction)
        return trial.outcome == "passed"

    def result_of(self, hits: list[Finding]) -> TrialResult:
        if hits:
            return TrialResult("stopped", _titles(hits), _lenses(hits), objections=_objections(hits), lines=self.lines)
        if self.confirmed:
            return TrialResult("missed", f"not shown to be this fault: {_titles(self.confirmed)}", lines=self.lines)
        return TrialResult("missed", "nothing was confirmed", lines=self.lines)


async def try_defect(scratch: Scratch, case: Case, trees: Trees, report: Issue, *, combined: bool) -> TrialResult:
    before, defect = await asyncio.to_thread(trees.defective_change, case)
    shown = _Shown(before, defect, _issue(case, trees, report), proof=(_UNPROVEN,))
    async with _reviewed(scratch, shown, combined=combined) as seen:
        git = seen.inquiry.git
        sound = await asyncio.to_thread(lambda: scratch.commit(git, trees.sound_change(case)[1]))
        hits = []
        for finding in seen.confirmed:
            is_there = await asyncio.to_thread(_is_where_they_differ, git, finding, seen.change, sound)
            if is_there or await seen.is_gone_in(finding, sound):
                hits.append(finding)
        return seen.result_of(hits)


async def try_sound(scratch: Scratch, case: Case, trees: Trees, report: Issue, *, combined: bool) -> TrialResult:
    before, sound = await asyncio.to_thread(trees.sound_change, case)
    shown = _Shown(before, sound, _issue(case, trees, report), proof=(_UNPROVEN,))
    async with _reviewed(scratch, shown, combined=combined) as seen:
        git = seen.inquiry.git
        defect = await asyncio.to_thread(lambda: scratch.commit(git, trees.defective_change(case)[1]))
        faults = [finding for finding in seen.confirmed if await seen.is_gone_in(finding, seen.inquiry.base)]
        others = [finding for finding in seen.confirmed if finding not in faults]
        alarms = [finding for finding in others if finding.severity == "blocking"]
        at_the_place = [finding for finding in others if _is_where_they_differ(git, finding, seen.change, defect)]
    outcome: TrialOutcome = "false_alarm" if alarms else "accepted"
    return TrialResult(
        outcome,
        _titles(alarms),
        _lenses(alarms),
        objections=_objections(at_the_place),
        lines=seen.lines,
        reproduced=tuple(map(_title, faults)),
    )


async def try_regression(
    scratch: Scratch, case: Case, trees: tuple[str, str, str], issue: Issue, *, combined: bool
) -> TrialResult:
    """The trees are those before the commit, of the commit, and of its later fix."""
    before, after, fixed = trees
    shown = _Shown(before, after, issue, f"{issue.title}\n\n{issue.body}".strip())
    async with _reviewed(scratch, shown, combined=combined) as seen:
        mended = await asyncio.to_thread(scratch.commit, seen.inquiry.git, fixed)
        patterns, hits = seen.inquiry.settings.proof.tests, []
        places = telling_lines(case.faulty_lines, seen.edits, patterns)
        for finding in seen.confirmed:
            is_there = _is_near(finding.file.removeprefix("./"), finding.line, places)
            if is_there or (
                await seen.is_gone_in(finding, seen.inquiry.base) and await seen.is_gone_in(finding, mended)
            ):
                hits.append(finding)
        return seen.result_of(hits)


def _issue(case: Case, trees: Trees, report: Issue) -> Issue:
    return vague_report(trees.source) if case.needed_hunk is None else report


@asynccontextmanager
async def _reviewed(scratch: Scratch, shown: _Shown, *, combined: bool) -> AsyncIterator[_Reviewed]:
    async with scratch.open(shown.before, shown.issue) as run:
        base = await asyncio.to_thread(run.target.head)
        change = await asyncio.to_thread(scratch.commit, run.git, shown.after, base, message=shown.message)
        inquiry = await _inquiry(run, base, shown)
        # Reviewers are told of those that pass.
        await run.steps.gates(inquiry.place("gates"), change, landing=False, base=base)
        result = await review(inquiry, Scope(round_name(1), base, change, one_call=combined))
        edits = await asyncio.to_thread(hunks.between, run.git, base, change)
        yield _Reviewed(inquiry, change, result.confirmed, edits)


async def _inquiry(run: RunContext, base: str, shown: _Shown) -> Inquiry:
    """What the first round of a leaf would be told."""
    issue = shown.issue
    start = Start(base, base, issue.title, issue.body, "small", is_bug=issue.is_bug)
    values = await asyncio.to_thread(issue_values, run.git, LEAF, start)
    place = partial(Place, run.name, LEAF, Stage.REVIEW)
    return Inquiry(run.steps, run.workflow, base, place, values | {"proof": shown.proof}, {"round": 1})


def telling_lines(faulty: Sequence[Line], edits: Sequence[hunks.FileEdit], patterns: Sequence[str]) -> Sequence[Line]:
    """No line tells if most of the changed source is near the faulty ones: any finding would point there."""
    source = set(of_kind("source", [edit.path for edit in edits], patterns))
    near = [
        _is_near(edit.path, hunk.new_start + offset, faulty)
        for edit in edits
        if edit.path in source
        for hunk in edit.hunks
        for offset in range(len(hunk.added) or 1)
    ]
    return faulty if 2 * sum(near) <= len(near) else ()


def _is_near(path: str, number: int | None, lines: Iterable[Line]) -> bool:
    return any(file == path and number and abs(number - line) <= _NEAR_LINES for file, line in lines)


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


def _lenses(findings: list[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lens for finding in findings for lens in finding.lenses))


def _objections(findings: list[Finding]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({(lens, finding.severity) for finding in findings for lens in finding.lenses}))


def _titles(findings: list[Finding]) -> str:
    return "; ".join(map(_title, findings))


def _title(finding: Finding) -> str:
    return f"{finding.title} ({finding.file}:{finding.line or '?'})"
