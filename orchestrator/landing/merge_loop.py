"""When the merge loop takes a turn, by the journal and never by the bus. `flow` says what a turn does."""

from collections.abc import Callable

from orchestrator.core.errors import OrchestratorError
from orchestrator.landing.after_landing import AfterLanding
from orchestrator.landing.close_umbrellas import Closer
from orchestrator.landing.flow import LandingFlow
from orchestrator.landing.merge_queue import MergeQueue
from orchestrator.landing.speculation import Speculation
from orchestrator.leaf.stacks import Stacks
from orchestrator.runs.context import RunContext
from orchestrator.runs.store import Records


class MergeLoop:
    def __init__(self, run: RunContext, wanted: Callable[[int], bool], closer: Closer, *, watch: bool) -> None:
        self._queue = MergeQueue(run, wanted, watch=watch)
        self._chain = Speculation(run, self._queue)
        self.closer = closer
        self.after_landing = AfterLanding(run, closer)
        self._flow = LandingFlow(run, self._queue, self._chain, self.after_landing)
        self._seen: object = None
        self.handled: set[int] = set()

    @property
    def gating(self) -> bool:
        """Whether gates are running, or have a verdict that no turn has taken in."""
        return self._chain.runs.busy or self._chain.runs.news

    @property
    def poll_due(self) -> bool:
        return self._queue.poll_due

    def waiting(self, records: Records) -> bool:
        """Whether it waits for the forge's checks, under `--watch` for an approval, or for another process's leaves."""
        if self._queue.poll_at is not None:
            return True
        can_land = any(record.wait != "approval" for record in self._queue.ready(records))
        return can_land and (self._chain.waits_on_others or self._queue.turns().elsewhere)

    def awaits_checks(self, records: Records) -> bool:
        """Whether it polls the forge for a leaf that needs no person."""
        is_polling = self._queue.poll_at is not None
        return is_polling and any(record.wait != "approval" for record in self._queue.ready(records))

    def due(self, records: Records) -> bool:
        """Whether a turn could get anywhere."""
        has_news = self._chain.runs.news or self._chain.is_outdated() or self._situation(records) != self._seen
        return has_news or self.after_landing.due(records) or self.poll_due

    def look_again(self) -> None:
        """A person may have removed what stood in a leaf's way."""
        self._seen = None

    async def turn(self) -> None:
        """After an error it takes no more."""
        self._queue.poll_at, self._chain.runs.news = None, False
        try:
            records, ready = self._queue.take()
            self.handled.update(record.id for record in ready)
            self._seen = self._situation(records)
            if await self._flow.turn(ready):
                self._seen = None
        except OrchestratorError:
            await self._chain.give_up()
            raise

    async def close(self) -> None:
        await self._chain.runs.close()

    def _situation(self, records: Records) -> object:
        """All that a turn depends on, but for the forge and the chain."""
        if not (ready := self._queue.ready(records)):
            return []
        changes = sorted((r.id, r.change.commit, len(r.change.repairs)) for r in ready if r.change)
        stacks = Stacks.of(records)
        under = [stacks.supports(stacks.under(record.id)) for record in ready]
        return changes, under, self._queue.turns().signature
