"""Closes finished umbrellas, and at last the epic."""

import asyncio

from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.planning.epic import Epic, Umbrella
from orchestrator.runs import waiting
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe, reconcile_all
from orchestrator.runs.store import Records
from orchestrator.views import posts


class Closer:
    def __init__(self, run: RunContext, *, adopt: bool) -> None:
        """With `adopt`, leaves that have been added to the epic meanwhile join this run."""
        self._run, self._adopt = run, adopt
        self._tried: set[int] = set()
        self._delivered = False
        self._noted_single = False
        self.open_tasks = _open_tasks(run.survey.epic)
        """The unticked tasks without an issue that keep umbrellas open, as of the last look at the epic."""

    def due(self, records: Records) -> bool:
        return bool(self._untried(records)) or self._deliverable(records) or self._single_is_over(records)

    async def close(self) -> None:
        run = self._run
        if untried := self._untried(run.store.all()):
            self._tried |= untried
            await self._close_umbrellas()
        records = run.store.all()
        if self._single_is_over(records):
            self._noted_single = True
            run.store.change_epic(lambda epic: replace(epic, closed=True))
        if self._deliverable(records):
            self._delivered = True
            text = posts.delivery(run.number, records.values())
            outlook = await asyncio.to_thread(run.target.deliver, posts.title(run.survey.epic.title), text)
            run.store.change_epic(lambda epic: replace(epic, outlook=outlook))

    async def _close_umbrellas(self) -> None:
        run = self._run
        try:
            epic = await asyncio.to_thread(run.survey.reread)
        except UsageError as error:
            run.tell(None, "warning", f"no umbrella is closed, because the epic has changed: {error.message}")
            return
        adopted = await self._catch_up(epic)
        finished = _finished(epic, run.store.all())
        numbers = {umbrella.id for umbrella in finished}
        self._tried = numbers if adopted else self._tried | numbers
        self.open_tasks = _open_tasks(epic)
        for umbrella in (umbrella for umbrella in finished if not umbrella.loose_tasks):
            await asyncio.to_thread(run.forge.close, umbrella.id)
            run.tell(umbrella.id, "closed", "all that is under it is done")
            if umbrella.id == run.number:
                run.store.change_epic(lambda record: replace(record, closed=True))

    async def _catch_up(self, epic: Epic) -> bool:
        """Note what people have done to the target and to the epic during the run. Returns whether it gained leaves."""
        run = self._run
        await observe(run)
        gained = epic.leaves.keys() - run.survey.epic.leaves.keys() if self._adopt else set()
        if gained:
            run.tell(None, "warning", f"the epic has gained {', '.join(f'#{n}' for n in sorted(gained))}")
            run.survey.epic = epic
            await asyncio.to_thread(run.survey.check_outsiders)
        still_open = {number for number, leaf in epic.leaves.items() if leaf.state == "open"}
        if gained or still_open & _over(run.store.all()):
            await asyncio.to_thread(run.survey.refresh, run.survey.epic.leaves)
            await reconcile_all(run)
        return bool(gained)

    def _untried(self, records: Records) -> set[int]:
        return {umbrella.id for umbrella in _finished(self._run.survey.epic, records)} - self._tried

    def _single_is_over(self, records: Records) -> bool:
        """A single issue is closed as a leaf, so all that is left is to note that its epic is closed."""
        return not self._noted_single and self._run.number in _over(records)

    def _deliverable(self, records: Records) -> bool:
        members = [record for record in records.values() if record.member]
        landed = any(record.state == "landed" for record in members)
        return not self._delivered and landed and all(map(waiting.finished, members))


def _over(records: Records) -> set[int]:
    """The leaves whose issues are closed."""
    closed = {record.id for record in records.values() if record.state == "closed"}
    return closed | {record.id for record in records.values() if record.state == "landed" and record.settled}


def _finished(epic: Epic, records: Records) -> list[Umbrella]:
    """Open umbrellas with no open issue under them, children first."""
    over = _over(records)
    still_open = (umbrella for umbrella in epic.umbrellas.values() if umbrella.state == "open")
    return [umbrella for umbrella in still_open if not umbrella.open_elsewhere and umbrella.leaves <= over]


def _open_tasks(epic: Epic) -> tuple[str, ...]:
    return tuple(dict.fromkeys(task for umbrella in epic.umbrellas.values() for task in umbrella.loose_tasks))
