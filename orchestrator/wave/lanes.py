"""Fills the lanes. Deciding and claiming are one transaction, so two processes never start on one file."""

import asyncio
import dataclasses
from collections.abc import Callable
from contextlib import suppress

from orchestrator.bus.crew import Lane
from orchestrator.changes.stopping import Held, MustWait, Withdrawn, stop
from orchestrator.core.crashes import Crashed, crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError, Paused
from orchestrator.engine.budget import LeafOverBudget
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.pipeline.flow import take_up
from orchestrator.pipeline.work import Work
from orchestrator.planning.footprint import Footprint
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board, Wait, footprint_of, schedule
from orchestrator.runs import waiting
from orchestrator.runs.blame import Owner, owner_of, set_aside_if_first
from orchestrator.runs.context import RunContext
from orchestrator.runs.store import Records, Steered

# Ctrl-C reaches our git processes a moment before us. What they then fail with must not fail a leaf.
_SIGNAL_LAG_S = 0.05


class Lanes:
    def __init__(
        self, run: RunContext, count: int, wanted: Callable[[LeafRecord], bool], *, merging: bool, stack_depth: int
    ) -> None:
        self._stack_depth = stack_depth
        self._run, self._count, self._wanted, self._merging = run, count, wanted, merging
        self._order = rank(run.survey.epic, waiting.board(run.store.all()), count)
        self._freed: set[int] = set()
        self._told: dict[int, Wait] = {}
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self.waits_on_others = False
        """Whether a leaf waits for a lane, a leaf or files that another living process has."""

    def fill(self, worth_a_wait: Callable[[LeafRecord], bool]) -> None:
        run = self._run
        with run.journal.db.transaction():
            records, elsewhere = run.store.all(), run.store.leases_elsewhere()
            board = self._board(records, elsewhere)
            decision = schedule(run.survey.epic, self._order, board)
            tries = (self._claim(records[n], board, decision.stands_on.get(n, ())) for n in decision.start)
            claims = list(filter(None, tries))
            waits = {number: wait for number, wait in decision.waits.items() if number in (board.only or ())}
            for number, wait in waits.items():
                event = events.Waits(wait.reason, wait.blocked)
                # Only what has changed in our own view is written, or two processes would wake each other for ever.
                if wait != self._told.get(number) and waiting.is_news(records[number], event):
                    run.store.apply(number, event)
        self._told = waits
        for record, lane in claims:
            self._start(record, lane)
        theirs = (record for record in (*records.values(), *elsewhere) if record.claim.owner != run.journal.owner)
        others = {record.id for record in theirs if worth_a_wait(record) and run.journal.alive(record.claim.owner)}
        blocked_by_another_process = any(others.intersection(wait.on) for wait in waits.values() if not wait.blocked)
        lane_was_refused = len(claims) < len(decision.start)
        all_lanes_busy = bool(waits) and board.free_lanes == 0
        self.waits_on_others = blocked_by_another_process or lane_was_refused or all_lanes_busy

    def reap(self, records: Records) -> OrchestratorError | None:
        """Forget finished lanes, and end those whose leaf is unwanted. Returns what must stop the run, if anything."""
        halt = None
        for leaf, task in list(self.tasks.items()):
            if leaf not in self._freed:
                if self._is_unwanted(records[leaf]) and not task.cancelling():
                    task.cancel()
                continue
            del self.tasks[leaf]
            self._freed.remove(leaf)
            error = None if task.cancelled() else task.exception()
            if isinstance(error, LeafOverBudget):
                self._run.set_aside[leaf] = error
            elif isinstance(error, Paused) and set_aside_if_first(self._run, leaf, error):
                continue
            elif isinstance(error, OrchestratorError):
                halt = halt or error
            elif error:
                halt = halt or crashed(error)
        return halt

    def _is_unwanted(self, record: LeafRecord) -> bool:
        """Whether it was taken out of its lane because a person dropped, closed, removed or cancelled it."""
        if record.state in ("running", "ready"):
            return False
        leaf = self._run.survey.epic.leaves.get(record.id)
        was_closed = record.state == "closed" and not record.said.already_done
        return record.dropped or was_closed or leaf is None or leaf.cancelled

    def _board(self, records: Records, elsewhere: list[LeafRecord]) -> Board:
        board = waiting.board(records, elsewhere, self._stack_depth)
        busy = self.tasks.keys() | {record.id for record in records.values() if record.state == "running"}
        wanted = (
            record.id for record in records.values() if self._wanted(record) and record.id not in self._run.set_aside
        )
        free = max(0, self._count - len(busy))
        return dataclasses.replace(board, active=board.active | busy, free_lanes=free, only=frozenset(wanted))

    def _claim(self, record: LeafRecord, board: Board, stands_on: tuple[int, ...]) -> tuple[LeafRecord, Lane] | None:
        run = self._run
        if not (lane := run.crew.take_lane()):
            return None
        files = footprint_of(run.survey.epic, board, record.id)
        lease = Footprint(files.paths, files.patterns, files.everything).grown(record.touched)
        # A leaf that holds files counts as begun, so one that is still to be scouted must hold none.
        claimed = events.Claimed(run.journal.owner, lane.number, lease if lease != Footprint() else None, stands_on)
        return run.store.apply(record.id, claimed), lane

    def _start(self, record: LeafRecord, lane: Lane) -> None:
        def free(_: object) -> None:
            lane.release()
            self._freed.add(record.id)
            self._run.wake.set()

        self.tasks[record.id] = asyncio.create_task(self._work(Work(self._run, record, lane)))
        self.tasks[record.id].add_done_callback(free)

    async def _work(self, work: Work) -> None:
        """A failure that is not the leaf's own pauses it, and goes on up to stop the run."""
        work.tell("start", work.record.title)
        if under := Stacks(self._run.store.get).under(work.leaf):
            work.tell("stacked", f"on {named(under)}, reviewed but not yet landed")
        try:
            await self._work_or_crash(work)
        except OrchestratorError as error:
            with suppress(Steered, OrchestratorError):
                reason = f"paused at {work.stage}: {error.message}"
                work.apply(events.Paused(reason, keeps_files=not isinstance(error, LeafOverBudget | Crashed)))
                work.tell("paused", error.message)
            raise

    async def _work_or_crash(self, work: Work) -> None:
        try:
            with pausing_when_full(self._run.project.state_dir):
                await self._work_or_stop(work)
        except OrchestratorError:
            raise
        except Exception as error:
            await asyncio.sleep(_SIGNAL_LAG_S)
            raise crashed(error) from error

    async def _work_or_stop(self, work: Work) -> None:
        try:
            work.lane.begin(work.leaf)
            await take_up(work, merging=self._merging)
        except Steered:
            pass
        except (OrchestratorError, Held, Withdrawn, MustWait) as error:
            if owner_of(error) != Owner.LEAF:
                raise
            await asyncio.sleep(_SIGNAL_LAG_S)
            await stop(self._run, work.leaf, error, work.progress.commit, work.base)
