"""Closes finished umbrellas, and at last the epic."""

import asyncio

from orchestrator.core.errors import UsageError
from orchestrator.planning.epic import Epic
from orchestrator.runs import reconcile
from orchestrator.runs.context import RunContext
from orchestrator.views import posts


class Closer:
    """Closes finished umbrellas, and at last the epic."""

    def __init__(self, run: RunContext, *, adopt: bool) -> None:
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
