"""Runs the lanes beside the merge loop until nothing more can move. It sleeps between events, and calls no model."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.core.crashes import crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError, PausedUntil
from orchestrator.engine.budget import RunOverBudget
from orchestrator.landing.close_umbrellas import Closer
from orchestrator.landing.merge_loop import MergeLoop
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.following import catch_up
from orchestrator.runs.store import Records
from orchestrator.steering.hearing import Hearing
from orchestrator.wave.lanes import Lanes
from orchestrator.wave.polling import poll_for_ever

# How often the journal and the bus are asked whether another process has written. Each look is one cheap call.
_POLL_S = 0.1
# The death of another process writes nothing, so it is looked for this often.
_LOOK_S = 2.0


@dataclass(frozen=True)
class RunOptions:
    """What one process is to do for the epic."""

    lanes: int
    develop: bool = True
    """Without this, lanes are only for leaves that are through review."""
    merge: bool = True
    only: frozenset[int] | None = None
    watch: bool = False
    stack: bool = True

    def covers(self, leaf: int) -> bool:
        return self.only is None or leaf in self.only

    def needs_lane(self, record: LeafRecord) -> bool:
        return record.member and self.covers(record.id) and (self.develop or record.change is not None)

    def waits_for(self, record: LeafRecord) -> bool:
        """Whether a leaf in another process's hands is worth waiting for."""
        return self.watch or not (record.state == "ready" and record.wait == "approval")


