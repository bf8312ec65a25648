"""What runs show of a repair is mended before a lens reads it: a failed `[after_edit]`, a red gate, a lost test."""

from dataclasses import replace
from typing import Any

from orchestrator.changes.stopping import Stuck
from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.findings import taken_up, unanswered
from orchestrator.leaf.stages import LANDING
from orchestrator.pipeline.after_edit import Tidied, after_edit
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.fix import fix
from orchestrator.pipeline.judging import with_proof
from orchestrator.pipeline.work import Work
from orchestrator.proof.findings import raised_by
from orchestrator.review.plans import Scope
from orchestrator.runs.gating import check, is_green_start


async def until_tidy(work: Work, name: str, draft: LeafDraft, tidied: Tidied, context: dict[str, Any]) -> LeafDraft:
    """The draft at the tidied commit. A command of `[after_edit]` that fails is a red gate."""
    fixes = 0
    while tidied.failure:
        if fixes == work.run.workflow.gate_fixes:
            raise Stuck(f"after {fixes} fixes, {tidied.failure}", redo=name)
        fixes += 1
        draft = replace(draft, commit=tidied.commit)
        draft = await fix(work, f"{name}/fix-{fixes}", draft, context, failure=tidied.failure)
        tidied = await after_edit(work, name, work.base, draft.commit)
    return replace(draft, commit=tidied.commit)


async def ready_for_review(work: Work, scope: Scope, draft: LeafDraft, context: dict[str, Any]) -> LeafDraft:
    """The draft, or a mended one, for the review of this scope. No agent brings back a test that a person took out."""
    name, inquiry, need = f"{scope.name}/runs", work.inquiry(context), work.record.queue.repair
    assert need
    for readers, steps in (("lenses", scope.lens_steps), ("one-reviewer", scope.combined_step)):
        if not await inquiry.comes_first(f"{name}/before-{readers}", steps, draft.commit):
            return draft
    # A red base is no fault of the repair's, and the merge loop finds whose it is.
    if not await is_green_start(work.run, work.leaf, work.base):
        return draft
    draft = await with_proof(work, await _until_green(work, name, draft, context), context)
    for number in range(1, work.run.workflow.rounds + 1):
        if need.kind == "amended" or not (shown := _shown_by_runs(work, draft)):
            break
        step, before = f"{name}/lost-{number}", draft.commit
        draft = await _tidied(work, step, before, await fix(work, step, draft, context, findings=shown), context)
        if draft.commit == before:
            break
        draft = await with_proof(work, await _until_green(work, f"{step}/gates", draft, context), context)
    return draft


async def _until_green(work: Work, name: str, draft: LeafDraft, context: dict[str, Any]) -> LeafDraft:
    """It gets a fix for each repair that the leaf has left. Unless the target moves, this very tree will land."""
    queue, change, fixes = work.record.queue, work.record.change, 0
    assert queue.repair
    assert change
    while failure := await check(work.run, work.place(f"{name}/run-{fixes}"), work.base, draft.commit, landing=False):
        work.tell("gates", failure.partition("\n")[0])
        if (used := queue.repairs_used + queue.repair.counts + fixes) >= work.run.workflow.repairs:
            raise Stuck(f"after {used} repairs, merged with {work.run.target.name}: {failure}", redo=LANDING)
        fixes += 1
        step = f"{name}/fix-{fixes}"
        fixed = await fix(work, step, draft, context, failure=failure, merged=work.base != change.base)
        draft = await _tidied(work, step, draft.commit, fixed, context)
    return draft


async def _tidied(work: Work, name: str, before: str, fixed: LeafDraft, context: dict[str, Any]) -> LeafDraft:
    return await until_tidy(work, name, fixed, await after_edit(work, name, before, fixed.commit), context)


def _shown_by_runs(work: Work, draft: LeafDraft) -> list[Finding]:
    """They are recorded only if the last proof still shows them."""
    if not draft.proof:
        return []
    known = [*draft.confirmed, *unanswered(work.record.review.owed, draft.findings)]
    raised = raised_by(draft.proof, known, work.run.settings, is_repair=True)
    return taken_up(draft.findings, raised)[len(draft.findings) :]
