"""What follows a landing: the follow-up issue, closing, tidying. All of it is safe to repeat, so a kill loses none."""

import asyncio

from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.journal import digest
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs import branches
from orchestrator.runs.context import RunContext
from orchestrator.runs.recorded import recorded
from orchestrator.views import posts
from orchestrator.views.report.retrospective import status_comment


def unsettled(row: LeafRecord) -> bool:
    return row.member and row.state in ("landed", "reverted") and not row.settled


async def settle(run: RunContext, row: LeafRecord) -> None:
    if row.state == "reverted":
        above = [umbrella.id for umbrella in run.survey.epic.umbrellas.values() if row.id in umbrella.leaves]
        for number in (row.id, *above):
            await asyncio.to_thread(run.forge.reopen, number)
        run.note_epic(closed=False, outlook="")
    else:
        if row.remaining:
            parent = run.survey.epic.leaves[row.id].parent
            number = await asyncio.to_thread(run.forge.file, posts.deferred_issue(row, parent))
            run.leaves.update(row.id, deferred=tuple(dict.fromkeys([*row.deferred, number])))
            run.tell(row.id, "deferred", f"filed #{number}: {'; '.join(finding.title for finding in row.remaining)}")
        await asyncio.to_thread(run.forge.close, row.id)
    if row.change:
        if f"leaf-{row.id}" in run.worktrees.kept():
            await run.worktrees.drop(f"leaf-{row.id}")
        await asyncio.to_thread(run.target.withdraw, row.branch)
        await run.executor.tidy(row.id)
        await asyncio.to_thread(branches.tidy, run.git, row, row.change.commit)
    run.leaves.update(row.id, settled=True, tip=None)
    await post_status(run)


async def post_status(run: RunContext) -> None:
    """Keep the epic's one status comment current, from its first pull request on. It is never worth a failure."""
    status = recorded(run.journal, run.number)
    if not status or not any(row.url for row in status.leaves):
        return
    text, key = status_comment(status), f"status:{run.name}"
    if run.journal.fact(key, str) != digest(text):
        try:
            await asyncio.to_thread(run.forge.comment, run.number, key, text)
            run.journal.set_fact(key, digest(text))
        except OrchestratorError as error:
            run.tell(None, "warning", f"the epic's status comment is out of date: {error.message}")
