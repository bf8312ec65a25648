"""The `defer` stage: a reviewed change is held for a person, or handed to the merge loop."""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.changes.footings import footing_at
from orchestrator.changes.proposals import back_to_draft, keeps_from_ci, propose, unapproved
from orchestrator.changes.replies import send_reply
from orchestrator.changes.restacking import restacked, with_others_commits
from orchestrator.changes.squashing import squashed
from orchestrator.changes.stopping import Held
from orchestrator.leaf import events
from orchestrator.leaf.holds import HoldKind
from orchestrator.leaf.record import Change
from orchestrator.leaf.stages import fix_name
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.work import Work
from orchestrator.review.inspection import cautions


async def hand_off(work: Work, change: Change, draft: LeafDraft, *, merging: bool) -> None:
    run = work.run
    change = await _as_offered(work, change)
    placed = await restacked(run, work.record, change)
    if isinstance(placed, Change):
        change = placed
    commit = change.commit
    work.reach(change.base)
    await work.advance(commit)
    await work.put_branch_at(commit)
    noticed = await asyncio.to_thread(cautions, run.project, run.git, change.base, commit)
    lines = await asyncio.to_thread(run.git.lines_changed, change.base, commit)
    change = replace(change, lines=lines, cautions=tuple(noticed))
    work.apply(events.Reviewed(change, tuple(draft.findings), time.time()))

    holds = await asyncio.to_thread(unapproved, run, work.record)
    url: str | None
    is_withheld = await asyncio.to_thread(keeps_from_ci, run, work.record, holds)
    if is_withheld:
        url = await asyncio.to_thread(back_to_draft, run, work.record)
    elif isinstance(placed, Change):
        url = await asyncio.to_thread(propose, run, work.record, draft=bool(holds))
    else:
        # The merge loop moves it, or has it repaired, and publishes it then.
        url = None
    if holds or url is not None:
        work.record = await send_reply(run, work.record)
    if holds:
        work.apply(events.Drafted(url or work.record.url))
        needs_fix = any(hold.kind == HoldKind.BLOCKING for hold in holds)
        last_fix = draft.last_fix or fix_name(run.workflow.rounds)
        raise Held(holds, redo=last_fix if needs_fix else "")
    work.apply(events.HandedOff(url, run.journal.owner if merging else None))
    work.tell("ready", url or commit[:12])
    work.lane.handoff(work.leaf, commit)


async def _as_offered(work: Work, change: Change) -> Change:
    run, earlier = work.run, work.record.change
    commit = await asyncio.to_thread(squashed, run, work.record, change.base, change.commit)
    commit = await asyncio.to_thread(with_others_commits, run, work.record, change.base, commit)
    commit = await work.with_findings(commit)
    if earlier and commit == earlier.commit:
        return replace(change, commit=commit)
    footing = await asyncio.to_thread(footing_at, run.git, change.base)
    return replace(change, commit=commit, footing=footing, handed_off="")
