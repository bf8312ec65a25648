"""What follows a landing: the follow-up issue, closing, tidying. All of it is safe to repeat, so a kill loses none."""

import asyncio

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.forge.protocol import LandingNotes
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.status_comment import update_status_comment
from orchestrator.views import posts


def unsettled(record: LeafRecord) -> bool:
    return record.member and record.state in ("landed", "reverted") and not record.settled


async def settle(run: RunContext, record: LeafRecord) -> None:
    if record.state == "reverted":
        await reopen(run, record.id, itself=not record.left_closed)
    else:
        await _close(run, record)
    if record.change:
        await _tidy(run, record, record.change.commit)
    with run.journal.db.transaction():
        if run.store.get(record.id).state == record.state:
            run.store.apply(record.id, events.Settled())
    await post_status(run)


async def reopen(run: RunContext, leaf: int, *, itself: bool) -> None:
    """Reopen the umbrellas above a leaf that is not done after all, and if asked its own issue."""
    numbers = [umbrella.id for umbrella in run.survey.epic.umbrellas.values() if leaf in umbrella.leaves]
    numbers = [leaf, *numbers] if itself else numbers
    for number in numbers:
        await asyncio.to_thread(run.forge.reopen, number)
    await asyncio.to_thread(run.survey.refresh, numbers)
    run.store.change_epic(lambda epic: replace(epic, closed=False, outlook=""))


async def post_status(run: RunContext) -> None:
    await update_status_comment(run.journal, run.forge, run.number, lambda text: run.tell(None, "warning", text))


async def _close(run: RunContext, record: LeafRecord) -> None:
    if record.remaining:
        number = await asyncio.to_thread(_file_follow_up, run, record)
        run.store.apply(record.id, events.Deferred(number))
        run.tell(record.id, "deferred", f"filed #{number}: {'; '.join(finding.title for finding in record.remaining)}")
    if record.commit and isinstance(run.forge, LandingNotes):
        await asyncio.to_thread(run.forge.note_landing, record.id, record.commit)
    await asyncio.to_thread(run.forge.close, record.id)


def _file_follow_up(run: RunContext, record: LeafRecord) -> int:
    # Journals of format 1 knew a follow-up by the commit that landed, and may have filed it just before a kill.
    if not record.change or not record.change.checked:
        for issue in run.forge.filed(f"deferred:{record.id}:").values():
            if all(posts.headline(finding) in issue.body for finding in record.remaining):
                return issue.number
    return run.forge.file(posts.deferred_issue(record, run.survey.epic.leaves[record.id].parent))


async def _tidy(run: RunContext, record: LeafRecord, commit: str) -> None:
    if f"leaf-{record.id}" in run.worktrees.kept():
        await run.worktrees.drop(f"leaf-{record.id}")
    await asyncio.to_thread(run.target.withdraw, record.branch)
    await run.executor.tidy(record.id)
    if await asyncio.to_thread(run.git.resolve, commit):
        await asyncio.to_thread(branches.tidy, run.git, record, commit)
