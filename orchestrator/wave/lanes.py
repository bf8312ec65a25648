"""Fills the lanes. Deciding and claiming are one transaction, so two processes never start on one file."""

import asyncio
import dataclasses
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from orchestrator.bus.crew import Lane
from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused, UsageError
from orchestrator.engine.budget import LeafOverBudget
from orchestrator.leaf.record import LeafRecord
from orchestrator.pipeline.flow import take_up
from orchestrator.pipeline.work import Work
from orchestrator.planning.footprint import Footprint
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board, Wait, footprint_of, schedule
from orchestrator.runs import reconcile
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed
from orchestrator.runs.stopping import Steered, stop, update_own
from orchestrator.workspace.disk import disk_full, says_full

# Ctrl-C reaches our git processes a moment before us. What they then fail with must not fail a leaf.
_SIGNAL_LAG_S = 0.05


class Lanes:
    def __init__(self, run: RunContext, count: int, wanted: Callable[[LeafRecord], bool], *, merging: bool) -> None:
        self._run, self._count, self._wanted, self._merging = run, count, wanted, merging
        self._order = rank(run.survey.epic, reconcile.board(run.leaves.all()), count)
        self._freed: set[int] = set()
        self._told: dict[int, Wait] = {}
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self.over_budget: dict[int, LeafOverBudget] = {}
        self.waits_on_others = False
        """Whether a leaf waits for a lane, a leaf or files that another living process has."""

    def fill(self, worth_a_wait: Callable[[LeafRecord], bool]) -> None:
        run = self._run
        with run.journal.db.transaction():
            rows, elsewhere = run.leaves.all(), run.leaves.leases_elsewhere()
            board = self._board(rows, elsewhere)
            decision = schedule(run.survey.epic, self._order, board)
            claims = [claim for number in decision.start if (claim := self._claim(rows[number], board))]
            waits = {n: wait for n, wait in decision.waits.items() if board.only and n in board.only}
            # Only what has changed in our own view is written, or two processes would wake each other for ever.
            news = (reconcile.waiting(rows[n], wait) for n, wait in waits.items() if wait != self._told.get(n))
            run.leaves.save(row for row in news if row != rows[row.id])
        self._told = waits
        for row, lane in claims:
            self._start(row, lane)
        theirs = (row for row in (*rows.values(), *elsewhere) if row.owner != run.journal.owner)
        others = {row.id for row in theirs if worth_a_wait(row) and run.journal.alive(row.owner)}
        held_up = any(others.intersection(wait.on) for wait in waits.values() if not wait.blocked)
        self.waits_on_others = held_up or len(claims) < len(decision.start) or (bool(waits) and not board.free_lanes)

    def reap(self, rows: reconcile.Rows) -> OrchestratorError | None:
        """Forget finished lanes, and end those whose leaf was skipped. Returns what must stop the run, if anything."""
        halt = None
        for leaf, task in list(self.tasks.items()):
            if leaf not in self._freed:
                if rows[leaf].state == "skipped" and rows[leaf].dropped and not task.cancelling():
                    task.cancel()
                continue
            del self.tasks[leaf]
            self._freed.remove(leaf)
            error = None if task.cancelled() else task.exception()
            if isinstance(error, LeafOverBudget):
                self.over_budget[leaf] = error
            elif isinstance(error, OrchestratorError):
                halt = halt or error
            elif error:
                raise error
        return halt

    def _board(self, rows: reconcile.Rows, elsewhere: list[LeafRecord]) -> Board:
        board = reconcile.board(rows, elsewhere)
        busy = self.tasks.keys() | {row.id for row in rows.values() if row.state == "running"}
        wanted = (row.id for row in rows.values() if self._wanted(row) and row.id not in self.over_budget)
        free = max(0, self._count - len(busy))
        return dataclasses.replace(board, active=board.active | busy, free_lanes=free, only=frozenset(wanted))

    def _claim(self, row: LeafRecord, board: Board) -> tuple[LeafRecord, Lane] | None:
        run = self._run
        if not (lane := run.crew.take_lane()):
            return None
        files = footprint_of(run.survey.epic, board, row.id)
        lease = Footprint(files.paths, files.patterns, files.everything).grown(row.touched)
        row = replace(row, state="running", stage=row.stage or "implement", reason="")
        # A leaf that holds files counts as begun, so one that is still to be scouted must hold none.
        row = replace(row, owner=run.journal.owner, lane=lane.number, lease=lease if lease != Footprint() else None)
        run.leaves.save([row])
        return row, lane

    def _start(self, row: LeafRecord, lane: Lane) -> None:
        def free(_: object) -> None:
            lane.release()
            self._freed.add(row.id)
            self._run.wake.set()

        self.tasks[row.id] = asyncio.create_task(self._work(Work(self._run, row, lane)))
        self.tasks[row.id].add_done_callback(free)

    async def _work(self, work: Work) -> None:
        run = self._run
        work.tell("start", work.row.title)
        try:
            await asyncio.to_thread(work.lane.begin, work.leaf)
            await take_up(work, merging=self._merging)
        except Steered:
            pass
        except (Paused, FailedClosed, UsageError, TargetRed) as error:
            lease = None if isinstance(error, LeafOverBudget) else work.row.lease
            with suppress(Steered, OrchestratorError):
                reason = f"paused at {work.stage}: {error.message}"
                update_own(run, work.leaf, state="waiting", reason=reason, owner=None, lane=None, lease=lease)
                work.tell("paused", error.message)
            raise
        except Exception as error:
            if isinstance(error, OSError) and says_full(str(error)):
                raise disk_full(run.project.state_dir) from error
            await asyncio.sleep(_SIGNAL_LAG_S)
            await stop(run, work.leaf, error, work.commit)
