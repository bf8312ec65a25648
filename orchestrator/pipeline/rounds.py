"""The rounds of review, validate and fix. Any lens, skeptic or verifier without a valid answer fails the leaf."""

from dataclasses import dataclass, field, replace

from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.findings import stale, taken_up, unanswered
from orchestrator.leaf.stages import LAST_FIX, Stage, fix_name, round_name
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.fix import fix
from orchestrator.pipeline.gates import until_green
from orchestrator.pipeline.judging import examine, take_up_owed, verify, with_proof, with_proof_findings
from orchestrator.pipeline.work import Work
from orchestrator.proof.findings import is_decided_by_proof
from orchestrator.review.plans import Scope

_LAST_FIX = "This is the last fix to a change that has been reviewed. Judge this fix alone."


@dataclass
class _EarlyFixes:
    """The fixes of what a run of the tests has shown, which come before a review. A leaf has `rounds` of them."""

    left: int
    tried: set[str] = field(default_factory=set)
    """The findings that they have failed to close."""


async def review_and_fix(work: Work, draft: LeafDraft) -> LeafDraft:
    """The draft to land. Every edit in it has been reviewed, and its findings say what remains."""
    rounds = work.run.workflow.rounds
    draft = replace(draft, findings=taken_up([], work.start.carried))
    draft = await with_proof(work, draft, {"round": 1})
    draft = await verify(work, "carried", draft, draft.findings, work.base, {})
    draft = with_proof_findings(work, draft)
    reviewed = work.base
    disputed: set[str] = set()
    early = _EarlyFixes(rounds)
    for number in range(1, rounds + 1):
        name, context = round_name(number), {"round": number}
        if draft.commit != reviewed:
            since = reviewed if number > 1 else ""
            draft = await _review(work, number, draft, Scope(name, work.base, draft.commit, since=since), early)
        reviewed = draft.commit
        draft = await take_up_owed(work, name, draft, _owed(work, draft, due_by=number), context)
        if not draft.confirmed:
            draft = await take_up_owed(work, name, draft, _owed(work, draft, due_by=rounds + 1), context)
        if not (confirmed := draft.confirmed):
            return draft
        to_fix = [finding for finding in confirmed if finding.id not in disputed]
        if all(finding.id in early.tried for finding in to_fix):
            break
        draft = await _mend(work, fix_name(number), number, draft, to_fix)
        # A fixer who has seen a fault reproduced, and changes nothing, would only say so again.
        disputed = {finding.id for finding in confirmed if finding.reproduction and draft.commit == reviewed}
    context = {"round": rounds + 1}
    if draft.commit != reviewed:
        scope = Scope(LAST_FIX, reviewed, draft.commit, _LAST_FIX, since=reviewed)
        draft = await _review(work, rounds + 1, draft, scope, early)
    return await take_up_owed(work, LAST_FIX, draft, _owed(work, draft, due_by=rounds + 1), context)


async def _review(work: Work, number: int, draft: LeafDraft, scope: Scope, early: _EarlyFixes) -> LeafDraft:
    """What runs have shown is mended first, since a review of that commit would have to be done again."""
    name, context = f"{round_name(number)}/runs", {"round": number}
    if early.left and _shown_by_runs(draft):
        work.enter(Stage.PROVE)
        if await work.inquiry(context).comes_first(name, scope.name, draft.commit):
            draft = await _mend_early(work, name, number, draft, early)
    result = await examine(work, draft, replace(scope, new=draft.commit), context)
    return replace(draft, findings=result.findings)


async def _mend_early(work: Work, name: str, number: int, draft: LeafDraft, early: _EarlyFixes) -> LeafDraft:
    while early.left and (shown := _shown_by_runs(draft)):
        early.left -= 1
        draft = await _mend(work, f"{name}/fix-{work.run.workflow.rounds - early.left}", number, draft, shown)
        early.tried = {finding.id for finding in _shown_by_runs(draft) if finding.proof}
    return draft


def _shown_by_runs(draft: LeafDraft) -> list[Finding]:
    return [finding for finding in draft.confirmed if is_decided_by_proof(finding)]


def _owed(work: Work, draft: LeafDraft, *, due_by: int) -> list[Finding]:
    """Taking one up before its round would change the inputs of a fix that is paid for."""
    return [debt for debt in unanswered(work.record.review.owed, draft.findings) if 0 < debt.due_round <= due_by]


async def _mend(work: Work, name: str, number: int, draft: LeafDraft, to_fix: list[Finding]) -> LeafDraft:
    context, before = {"round": number}, draft.commit
    work.enter(Stage.FIX, f"round {number}")
    draft = await fix(work, name, draft, context, findings=to_fix)
    draft = await until_green(work, f"{name}/gates", before, draft)
    draft = await with_proof(work, draft, context)
    fixed_before = stale(draft.findings, draft.commit)
    draft = await verify(work, name, draft, to_fix, before, context)
    draft = await verify(work, name, draft, fixed_before, work.base, context)
    return replace(with_proof_findings(work, draft), last_fix=name)
