"""The merge loop. It takes leaves from the journal, never from the bus, and lands them one at a time."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Standing
from orchestrator.landing.closing import Closer
from orchestrator.landing.land import NeedsRepair, bring_up_to_date, land, publish
from orchestrator.landing.settle import settle, unsettled
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check_target
from orchestrator.runs.observing import observe
from orchestrator.runs.proposals import proposal
from orchestrator.runs.reconcile import Rows
from orchestrator.runs.stopping import Held, Steered, Stuck, Withdrawn, stop, update_own

# A forge may show a merge late, or turn one down for a moment. After this many it is not going to.
_FRUITLESS_TRIES = 8


class MergeLoop:
    def __init__(self, run: RunContext, wanted: Callable[[int], bool], closer: Closer, *, watch: bool) -> None:
        self._run, self._wanted, self._closer, self._watch = run, wanted, closer, watch
        self._seen: object = None
        self._poll_at: float | None = None
        self._fruitless: Counter[int] = Counter()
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

    def due(self, rows: Rows) -> bool:
        """Whether a turn could get anywhere."""
        chores = bool(self._unsettled(rows)) or self._closer.due(rows)
        return chores or self.poll_due or _signature(self._queue(rows)) != self._seen

    async def turn(self) -> None:
        """Look at the whole queue, and land one leaf at most."""
        run = self._run
        self._poll_at = None
        with run.journal.db.transaction():
            queue = [replace(row, owner=run.journal.owner) for row in self._queue(run.leaves.all())]
            run.leaves.save(queue)
        self.handled.update(row.id for row in queue)
        self._seen = _signature(queue)
        await self._settle()
        for row in queue:
            async with self._isolating(row.id):
                await publish(run, update_own(run, row.id))
        if queue := [row for row in self._queue(run.leaves.all()) if row.change and row.proposed == row.change.commit]:
            standings = await asyncio.to_thread(run.target.standings, [proposal(run, row) for row in queue])
            await self._advance(queue, standings)
        await self._settle()

    def _queue(self, rows: Rows) -> list[LeafRecord]:
        journal = self._run.journal
        ready = (row for row in rows.values() if row.state == "ready" and row.member and self._wanted(row.id))
        ours = (row for row in ready if row.owner == journal.owner or not journal.alive(row.owner))
        return sorted(ours, key=lambda row: (row.stage != "landing", row.ready_at, row.id))

    async def _advance(self, queue: list[LeafRecord], standings: dict[int, Standing]) -> None:
        run = self._run
        ahead: LeafRecord | None = None
        for row in queue:
            standing = standings[row.id]
            async with self._isolating(row.id):
                assert row.change
                kind, change = standing.kind, row.change
                if row.awaits_approval != (kind == "approval"):
                    row = update_own(run, row.id, awaits_approval=kind == "approval")
                if kind not in ("pending", "merged", "clear"):
                    row = update_own(run, row.id, stage="land")
                if kind in ("refused", "amended", "requested", "red"):
                    raise await self._setback(row, standing)
                if kind == "approval":
                    self._wait(row, standing.detail or "waits for an approval", poll=self._watch)
                    continue
                # While the forge's own queue has a leaf, another would be gated on a target without it.
                if ahead and (kind == "behind" or (kind == "clear" and ahead.stage == "landing")):
                    self._wait(row, f"in the merge queue, behind #{ahead.id}")
                elif kind == "pending":
                    self._wait(row, standing.detail or "waits for checks")
                elif kind == "merged":
                    await observe(run)
                    self._no_progress(row, "its pull request is merged, but no commit on the target names it")
                elif kind == "behind":
                    if not await bring_up_to_date(run, row, change):
                        self._no_progress(row, "the forge says that it is behind the target, which it holds")
                elif await land(run, row, change):
                    self._seen = None
                    return
                else:
                    self._no_progress(row, "the forge does not merge it, and gives no reason")
                    return
                ahead = ahead or row

    async def _setback(self, row: LeafRecord, standing: Standing) -> Exception:
        assert row.change
        if standing.kind == "refused":
            return Stuck(standing.detail, redo="land")
        if standing.kind == "requested":
            return NeedsRepair(Repair("requested", row.change.base, standing.detail, standing.ref))
        head = await asyncio.to_thread(self._run.target.head)
        if standing.kind == "amended":
            return NeedsRepair(Repair("amended", head, ref=standing.ref))
        return NeedsRepair(Repair("red", head, standing.detail))

    def _wait(self, row: LeafRecord, reason: str, *, poll: bool = True) -> None:
        self._fruitless.pop(row.id, None)
        if reason != row.reason:
            update_own(self._run, row.id, reason=reason)
            self._run.tell(row.id, "waits", reason)
        if poll:
            self._poll_at = time.monotonic() + self._run.target.poll_s

    def _no_progress(self, row: LeafRecord, reason: str) -> None:
        update_own(self._run, row.id)
        self._fruitless[row.id] += 1
        if self._fruitless[row.id] >= _FRUITLESS_TRIES:
            raise Stuck(reason, redo="land")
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
                    self._send_to_repair(update_own(run, leaf), setback.need)
        except (StepFailed, Held, Withdrawn) as why:
            await stop(run, leaf, why)

    def _send_to_repair(self, row: LeafRecord, need: Repair) -> None:
        run, cause = self._run, need.text or "a person has added commits"
        if row.reverting:
            raise Stuck(cause, redo="land")
        if need.kind in ("conflict", "red") and row.repairs_used >= run.workflow.repairs:
            raise Stuck(f"after {row.repairs_used} repairs, merged with {run.target.name}: {cause}", redo="land")
        reason = cause.partition("\n")[0][:200]
        update_own(run, row.id, state="waiting", stage="land", repair=need, reason=f"waits for repair: {reason}")
        run.tell(row.id, "repair", reason)
        run.wake.set()

    def _unsettled(self, rows: Rows) -> list[int]:
        return [row.id for row in rows.values() if unsettled(row) and row.id not in self.refused]

    async def _settle(self) -> None:
        run = self._run
        for leaf in self._unsettled(run.leaves.all()):
            async with run.locked_target():
                if unsettled(row := run.leaves.get(leaf)):
                    commit = row.reverted_by if row.state == "reverted" else row.commit
                    # The verdict is known already, unless the forge merged it onto a target that had moved.
                    failure = await check_target(run, commit, leaf) if commit and row.change else ""
                    try:
                        await settle(run, row)
                    except StepFailed as error:
                        self.refused[leaf] = StepFailed(f"#{leaf} is {row.state}, but {error.message}", error.hint)
                    if failure and (failure := await check_target(run, head := await observe(run))):
                        raise TargetRed(run, head, failure)
        await self._closer.close()


def _signature(queue: list[LeafRecord]) -> object:
    return sorted((row.id, row.change.commit, len(row.change.repairs)) for row in queue if row.change)
