"""`wave` and `merge`: check everything that is free to check, then drive the epic."""

import asyncio
import dataclasses
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.bus.lanes import lane_limit
from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.settings import Project
from orchestrator.landing.settle import post_status
from orchestrator.leaf.record import LeafRecord
from orchestrator.pipeline.flow import refuse_untrusted
from orchestrator.pipeline.scout import scout, unscouted
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import schedule
from orchestrator.runs import reconcile
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import ROLES, as_last_run, open_run, require_gates, require_green_target, with_budget
from orchestrator.runs.stopping import Held, Withdrawn, read_issue
from orchestrator.runs.survey import Survey, survey
from orchestrator.wave.coordinator import Coordinator, RunOptions


@dataclass(frozen=True)
class Outcome:
    epic: int
    done: bool
    """Whether all that was asked is done."""
    halt: OrchestratorError | None = None
    """What stopped the run early."""

    @property
    def exit_code(self) -> int:
        return self.halt.exit_code if self.halt else 0 if self.done else 1


async def wave(
    project: Project,
    epic: str | int,
    listener: Listener,
    *,
    lanes: int | None = None,
    experimental_lanes: bool = False,
    budget_usd: float | None = None,
    only: Collection[str | int] = (),
    merge: bool = True,
    watch: bool = False,
    include_deferred: bool = False,
) -> Outcome:
    project = with_budget(project, budget_usd)
    limits = project.settings.limits
    lanes = limits.lanes if lanes is None else lanes
    label = lane_limit(lanes, experimental_lanes)
    require_gates(project)
    surveyed = await asyncio.to_thread(survey, project, epic, include_deferred=include_deferred)
    chosen = frozenset(map(surveyed.leaf, only)) or None
    async with open_run(surveyed, listener, ROLES, runner=True) as run:
        run.note_epic(lanes=lanes, lanes_label=label, budget_usd=limits.budget_usd, budget_tokens=limits.budget_tokens)
        run.note_epic(budget_flag_usd=budget_usd, with_deferred=include_deferred)
        for warning in filter(None, [label, *surveyed.epic.warnings]):
            run.tell(None, "warning", warning)
        options = RunOptions(lanes, merge=merge, only=chosen, watch=watch, adopt=not include_deferred)
        if not merge:
            options = dataclasses.replace(options, only=_startable(run, options))
        rows, halt = await drive(run, options)
        if merge:
            return Outcome(run.number, all(map(reconcile.finished, rows)), halt)
        started = options.only or frozenset()
        refused = [n for n in chosen or () if n not in started and run.leaves.get(n).state not in ("ready", "landed")]
        return Outcome(run.number, not refused and not any(row.state in ("failed", "held") for row in rows), halt)


async def merge(project: Project, epic: str | int, listener: Listener, *, watch: bool = False) -> Outcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    async with open_run(surveyed, listener, ["resolve", "fix", "review", "skeptic"]) as run:
        rows, halt = await drive(run, RunOptions(lanes, develop=False, watch=watch, adopt=False))
        return Outcome(run.number, all(map(reconcile.finished, rows)), halt)


async def scout_all(surveyed: Survey, listener: Listener) -> None:
    """Estimate the footprints that no issue names, and keep them for `wave`."""
    async with open_run(surveyed, listener, ["scout"], runner=True) as run:
        lanes = asyncio.Semaphore(max(1, run.settings.limits.lanes))

        async def one(row: LeafRecord) -> None:
            async with lanes:
                with suppress(Held, Withdrawn):
                    brief = await read_issue(run, row.id)
                    refuse_untrusted(brief.issue, row.approved)
                    run.leaves.update(row.id, **await scout(run, brief))

        idle = (row for row in run.leaves.all().values() if row.member and row.state in ("waiting", "blocked"))
        await gather_all(one(row) for row in idle if unscouted(run, row))
        run.explain_waits()


async def drive(run: RunContext, options: RunOptions) -> tuple[list[LeafRecord], OrchestratorError | None]:
    """The rows of the leaves that this process answers for, and what stopped it early."""
    # A revert may be what mends a red target.
    rows = (row for row in run.leaves.all().values() if row.member and not row.reverting)
    if any(options.covers(row.id) and row.state in ("waiting", "blocked", "ready") for row in rows):
        await require_green_target(run)
    await asyncio.to_thread(run.crew.join, options.lanes)
    coordinator = Coordinator(run, options)
    halt = await coordinator.drive()
    await coordinator.read_mail()
    everything = options.develop or options.watch
    ours = [row for row in run.explain_waits().values() if everything or row.id in coordinator.merge_loop.handled]
    await post_status(run)
    return [row for row in ours if options.covers(row.id)], halt


def _startable(run: RunContext, options: RunOptions) -> frozenset[int]:
    """One wave: every leaf that waits for nothing but a lane."""
    epic, board = run.survey.epic, reconcile.board(run.leaves.all(), run.leaves.leases_elsewhere())
    unlimited = dataclasses.replace(board, free_lanes=len(epic.leaves), only=options.only)
    return frozenset(schedule(epic, rank(epic, board, options.lanes), unlimited).start)
