"""`wave` and `merge`: check everything that is free to check, then drive the epic."""

import asyncio
import dataclasses
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.bus.lanes import lane_limit
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.settings import Project
from orchestrator.engine.records import LeafRecord
from orchestrator.flows import reconcile
from orchestrator.flows.coordinator import Coordinator, Duty
from orchestrator.flows.leaf import refuse_untrusted
from orchestrator.flows.opening import ROLES, as_last_run, open_run, require_gates, require_green_target, with_budget
from orchestrator.flows.run import Listener, Run
from orchestrator.flows.scouting import scout, unscouted
from orchestrator.flows.settling import post_status
from orchestrator.flows.stopping import Held, Withdrawn, read_issue
from orchestrator.flows.survey import Survey, survey
from orchestrator.flows.together import together
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import schedule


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
        duty = Duty(lanes, merge=merge, only=chosen, watch=watch, adopt=not include_deferred)
        if not merge:
            duty = dataclasses.replace(duty, only=_startable(run, duty))
        rows, halt = await drive(run, duty)
        if merge:
            return Outcome(run.number, all(map(reconcile.finished, rows)), halt)
        started = duty.only or frozenset()
        refused = [n for n in chosen or () if n not in started and run.leaves.get(n).state not in ("ready", "landed")]
        return Outcome(run.number, not refused and not any(row.state in ("failed", "held") for row in rows), halt)


async def merge(project: Project, epic: str | int, listener: Listener, *, watch: bool = False) -> Outcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    async with open_run(surveyed, listener, ["resolve", "fix", "review", "skeptic"]) as run:
        rows, halt = await drive(run, Duty(lanes, develop=False, watch=watch, adopt=False))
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
        await together(one(row) for row in idle if unscouted(run, row))
        run.explain_waits()


async def drive(run: Run, duty: Duty) -> tuple[list[LeafRecord], OrchestratorError | None]:
    """The rows of the leaves that this process answers for, and what stopped it early."""
    # A revert may be what mends a red target.
    rows = (row for row in run.leaves.all().values() if row.member and not row.reverting)
    if any(duty.covers(row.id) and row.state in ("waiting", "blocked", "ready") for row in rows):
        await require_green_target(run)
    await asyncio.to_thread(run.crew.join, duty.lanes)
    coordinator = Coordinator(run, duty)
    halt = await coordinator.drive()
    await coordinator.read_mail()
    everything = duty.develop or duty.watch
    ours = [row for row in run.explain_waits().values() if everything or row.id in coordinator.merge_loop.handled]
    await post_status(run)
    return [row for row in ours if duty.covers(row.id)], halt


def _startable(run: Run, duty: Duty) -> frozenset[int]:
    """One wave: every leaf that waits for nothing but a lane."""
    epic, board = run.survey.epic, reconcile.board(run.leaves.all(), run.leaves.leases_elsewhere())
    unlimited = dataclasses.replace(board, free_lanes=len(epic.leaves), only=duty.only)
    return frozenset(schedule(epic, rank(epic, board, duty.lanes), unlimited).start)
