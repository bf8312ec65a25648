"""The merge loop. It takes leaves from the journal, never from the bus, and lands them one at a time."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Standing
from orchestrator.landing.closing import Closer
from orchestrator.landing.land import NeedsRepair, bring_up_to_date, land, publish
from orchestrator.landing.settle import settle, unsettled
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stages import LANDING
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check_target
from orchestrator.runs.observing import observe
from orchestrator.runs.proposals import proposal
from orchestrator.runs.stopping import Held, LacksBlockers, Stuck, Withdrawn, stop
from orchestrator.runs.store import Records, Steered

# A forge may show a merge late, or turn one down for a moment. After this many it is not going to.
_FRUITLESS_TRIES = 8
_REASON_CHARS = 200


class MergeLoop:
    def __init__(self, run: RunContext, wanted: Callable[[int], bool], closer: Closer, *, watch: bool) -> None:
        self._run, self._wanted, self._watch = run, wanted, watch
        self._seen: object = None
        self._poll_at: float | None = None
        self._fruitless: Counter[int] = Counter()
        self.closer = closer
        self.handled: set[int] = set()
        self.refused: dict[int, StepFailed] = {}
        """Landed leaves whose issue work the forge refused. The next run tries again."""

    @property
    def waiting(self) -> bool:
        """Whether it waits for the forge: for checks, or under `--watch` for an approval."""
        return self._poll_at is not None

    @property
    def poll_due(self) -> bool:
        return self._poll_at is not None and time.monotonic() >= self._poll_at

    def due(self, records: Records) -> bool:
        """Whether a turn could get anywhere."""
        has_chores = bool(self._unsettled(records)) or self.closer.due(records)
        return has_chores or self.poll_due or _signature(self._queue(records)) != self._seen

    async def turn(self) -> None:
        """Look at the whole queue, and land one leaf at most."""
        run = self._run
        self._poll_at = None
        with run.journal.db.transaction():
            queue = self._queue(run.store.all())
            for record in (record for record in queue if record.owner != run.journal.owner):
                run.store.apply(record.id, events.Queued(run.journal.owner))
        self.handled.update(record.id for record in queue)
        self._seen = _signature(queue)
        await self._settle()
        for record in queue:
            async with self._isolating(record.id):
                await publish(run, run.store.own(record.id))
        if published := list(filter(_is_published, self._queue(run.store.all()))):
            standings = await asyncio.to_thread(run.target.standings, [proposal(run, record) for record in published])
            await self._advance(published, standings)
        await self._settle()

    def _queue(self, records: Records) -> list[LeafRecord]:
        journal = self._run.journal
        ready = [record for record in records.values() if record.state == "ready" and record.member]
        wanted = [record for record in ready if self._wanted(record.id)]
        ours = [record for record in wanted if record.owner == journal.owner or not journal.alive(record.owner)]
        return sorted(ours, key=lambda record: (not record.merging, record.ready_at, record.id))

    async def _advance(self, queue: list[LeafRecord], standings: dict[int, Standing]) -> None:
        run = self._run
        ahead: LeafRecord | None = None
        for leaf in (record.id for record in queue):
            standing = standings[leaf]
            async with self._isolating(leaf):
                kind = standing.kind
                read = events.StandingRead(kind == "approval", may_be_merging=kind in ("pending", "merged", "clear"))
                record = run.store.apply_own(leaf, read)
                assert record.change
                if kind in ("refused", "amended", "requested", "red"):
                    raise await self._setback(record.change, standing)
                if kind == "approval":
                    self._wait(record, standing.detail or "waits for an approval", poll=self._watch)
                    continue
                # While the forge's own queue has a leaf, another would be gated on a target without it.
                if ahead and (kind == "behind" or (kind == "clear" and ahead.merging)):
                    self._wait(record, f"in the merge queue, behind #{ahead.id}")
                elif kind == "pending":
                    self._wait(record, standing.detail or "waits for checks")
                elif kind == "merged":
                    await observe(run)
                    self._no_progress(leaf, "its pull request is merged, but no commit on the target names it")
                elif kind == "behind":
                    if not await bring_up_to_date(run, leaf, record.change):
                        self._no_progress(leaf, "the forge says that it is behind the target, which it holds")
                elif await land(run, leaf, record.change):
                    self._seen = None
                    return
                else:
                    self._no_progress(leaf, "the forge does not merge it, and gives no reason")
                    return
                ahead = ahead or record

    async def _setback(self, change: Change, standing: Standing) -> Exception:
        if standing.kind == "refused":
            return Stuck(standing.detail, redo=LANDING)
        if standing.kind == "requested":
            return NeedsRepair(Repair("requested", change.base, standing.detail, standing.ref))
        head = await asyncio.to_thread(self._run.target.head)
        if standing.kind == "amended":
            return NeedsRepair(Repair("amended", head, ref=standing.ref, replaced=standing.replaced))
        return NeedsRepair(Repair("red", head, standing.detail))

    def _wait(self, record: LeafRecord, reason: str, *, poll: bool = True) -> None:
        self._fruitless.pop(record.id, None)
        if reason != record.reason:
            self._run.store.apply_own(record.id, events.QueueWaits(reason))
            self._run.tell(record.id, "waits", reason)
        if poll:
            self._poll_at = time.monotonic() + self._run.target.poll_s

    def _no_progress(self, leaf: int, reason: str) -> None:
        self._run.store.own(leaf)
        self._fruitless[leaf] += 1
        if self._fruitless[leaf] >= _FRUITLESS_TRIES:
            raise Stuck(reason, redo=LANDING)
        self._poll_at = time.monotonic() + self._run.target.poll_s

    @asynccontextmanager
    async def _isolating(self, leaf: int) -> AsyncIterator[None]:
        """One leaf's trouble takes it out of the queue, and the others go on."""
        run = self._run
        try:
            with suppress(Steered):
                try:
                    yield
                except NeedsRepair as setback:
                    self._send_to_repair(run.store.own(leaf), setback.need)
        except (StepFailed, Held, Withdrawn, LacksBlockers) as why:
            await stop(run, leaf, why)

    def _send_to_repair(self, record: LeafRecord, need: Repair) -> None:
        run, cause = self._run, need.text or "a person has changed its branch"
        if record.reverting:
            raise Stuck(cause, redo=LANDING)
        if need.counts and record.repairs_used >= run.workflow.repairs:
            raise Stuck(f"after {record.repairs_used} repairs, merged with {run.target.name}: {cause}", redo=LANDING)
        reason = cause.partition("\n")[0][:_REASON_CHARS]
        run.store.apply_own(record.id, events.SentToRepair(need, reason))
        run.tell(record.id, "repair", reason)
        run.wake.set()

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


def _signature(queue: list[LeafRecord]) -> object:
    return sorted((record.id, record.change.commit, len(record.change.repairs)) for record in queue if record.change)
