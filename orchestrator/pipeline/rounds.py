"""The rounds of review, validate and fix. Any lens, skeptic or verifier without a valid answer fails the leaf."""

from dataclasses import replace

from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.findings import stale, taken_up, unanswered
from orchestrator.leaf.stages import LAST_FIX, Stage, fix_name, round_name
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.fix import fix
from orchestrator.pipeline.gates import until_green
from orchestrator.pipeline.judging import examine, take_up_owed, verify, with_proof, with_proof_findings
from orchestrator.pipeline.work import Work
from orchestrator.review.lenses import Scope

_LAST_FIX = "This is the last fix to a change that has been reviewed. Judge this fix alone."


async def review_and_fix(work: Work, draft: LeafDraft) -> LeafDraft:
    """The draft to land. Every edit in it has been reviewed, and its findings say what remains."""
    rounds = work.run.workflow.rounds
    draft = replace(draft, findings=taken_up([], work.start.carried))
    draft = await with_proof(work, draft, {"round": 1})
    draft = await verify(work, "carried", draft, draft.findings, work.base, {})
    draft = with_proof_findings(work, draft)
    reviewed = work.base
    disputed: set[str] = set()
    for number in range(1, rounds + 1):
        name, context = round_name(number), {"round": number}
        if draft.commit != reviewed:
            result = await examine(work, draft, Scope(name, work.base, draft.commit), context)
            draft = replace(draft, findings=result.findings)
        reviewed = draft.commit
        draft = await take_up_owed(work, name, draft, _owed(work, draft, due_by=number), context)
        if not draft.confirmed:
            draft = await take_up_owed(work, name, draft, _owed(work, draft, due_by=rounds + 1), context)
        if not (confirmed := draft.confirmed):
            return draft
        if not (to_fix := [finding for finding in confirmed if finding.id not in disputed]):
            break
        draft = await _mend(work, number, draft, to_fix)
        # A fixer who has seen a fault reproduced, and changes nothing, would only say so again.
        disputed = {finding.id for finding in confirmed if finding.reproduction and draft.commit == reviewed}
    context = {"round": rounds + 1}
    if draft.commit != reviewed:
        result = await examine(work, draft, Scope(LAST_FIX, reviewed, draft.commit, _LAST_FIX), context)
        draft = replace(draft, findings=result.findings)
    return await take_up_owed(work, LAST_FIX, draft, _owed(work, draft, due_by=rounds + 1), context)


def _owed(work: Work, draft: LeafDraft, *, due_by: int) -> list[Finding]:
    """Taking one up before its round would change the inputs of a fix that is paid for."""
    return [debt for debt in unanswered(work.record.review.owed, draft.findings) if 0 < debt.due_round <= due_by]


async def _mend(work: Work, number: int, draft: LeafDraft, to_fix: list[Finding]) -> LeafDraft:
    name, context, reviewed = fix_name(number), {"round": number}, draft.commit
    await work.enter(Stage.FIX, f"round {number}")
    draft = await fix(work, name, draft, context, findings=to_fix)
    draft = await until_green(work, f"{name}/gates", reviewed, draft)
    draft = await with_proof(work, draft, context)
    fixed_before = stale(draft.findings, draft.commit)
    draft = await verify(work, name, draft, to_fix, reviewed, context)
    draft = await verify(work, name, draft, fixed_before, work.base, context)
    return replace(with_proof_findings(work, draft), last_fix=name)
