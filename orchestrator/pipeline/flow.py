"""The leaf pipeline: pin, implement, gates, review and fix, hand off. Running it again from the top resumes it."""

import asyncio

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.changes.issues import require_wanted, text_digest
from orchestrator.changes.listening import reading_of, told_to_author
from orchestrator.changes.proposals import back_to_draft
from orchestrator.changes.shelving import shelve
from orchestrator.changes.stopping import Held
from orchestrator.changes.vouching import is_vouched_by_label
from orchestrator.core.issues import Issue
from orchestrator.engine.journal import Step
from orchestrator.leaf import events, holds
from orchestrator.leaf.record import Change
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.gates import FIRST_GATES, until_green
from orchestrator.pipeline.hand_off import hand_off
from orchestrator.pipeline.implement import implement
from orchestrator.pipeline.pin import pin
from orchestrator.pipeline.repair import repair
from orchestrator.pipeline.rounds import review_and_fix
from orchestrator.pipeline.scout import scout, unscouted
from orchestrator.pipeline.taking_over import lender_of, take_over
from orchestrator.pipeline.work import Work
from orchestrator.runs.context import RunContext


async def take_up(work: Work, *, merging: bool) -> None:
    """Do what this leaf needs a lane for. `merging` says whether this process will also land it."""
    run, record = work.run, work.record
    brief = await require_wanted(run, record.id)
    if not record.change:
        await refuse_untrusted(run, brief.issue, record.steering.approved)
    lender = lender_of(work)
    if unscouted(run, record):
        work.enter(Stage.SCOUT)
        if lender and lender.scouting.footprint:
            work.apply(events.Scouted(lender.scouting.footprint, lender.scouting.size, lender.size))
        else:
            work.apply(await scout(run, brief))
        return
    await _refuse_deleted_branch(work)
    await work.begin(await pin(work, brief))
    if lender and not record.change:
        await take_over(work, lender)
    if work.record.change:
        change, draft = await _go_on(work, work.record.change)
    else:
        change, draft = await _develop(work)
    await hand_off(work, change, draft, merging=merging)


async def _develop(work: Work) -> tuple[Change, LeafDraft]:
    start = work.start
    work.reach(start.base, start.commit)
    work.enter(Stage.IMPLEMENT)
    trace, commit = start.trace, start.commit
    if not start.implemented:
        trace, commit = await implement(work)
    draft = LeafDraft(commit, bool(trace.get("changes_behaviour")))
    draft = await until_green(work, FIRST_GATES, start.commit, draft)
    change = Change(start.base, draft.commit, text_digest(Issue(work.leaf, start.title, start.body)), trace)
    await _keep_on_forge(work, change)
    draft = await review_and_fix(work, draft)
    heard = told_to_author(start, work.record.steering.note)
    return replace(change, commit=draft.commit, checked=draft.commit, heard=heard), draft


async def _go_on(work: Work, change: Change) -> tuple[Change, LeafDraft]:
    """With a change that is through review, and may need a repair."""
    record = work.record
    work.reach(change.base)
    draft = LeafDraft(
        change.commit, bool(change.trace.get("changes_behaviour")), record.review.findings, record.review.proof
    )
    need = record.queue.repair
    if need and need.kind == "commented":
        # A released version's change does not say which comments its author had.
        change = replace(change, heard=(*change.heard, *told_to_author(work.start, "")))
        need = reading_of(change.base, need.words, change.heard)
    if need:
        return await repair(work, change, draft, need)
    return change, draft


async def refuse_untrusted(run: RunContext, issue: Issue, approved: tuple[str, ...]) -> None:
    hold = holds.untrusted(text_digest(issue))
    if not issue.trusted and hold.key not in approved and not await is_vouched_by_label(run, issue):
        raise Held([hold])


async def _refuse_deleted_branch(work: Work) -> None:
    run, record = work.run, work.record
    if record.tip:
        now = await asyncio.to_thread(branches.head, run.git, record)
        if await asyncio.to_thread(branches.is_deleted, run.target, record, now):
            raise Held([holds.deleted(record.branch)])


async def _keep_on_forge(work: Work, change: Change) -> None:
    """Before review nothing goes on a branch there."""
    run, record = work.run, replace(work.record, change=change)

    async def keep(_: Step) -> str:
        await shelve(run, record, change.base, change.commit)
        return await asyncio.to_thread(back_to_draft, run, record)

    work.apply(events.Drafted(await run.journal.step(work.place("propose"), change.commit, str, keep)))
