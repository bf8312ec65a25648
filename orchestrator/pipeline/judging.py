"""Puts a leaf's draft to `proof/` and `review/`, and records what they find."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orchestrator.changes.shelving import shelve
from orchestrator.core.stored.findings import Finding
from orchestrator.leaf import events
from orchestrator.leaf.findings import taken_up
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.work import Work
from orchestrator.proof import findings as proof_findings
from orchestrator.proof import flakes
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.proving import has_a_question, prove
from orchestrator.review.diff_parts import diff_parts
from orchestrator.review.plans import Scope
from orchestrator.review.reviewing import ReviewResult, review
from orchestrator.review.verifying import check_fix
from orchestrator.review.watcher import Watcher, decide_each
from orchestrator.views.evidence import headline
from orchestrator.views.lines import lens_result


async def with_proof(work: Work, draft: LeafDraft, context: dict[str, Any]) -> LeafDraft:
    if draft.proof and draft.proof.commit == draft.commit:
        return draft
    if not (draft.proof or await has_a_question(work.inquiry(context), draft.commit)):
        return draft
    was_fixing = work.stage == Stage.FIX
    work.enter(Stage.PROVE)
    was_unproven = proof_findings.says_unproven([*work.record.review.owed, *draft.findings])
    start = work.start
    claim = ProofClaim(start.is_bug, draft.changes_behaviour, start.reproductions, was_unproven, work.repairing)
    proof = await prove(work.inquiry(context), draft.commit, claim, draft.proof)
    work.apply(events.Proved(proof))
    work.tell("proof", headline(proof))
    if was_fixing:
        work.enter(Stage.FIX, "checked")
    return replace(draft, proof=proof)


def with_proof_findings(work: Work, draft: LeafDraft) -> LeafDraft:
    if not draft.proof:
        return draft
    findings, recorder = draft.findings, _Recorder(work)
    for raised in proof_findings.raised_by(draft.proof, draft.confirmed, work.run.settings, is_repair=work.repairing):
        findings = taken_up(findings, [raised])
        recorder.decided(findings[-1])
        recorder.noted(findings)
    return replace(draft, findings=findings)


async def examine(work: Work, draft: LeafDraft, scope: Scope, context: dict[str, Any]) -> ReviewResult:
    """The `review` and `validate` stages."""
    work.enter(Stage.REVIEW, scope.name.replace("-", " "))
    if work.repairing:
        scope = replace(scope, since=scope.old)
    result = await review(work.inquiry(context, draft.proof), scope, draft.findings, _Recorder(work))
    work.was_reviewed = True
    if result.confirmed and not work.repairing:
        await work.keep_on_branch(scope.new)
        await shelve(work.run, work.record, work.base, work.record.tip or scope.new)
    return result


async def verify(
    work: Work, name: str, draft: LeafDraft, due: Sequence[Finding], since: str, context: dict[str, Any]
) -> LeafDraft:
    """Each finding that is due is confirmed, unless the edits since that commit are shown to have fixed it."""
    if not due:
        return draft
    inquiry = work.inquiry(context, draft.proof)
    edits = await diff_parts(inquiry, since, draft.commit)
    # Findings about flaky tests share their runs.
    one_at_a_time = asyncio.Lock()

    async def decide(finding: Finding) -> Finding:
        if draft.proof and proof_findings.is_decided_by_proof(finding):
            check = proof_findings.is_gone(finding, draft.proof)
        elif finding.lenses[0] == flakes.LENS:
            async with one_at_a_time:
                check = await flakes.is_steady(inquiry, finding, draft.commit)
        else:
            check = await check_fix(inquiry, name, finding, edits, draft.commit)
        return finding.after(check, draft.commit)

    return replace(draft, findings=await decide_each(draft.findings, due, decide, _Recorder(work)))


async def take_up_owed(
    work: Work, name: str, draft: LeafDraft, owed: Sequence[Finding], context: dict[str, Any]
) -> LeafDraft:
    """Reviewers do not repeat themselves, so what an earlier attempt confirmed stands until `verify` finds it gone."""
    findings = taken_up(draft.findings, owed)
    due = findings[len(draft.findings) :]
    return await verify(work, f"{name}/owed", replace(draft, findings=findings), due, work.base, context)


class _Recorder(Watcher):
    def __init__(self, work: Work) -> None:
        self._work = work

    def lens_answered(self, lens: str, findings: int) -> None:
        self._work.tell("lens", lens_result(lens, findings))

    def skeptics_begin(self, review: str) -> None:
        self._work.enter(Stage.VALIDATE, review.replace("-", " "))

    def vote_discounted(self, finding: Finding) -> None:
        self._work.tell("proof", f"a skeptic's reproduction passes, so its vote confirms nothing: {finding.title}")

    def confirmed(self, finding: Finding) -> None:
        """The finding is owed even if a person has just taken the leaf from this lane."""
        self._work.run.store.apply(self._work.leaf, events.FindingsOwed((finding,)))

    def decided(self, finding: Finding) -> None:
        fate = "still open" if finding.fate == "confirmed" and finding.proof else finding.fate
        self._work.tell("finding", f"{fate}: {finding.title} ({finding.severity})")

    def noted(self, findings: Sequence[Finding]) -> None:
        """A repair's findings count only if the repair stands, but a confirmed one is owed in any case."""
        event = events.FindingsOwed if self._work.repairing else events.FindingsNoted
        self._work.apply(event(tuple(findings)))
