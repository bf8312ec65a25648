"""The rounds of review, validate and fix. Any lens, skeptic or verifier without a valid answer fails the leaf."""

import asyncio
from collections.abc import Collection
from typing import Any

from orchestrator.changes import branch_notes
from orchestrator.core.findings import Finding, with_fate
from orchestrator.leaf.findings import stale, taken_up, unanswered
from orchestrator.leaf.stages import LAST_FIX, Stage, fix_name, round_name
from orchestrator.pipeline.fix import fix_findings, verify
from orchestrator.pipeline.gates import until_green
from orchestrator.pipeline.prove import prove
from orchestrator.pipeline.prove_findings import raise_findings
from orchestrator.pipeline.review import refuse_a_flood, review, review_parts
from orchestrator.pipeline.validate import validate
from orchestrator.pipeline.work import Work
from orchestrator.review.merging import merged

WHOLE_CHANGE = "This is the whole change for the issue."
_LAST_FIX = "This is the last fix to a change that has been reviewed. Judge this fix alone."


async def review_and_fix(work: Work, commit: str) -> str:
    """The commit to land. Every edit in it has been reviewed, and `work.findings` says what remains."""
    rounds = work.run.workflow.rounds
    work.findings = taken_up([], work.start.carried)
    await prove(work, commit, {"round": 1})
    await verify(work, "carried", work.findings, work.base, commit, {})
    raise_findings(work)
    reviewed = work.base
    disputed: set[str] = set()
    for number in range(1, rounds + 1):
        name, context = round_name(number), {"round": number}
        if commit != reviewed:
            await examine(work, name, work.base, commit, context, WHOLE_CHANGE)
        reviewed = commit
        await take_up_owed(work, name, _owed(work, due_by=number), commit, context)
        if not with_fate(work.findings, "confirmed"):
            await take_up_owed(work, name, _owed(work, due_by=rounds + 1), commit, context)
        if not (confirmed := with_fate(work.findings, "confirmed")):
            return commit
        if not (to_fix := [finding for finding in confirmed if finding.id not in disputed]):
            break
        commit = await _mend(work, number, to_fix, commit)
        # A fixer who has seen a fault reproduced, and changes nothing, would only say so again.
        disputed = {finding.id for finding in confirmed if finding.reproduction} if commit == reviewed else set()
    context = {"round": rounds + 1}
    if commit != reviewed:
        await examine(work, LAST_FIX, reviewed, commit, context, _LAST_FIX)
    await take_up_owed(work, LAST_FIX, _owed(work, due_by=rounds + 1), commit, context)
    return commit


async def examine(
    work: Work, name: str, old: str, new: str, context: dict[str, Any], subject: str, only: Collection[str] = ()
) -> list[Finding]:
    """Review a diff, or `only` these files of it, and put what is raised to the skeptics. Returns what they confirm."""
    await work.enter(Stage.REVIEW, name.replace("-", " "))
    parts = await review_parts(work, name, old, new, only)
    work.findings = merged(work.findings, await review(work, name, old, new, parts, context, subject))
    judged: list[Finding] = []
    if raised := with_fate(work.findings, "raised"):
        refuse_a_flood(work, name, raised, new)
        await work.enter(Stage.VALIDATE, name.replace("-", " "))
        judged = await validate(work, name, raised, parts, new, context)
    work.record_findings()
    confirmed = with_fate(judged, "confirmed")
    if confirmed and not work.repairing:
        await work.keep_on_branch(new)
        await asyncio.to_thread(branch_notes.publish_findings, work.run, work.record, work.base)
    return confirmed


async def take_up_owed(work: Work, name: str, owed: list[Finding], commit: str, context: dict[str, Any]) -> None:
    """Reviewers do not repeat themselves, so what an earlier attempt confirmed stands until `verify` finds it gone."""
    known = len(work.findings)
    work.findings = taken_up(work.findings, owed)
    await verify(work, f"{name}/owed", work.findings[known:], work.base, commit, context)


def _owed(work: Work, *, due_by: int) -> list[Finding]:
    """Taking one up before its round would change the inputs of a fix that is paid for."""
    return [debt for debt in unanswered(work.record.owed, work.findings) if 0 < debt.due_round <= due_by]


async def _mend(work: Work, number: int, confirmed: list[Finding], reviewed: str) -> str:
    name, context = fix_name(number), {"round": number}
    await work.enter(Stage.FIX, f"round {number}")
    work.last_fix = name
    answer = await fix_findings(work, name, reviewed, context, confirmed)
    commit = await until_green(work, f"{name}/gates", reviewed, answer.commit)
    await prove(work, commit, context)
    fixed_before = stale(work.findings, commit)
    await verify(work, name, confirmed, reviewed, commit, context)
    await verify(work, name, fixed_before, work.base, commit, context)
    raise_findings(work)
    return commit
