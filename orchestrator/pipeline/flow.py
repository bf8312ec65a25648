"""The leaf pipeline: pin, implement, gates, review and fix, hand off. Running it again from the top resumes it."""

import asyncio

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.changes.issues import read_issue, text_digest
from orchestrator.changes.proposals import propose
from orchestrator.changes.stopping import Held
from orchestrator.core.issues import Issue
from orchestrator.leaf import events, holds
from orchestrator.leaf.record import Change
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.gates import FIRST_GATES, until_green
from orchestrator.pipeline.hand_off import hand_off
from orchestrator.pipeline.implement import implement
from orchestrator.pipeline.pin import pin
from orchestrator.pipeline.repair import repair
from orchestrator.pipeline.rounds import review_and_fix
from orchestrator.pipeline.scout import scout, unscouted
from orchestrator.pipeline.work import Work


async def take_up(work: Work, *, merging: bool) -> None:
    """Do what this leaf needs a lane for. `merging` says whether this process will also land it."""
    run, record = work.run, work.record
    brief = await read_issue(run, record.id)
    if not record.change:
        refuse_untrusted(brief.issue, record.approved)
    if unscouted(run, record):
        await work.enter(Stage.SCOUT)
        work.apply(await scout(run, brief))
        return
    await _refuse_deleted_branch(work)
    await work.begin(await pin(work, brief))
    if not record.change:
        change = await _develop(work)
    else:
        work.base, work.findings = record.change.base, list(record.findings)
        work.proof, work.changes_behaviour = record.proof, bool(record.change.trace.get("changes_behaviour"))
        change = await repair(work, record.change, record.repair) if record.repair else record.change
    await hand_off(work, change, merging=merging)


def refuse_untrusted(issue: Issue, approved: tuple[str, ...]) -> None:
    hold = holds.untrusted(text_digest(issue))
    if not issue.trusted and hold.key not in approved:
        raise Held([hold])


async def _refuse_deleted_branch(work: Work) -> None:
    run, record = work.run, work.record
    if record.tip:
        now = await asyncio.to_thread(branches.head, run.git, record)
        if await asyncio.to_thread(branches.is_deleted, run.target, record, now):
            raise Held([holds.deleted(record.branch)])


async def _develop(work: Work) -> Change:
    start = work.start
    work.commit = start.commit
    await work.enter(Stage.IMPLEMENT)
    trace, commit = (start.trace, start.commit) if start.implemented else await implement(work)
    work.changes_behaviour = bool(trace.get("changes_behaviour"))
    commit = await until_green(work, FIRST_GATES, start.commit, commit)
    change = Change(start.base, commit, text_digest(Issue(work.leaf, start.title, start.body)), trace)
    await _open_draft(work, change)
    commit = await review_and_fix(work, commit)
    return replace(change, commit=commit, checked=commit)


async def _open_draft(work: Work, change: Change) -> None:
    run, draft = work.run, replace(work.record, change=change)

    def publish() -> str:
        return propose(run, draft, draft=True, reviewed=False) or draft.url

    work.apply(events.Drafted(await run.steps.once(work.place("propose"), change.commit, str, publish)))
