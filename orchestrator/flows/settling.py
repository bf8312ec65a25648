"""What follows a landing: the follow-up issue, closing, tidying. All of it is safe to repeat, so a kill loses none."""

import asyncio

from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.engine.journal import digest
from orchestrator.engine.records import LeafRecord
from orchestrator.flows import branches, reconcile
from orchestrator.flows.looking import recorded
from orchestrator.flows.run import Run
from orchestrator.planning.epic import Epic
from orchestrator.views import posts
from orchestrator.views.report.retrospective import status_comment


async def observe(run: Run) -> str:
    """Read from the target's history what has landed, whoever landed it. Returns the target's head."""
    head = await asyncio.to_thread(run.target.head)
    landings = await asyncio.to_thread(run.survey.history.landings, head)
    with run.journal.db.transaction():
        rows = run.leaves.all().values()
        news = [new for row in rows if (new := reconcile.observed(row, landings.get(row.id))) is not row]
        run.leaves.save(news)
    for row in news:
        await run.announce(row.id, row.state, f"{landings[row.id].commit[:12]} on {run.target.name}")
    return head


def unsettled(row: LeafRecord) -> bool:
    return row.member and row.state in ("landed", "reverted") and not row.settled


async def settle(run: Run, row: LeafRecord) -> None:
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


async def post_status(run: Run) -> None:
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


class Closer:
    """Closes finished umbrellas, and at last the epic."""

    def __init__(self, run: Run, *, adopt: bool) -> None:
        """With `adopt`, leaves that have been added to the epic meanwhile join this run."""
        self._run, self._adopt = run, adopt
        self._tried: set[int] = set()
        self._delivered = False

    def due(self, rows: reconcile.Rows) -> bool:
        return bool(set(self._finished(self._run.survey.epic, rows)) - self._tried) or self._deliverable(rows)

    async def close(self) -> None:
        run = self._run
        if news := set(self._finished(run.survey.epic, run.leaves.all())) - self._tried:
            self._tried |= news
            await self._close_umbrellas()
        if self._deliverable(rows := run.leaves.all()):
            self._delivered = True
            text = posts.delivery(run.number, rows.values())
            outlook = await asyncio.to_thread(run.target.deliver, posts.title(run.survey.epic.title), text)
            run.note_epic(outlook=outlook)

    async def _close_umbrellas(self) -> None:
        run = self._run
        try:
            epic = await asyncio.to_thread(run.survey.reread)
        except UsageError as error:
            run.tell(None, "warning", f"no umbrella is closed, because the epic has changed: {error.message}")
            return
        if self._adopt and epic.leaves.keys() - run.survey.epic.leaves.keys():
            gained = epic.leaves.keys() - run.survey.epic.leaves.keys()
            run.tell(None, "warning", f"the epic has gained {', '.join(f'#{n}' for n in sorted(gained))}")
            run.survey.epic = epic
            await run.reconcile()
        finished = self._finished(epic, run.leaves.all())
        self._tried = self._tried.union(finished) if run.survey.epic is not epic else set(finished)
        for number in finished:
            await asyncio.to_thread(run.forge.close, number)
            run.tell(number, "closed", "all that is under it is done")
        if run.number in finished:
            run.note_epic(closed=True)

    def _finished(self, epic: Epic, rows: reconcile.Rows) -> list[int]:
        """Open umbrellas with nothing open under them, children first."""
        over = {row.id for row in rows.values() if row.state == "closed" or (row.state == "landed" and row.settled)}
        umbrellas = epic.umbrellas.values()
        return [u.id for u in umbrellas if u.state == "open" and not u.open_elsewhere and u.leaves <= over]

    def _deliverable(self, rows: reconcile.Rows) -> bool:
        members = [row for row in rows.values() if row.member]
        landed = any(row.state == "landed" for row in members)
        return not self._delivered and landed and all(map(reconcile.finished, members))
