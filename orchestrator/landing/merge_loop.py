"""The merge loop. It takes leaves from the journal, never from the bus, and lands them one at a time."""

import asyncio
import math
from collections.abc import Callable

from orchestrator.changes.proposals import proposal
from orchestrator.core.errors import OrchestratorError, StepFailed
from orchestrator.forge.protocol import Standing
from orchestrator.landing.chain import first_sharing
from orchestrator.landing.closing import Closer
from orchestrator.landing.land import publish
from orchestrator.landing.setbacks import forge_setback, isolating
from orchestrator.landing.settle import settle, unsettled
from orchestrator.landing.speculation import Speculation, turn_reason
from orchestrator.landing.turns import Turns, place
from orchestrator.landing.waits import QueueTimers
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check_target
from orchestrator.runs.observing import observe
from orchestrator.runs.store import Records


class MergeLoop:
    def __init__(self, run: RunContext, wanted: Callable[[int], bool], closer: Closer, *, watch: bool) -> None:
        self._run, self._wanted, self._watch = run, wanted, watch
        self._seen: object = None
        self._waits = QueueTimers(run)
        self._chain = Speculation(run, self._waits, wanted)
        self.closer = closer
        self.handled: set[int] = set()
        self.refused: dict[int, StepFailed] = {}
        """Landed leaves whose issue work the forge refused. The next run tries again."""

    @property
    def gating(self) -> bool:
        """Whether gates are running, or have a verdict that no turn has taken in."""
        return self._chain.runs.busy or self._chain.runs.news

    @property
    def poll_due(self) -> bool:
        return self._waits.poll_due

    def waiting(self, records: Records) -> bool:
        """Whether it waits for the forge's checks, under `--watch` for an approval, or for another process's leaves."""
        if self._waits.poll_at is not None:
            return True
        can_land = any(not record.awaits_approval for record in self._queue(records))
        return can_land and (self._chain.waits_on_others or Turns(self._run, self._wanted).elsewhere)

    def due(self, records: Records) -> bool:
        """Whether a turn could get anywhere."""
        has_chores = bool(self._unsettled(records)) or self.closer.due(records)
        has_news = self._chain.runs.news or self._chain.is_outdated() or self._situation(records) != self._seen
        return has_chores or has_news or self.poll_due

    async def turn(self) -> None:
        """Look at the whole queue, keep the chain full, and land one leaf at most. After an error it takes no more."""
        try:
            await self._turn()
        except OrchestratorError:
            await self._chain.give_up()
            raise

    async def close(self) -> None:
        await self._chain.runs.close()

    async def _turn(self) -> None:
        run = self._run
        self._waits.poll_at, self._chain.runs.news = None, False
        with run.journal.db.transaction():
            records = run.store.all()
            queue = self._queue(records)
            for record in (record for record in queue if record.owner != run.journal.owner):
                run.store.apply(record.id, events.Queued(run.journal.owner))
        self.handled.update(record.id for record in queue)
        self._seen = self._situation(records)
        await self._settle()
        for record in queue:
            async with isolating(run, record.id):
                await publish(run, run.store.own(record.id))
        offers = await self._offers(list(filter(_is_published, self._queue(run.store.all()))))
        if await self._chain.advance(offers):
            self._seen = None
        await self._settle()

    def _queue(self, records: Records) -> list[LeafRecord]:
        journal = self._run.journal
        ready = [record for record in records.values() if record.state == "ready" and record.member]
        wanted = [record for record in ready if self._wanted(record.id)]
        ours = [record for record in wanted if record.owner == journal.owner or not journal.alive(record.owner)]
        return sorted(ours, key=place)

    def _situation(self, records: Records) -> object:
        """All that a turn depends on, but for the forge and the chain."""
        if not (queue := self._queue(records)):
            return []
        changes = sorted((r.id, r.change.commit, len(r.change.repairs)) for r in queue if r.change)
        return changes, Turns(self._run, self._wanted).signature

    async def _offers(self, queue: list[LeafRecord]) -> dict[int, Standing]:
        """Ask the forge where each leaf stands. Returns those that may be in the chain, in order."""
        run = self._run
        if not queue:
            return {}
        standings = await asyncio.to_thread(run.target.standings, [proposal(run, record) for record in queue])
        offers: dict[int, Standing] = {}
        pending: int | None = None
        # Those in the forge's own queue will land in its order.
        for leaf in sorted((record.id for record in queue), key=lambda leaf: standings[leaf].queued or math.inf):
            async with isolating(run, leaf):
                if await self._may_chain(leaf, standings[leaf], pending):
                    offers[leaf] = standings[leaf]
                elif standings[leaf].kind == "pending":
                    pending = pending or leaf
        return offers

    async def _may_chain(self, leaf: int, standing: Standing, pending: int | None) -> bool:
        """Act on one standing. `pending` is a leaf ahead in the queue whose checks keep it out of the chain."""
        run, kind = self._run, standing.kind
        read = events.StandingRead(kind == "approval", may_be_merging=kind in ("pending", "merged", "clear"))
        record = run.store.apply_own(leaf, read)
        # After each landing a forge may be unsure of the other leaves for a moment. Their runs go on.
        keeps_place = record.merging or leaf in self._chain.leaves
        if kind == "clear":
            return True
        if kind == "behind":
            # Its checks would start again when the leaf ahead lands.
            if pending and not keeps_place:
                self._waits.note(leaf, f"in the merge queue, behind #{pending}")
            return keeps_place or not pending
        if kind == "pending":
            if not standing.may_follow:
                self._waits.note(leaf, standing.detail or "waits for checks")
            self._waits.poll()
            return keeps_place or standing.may_follow
        if kind == "merged":
            await observe(run)
            self._waits.no_progress(leaf, "its pull request is merged, but no commit on the target names it")
            return keeps_place
        if kind == "approval":
            self._waits.note(leaf, standing.detail or "waits for an approval")
            if self._watch:
                self._waits.poll()
            return False
        await self._set_back(record, standing)
        return False

    async def _set_back(self, record: LeafRecord, standing: Standing) -> None:
        """Take the leaf out of the queue. If that is for a repair, it waits for its turn on its files."""
        assert record.change
        turn = first_sharing(frozenset(record.touched), Turns(self._run, self._wanted).before(record))
        if not turn or standing.kind == "refused":
            raise await forge_setback(self._run, record.change, standing)
        self._waits.note(record.id, turn_reason(turn))

    def _unsettled(self, records: Records) -> list[int]:
        return [record.id for record in records.values() if unsettled(record) and record.id not in self.refused]

    async def _settle(self) -> None:
        run = self._run
        for leaf in self._unsettled(run.store.all()):
            async with run.locked_target():
                if unsettled(record := run.store.get(leaf)):
                    await self._settle_one(record)
        await self.closer.close()

    async def _settle_one(self, record: LeafRecord) -> None:
        run = self._run
        commit = record.reverted_by if record.state == "reverted" else record.commit
        is_ours = record.change is not None and record.reverting == (record.state == "reverted") and not record.gone
        # The verdict is known already, unless the forge merged it onto a target that had moved.
        was_red = is_ours and commit and await check_target(run, commit, record.id)
        try:
            await settle(run, record)
        except StepFailed as error:
            self.refused[record.id] = StepFailed(f"#{record.id} is {record.state}, but {error.message}", error.hint)
        if was_red:
            head = await observe(run)
            if failure := await check_target(run, head):
                raise TargetRed(run, head, failure)


def _is_published(record: LeafRecord) -> bool:
    return record.change is not None and record.proposed == record.change.commit