class Coordinator:
    def __init__(self, run: RunContext, options: RunOptions, hearing: Hearing | None = None) -> None:
        """Without `hearing`, nobody comments."""
        self._run, self._options, self._hearing = run, options, hearing
        depth = run.survey.stack_depth if options.stack else 0
        self._lanes = Lanes(run, options.lanes, options.needs_lane, merging=options.merge, stack_depth=depth)
        self.merge_loop = MergeLoop(run, options.covers, Closer(run), watch=options.watch)
        self._merging = options.merge
        self._turn: asyncio.Task[None] | None = None
        self._heard_last = False
        self._before_last_hearing: Records | None = None
        self._halt: OrchestratorError | None = None

    async def drive(self) -> OrchestratorError | None:
        """Returns what stopped the run early. Work in flight has then been let finish, since it is paid for."""
        polls = asyncio.create_task(poll_for_ever(self._run))
        try:
            while True:
                if self._step():
                    await self._sleep()
                elif self._halt or not await self._look():
                    break
                if self._run.records_lag and not self._run.looking.locked() and not self._halt:
                    await self._look()
                if polls.done() and not self._halt:
                    self._halt = self._error_of(polls)
        finally:
            tasks = [polls, *self._lanes.tasks.values(), *([self._turn] if self._turn else [])]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.merge_loop.close()
        troubles = [*self._run.set_aside.values(), *self.merge_loop.after_landing.refused.values()]
        return self._halt or next(iter(troubles), None)

    async def _look(self) -> bool:
        """Whether the epic has news. It is asked before the run ends, and after a look that was cut short."""
        run = self._run
        reading, lagged = run.survey.reading, run.records_lag
        try:
            with pausing_when_full(run.project.state_dir):
                has_changed = await catch_up(run, poll=True)
            # A poll that was under way may have taken the news, and no lane has been filled since.
            was_overtaken = lagged or run.survey.reading is not reading
            return has_changed or was_overtaken or self._is_worth_a_hearing(run.store.all())
        except OrchestratorError as error:
            self._halt = error
        except Exception as bug:
            self._halt = crashed(bug)
        return False

    def _is_worth_a_hearing(self, records: Records) -> bool:
        """A forge without a feed names every issue at each look. So a hearing that changed nothing is the last."""
        if records == self._before_last_hearing or not self._has_news(records):
            return False
        self._before_last_hearing = records
        return True

    def _step(self) -> bool:
        """Start whatever can start. False once nothing runs and nothing is worth waiting for."""
        run = self._run
        run.wake.clear()
        records = run.store.all()
        halts = [self._halt, self._lanes.reap(records), self._reap_turn()]
        self._halt = next(filter(None, halts), None)
        if not self._halt and not run.records_lag and not run.commanded:
            self._lanes.fill(self._options.waits_for)
        if not self._turn and (turn := self._next_turn(records)):
            self._turn = asyncio.create_task(turn)
            self._turn.add_done_callback(lambda _: run.wake.set())
        if self._lanes.tasks or self._turn or (self._merging and self.merge_loop.gating):
            return True
        if self._halt:
            # A landing costs nothing, so what is paid for still lands when the money or a quota has run out.
            is_spent = isinstance(self._halt, PausedUntil | RunOverBudget)
            return is_spent and self._merging and self.merge_loop.awaits_checks(records)
        queue_waits = self._merging and self.merge_loop.waiting(records)
        return queue_waits or self._lanes.waits_on_others or self._expects_more(records)

    def _next_turn(self, records: Records) -> Coroutine[None, None, None] | None:
        """Hearing and landing never run at once. When both are due they alternate, so that neither starves."""
        may_land = self._merging and self.merge_loop.due(records)
        has_priority = bool(self._run.commanded) or not (may_land and self._heard_last)
        self._heard_last = has_priority and self._has_news(records)
        if self._heard_last:
            return self._hear()
        return self.merge_loop.turn() if may_land else None

    def _has_news(self, records: Records) -> bool:
        return self._hearing is not None and self._hearing.due(records)

    async def _hear(self) -> None:
        """After an error it hears no more, and nothing more lands."""
        hearing, self._hearing = self._hearing, None
        assert hearing
        before = self._run.store.all()
        await hearing.turn()
        self._hearing = hearing
        records = self._run.store.all()
        # Without `--watch` the merge loop does not poll for a review. The news may be one.
        if records != before or any(record.wait == "approval" for record in records.values()):
            self.merge_loop.look_again()

    def _reap_turn(self) -> OrchestratorError | None:
        if not self._turn or not self._turn.done():
            return None
        turn, self._turn = self._turn, None
        if error := self._error_of(turn):
            self._merging = False
        return error

    def _error_of(self, task: asyncio.Task[None]) -> OrchestratorError | None:
        """A bug stops the run like any other error, so the calls in flight finish."""
        try:
            with pausing_when_full(self._run.project.state_dir):
                task.result()
        except OrchestratorError as error:
            return error
        except Exception as error:
            return crashed(error)
        return None

    def _expects_more(self, records: Records) -> bool:
        """Whether other processes are still to hand off, or to land, what this one is asked to see landed."""
        run, options = self._run, self._options
        if not options.merge or run.survey.epic.cancelled:
            return False
        covered = [
            record
            for record in records.values()
            if record.member and options.covers(record.id) and options.waits_for(record)
        ]
        if any(record.claim.owner != run.journal.owner and run.journal.alive(record.claim.owner) for record in covered):
            return True
        if options.develop:
            return False
        if options.watch:
            waiting = (record.id for record in run.explain_waits().values() if record.state == "waiting")
            return any(not leaf.cancelled for leaf in map(run.survey.epic.leaves.get, waiting) if leaf)
        # The runner may have handed off and gone since the records were read.
        return run.journal.lock(run.name).holder() is not None or run.store.all() != records

    async def _sleep(self) -> None:
        run, until = self._run, time.monotonic() + _LOOK_S
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S):
                    await run.wake.wait()
            if run.wake.is_set() or run.journal.changed() or time.monotonic() > until:
                return
            if self._merging and not self._turn and self.merge_loop.poll_due:
                return
            if run.crew.changed() and await self.read_mail():
                return

    async def read_mail(self) -> bool:
        """Ack the mail and answer requests for status. A handoff in it is only a reason to look at the journal."""
        states = Counter(record.state for record in self._run.store.all().values() if record.member)
        status = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        return await asyncio.to_thread(self._run.crew.collect, status)
