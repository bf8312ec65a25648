"""Closes finished umbrellas, and at last the epic."""

import asyncio

from msgspec.structs import replace

from orchestrator.core.crashes import crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError, StepFailed
from orchestrator.planning.epic import Epic, Umbrella
from orchestrator.runs import waiting
from orchestrator.runs.context import RunContext
from orchestrator.runs.following import catch_up
from orchestrator.runs.observing import observe
from orchestrator.runs.store import Records
from orchestrator.views import posts


class Closer:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._tried: set[Umbrella] = set()
        """As they were then, so that one which has changed is tried again."""
        self._faults: tuple[str, ...] = ()
        """What could not be read at the last try."""
        self._delivered = False
        self._noted_single = False
        self.refused: dict[int, OrchestratorError] = {}
        """The issues whose closing, or other work after a landing, the forge refused. The next run tries again."""

    @property
    def open_tasks(self) -> tuple[str, ...]:
        """The unticked tasks without an issue that keep umbrellas open."""
        umbrellas = self._run.survey.epic.umbrellas.values()
        return tuple(dict.fromkeys(task for umbrella in umbrellas for task in umbrella.loose_tasks))

    def due(self, records: Records) -> bool:
        return bool(self._untried(records)) or self._deliverable(records) or self._single_is_over(records)

    async def close(self) -> None:
        run = self._run
        if untried := self._untried(run.store.all()):
            await self._close_umbrellas(untried)
        records = run.store.all()
        if self._single_is_over(records):
            self._noted_single = True
            run.store.change_epic(lambda epic: replace(epic, closed=True))
        if self._deliverable(records):
            self._delivered = True
            text = posts.delivery(run.number, records.values())
            outlook = await asyncio.to_thread(run.target.deliver, posts.title(run.survey.epic.title), text)
            run.store.change_epic(lambda epic: replace(epic, outlook=outlook))

    async def _close_umbrellas(self, untried: set[Umbrella]) -> None:
        run = self._run
        await catch_up(run, {number for umbrella in untried for number in (umbrella.id, *umbrella.leaves)})
        await observe(run)
        finished = _finished(run.survey.epic, run.store.all())
        self._tried, self._faults = set(finished), run.survey.reading.faults
        if self._faults:
            run.tell(None, "warning", f"no umbrella is closed, because the epic has changed: {self._faults[0]}")
            return
        closing = left = [umbrella for umbrella in finished if not umbrella.loose_tasks]
        # Gitea closes no issue that depends on an open one, which may be a later one of these.
        while len(still_open := await self._close_each(left)) < len(left):
            left = still_open
        await asyncio.to_thread(run.survey.refresh, [umbrella.id for umbrella in closing])

    async def _close_each(self, umbrellas: list[Umbrella]) -> list[Umbrella]:
        """Returns those that stay open: the refused ones, and those above them."""
        run = self._run
        still_open: list[Umbrella] = []
        for umbrella in umbrellas:
            if any(below.leaves <= umbrella.leaves for below in still_open):
                still_open.append(umbrella)
                continue
            if error := await self._try_to_close(umbrella):
                self.refused[umbrella.id] = error
                still_open.append(umbrella)
                continue
            self.refused.pop(umbrella.id, None)
            run.tell(umbrella.id, "closed", "all that is under it is done")
            if umbrella.id == run.number:
                run.store.change_epic(lambda record: replace(record, closed=True))
        return still_open

    async def _try_to_close(self, umbrella: Umbrella) -> OrchestratorError | None:
        """Returns a trouble that concerns no other issue."""
        try:
            with pausing_when_full(self._run.project.state_dir):
                await asyncio.to_thread(self._run.forge.close, umbrella.id)
        except StepFailed as error:
            return error
        except OrchestratorError:
            raise
        except Exception as bug:
            return crashed(bug)
        return None

    def _untried(self, records: Records) -> set[Umbrella]:
        finished = set(_finished(self._run.survey.epic, records))
        self._tried &= finished if self._faults == self._run.survey.reading.faults else set()
        return finished - self._tried

    def _single_is_over(self, records: Records) -> bool:
        """A single issue is closed as a leaf, so all that is left is to note that its epic is closed."""
        return not self._noted_single and self._run.number in _over(records)

    def _deliverable(self, records: Records) -> bool:
        members = [record for record in records.values() if record.member]
        landed = any(record.state == "landed" for record in members)
        if self._run.records_lag or self._run.survey.epic.cancelled or not all(map(waiting.finished, members)):
            self._delivered = False
            return False
        return landed and not self._delivered


def _over(records: Records) -> set[int]:
    """The leaves whose issues are closed."""
    closed = {record.id for record in records.values() if record.state == "closed"}
    return closed | {record.id for record in records.values() if record.state == "landed" and record.settled}


def _finished(epic: Epic, records: Records) -> list[Umbrella]:
    """Open umbrellas with no open issue under them, children first."""
    over = _over(records)
    still_open = (umbrella for umbrella in epic.umbrellas.values() if umbrella.state == "open" and epic.leaves)
    return [umbrella for umbrella in still_open if not umbrella.open_elsewhere and umbrella.leaves <= over]
