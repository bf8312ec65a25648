"""`wave` and `merge`: check everything that is free to check, then drive the epic."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from orchestrator.bus.lanes import lane_limit
from orchestrator.changes.issues import read_issue
from orchestrator.changes.stopping import Held, Withdrawn
from orchestrator.changes.unwanted import name_unwanted
from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import Project
from orchestrator.forge.local.forge import LocalForge
from orchestrator.landing.after_landing import post_status
from orchestrator.leaf.record import LeafRecord
from orchestrator.pipeline.flow import refuse_untrusted
from orchestrator.pipeline.scout import scout, unscouted
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import schedule
from orchestrator.runs import waiting
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import as_last_run, open_run, require_gates, require_green_target
from orchestrator.runs.survey import Survey, survey
from orchestrator.steering.hearing import Hearing, begin_hearing
from orchestrator.wave.coordinator import RunOptions
from orchestrator.wave.outage import drive_through_outages


@dataclass(frozen=True)
class WaveOutcome:
    epic: int
    done: bool
    """Whether all that was asked is done."""
    halt: OrchestratorError | None = None
    """What stopped the run early."""

    @property
    def exit_code(self) -> int:
        if self.halt:
            return self.halt.exit_code
        return 0 if self.done else 1


@dataclass(frozen=True)
class Driven:
    records: list[LeafRecord]
    """Of the leaves that this process answers for."""
    halt: OrchestratorError | None
    open_tasks: tuple[str, ...]
    cut_short: bool
    """Whether the epic is cancelled, has lost every leaf, or cannot all be read."""

    @property
    def finished(self) -> bool:
        return not self.cut_short and all(map(waiting.finished, self.records))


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
    stack: bool = False,
    watch: bool = False,
    include_deferred: bool = False,
) -> WaveOutcome:
    """`stack` is for a run that does not `merge`. Any other stacks as the settings say."""
    if stack and not project.settings.limits.stack_depth:
        raise UsageError("--stack does nothing while [limits] stack_depth is 0", "Raise it, or leave out --stack.")
    count = project.settings.limits.lanes if lanes is None else lanes
    label = lane_limit(count, experimental_lanes)
    require_gates(project)
    surveyed = await asyncio.to_thread(survey, project, epic, include_deferred=include_deferred)
    chosen = frozenset(map(surveyed.leaf, only)) or None
    async with open_run(surveyed, listener, WAVE_ROLES, runner=True, budget_usd=budget_usd) as run:
        options = RunOptions(count, merge=merge, only=chosen, watch=watch, stack=merge or stack)
        return await _answering_reviews(run, work_through(run, options, label, include_deferred=include_deferred))


async def work_through(run: RunContext, options: RunOptions, label: str, *, include_deferred: bool) -> WaveOutcome:
    """`label` is what `lane_limit` says of the lanes."""
    run.store.change_epic(
        lambda last: replace(last, lanes=options.lanes, lanes_label=label, with_deferred=include_deferred)
    )
    for warning in filter(None, [label, *run.survey.epic.warnings]):
        run.tell(None, "warning", warning)
    if options.stack and run.settings.limits.stack_depth and not run.survey.can_stack:
        run.tell(None, "warning", "the forge has no `shows_stacks`, so each leaf waits for its blockers to land")
    if not options.merge:
        return await _hand_off_only(run, options)
    driven = await drive(run, options)
    tasks_left = () if options.only else driven.open_tasks
    if tasks_left:
        advice = f"Do and tick them, or give each an issue; then run `{run.command('wave')}`."
        run.tell(None, "warning", f"the epic stays open for tasks with no issue: {'; '.join(tasks_left)}. {advice}")
    return WaveOutcome(run.number, driven.finished and not tasks_left, driven.halt)


async def merge(project: Project, epic: str | int, listener: Listener, *, watch: bool = False) -> WaveOutcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    async with open_run(surveyed, listener, ["resolve", "fix", "review", "skeptic", "verify"]) as run:
        return await _answering_reviews(run, _merge_ready(run, RunOptions(lanes, develop=False, watch=watch)))


async def _merge_ready(run: RunContext, options: RunOptions) -> WaveOutcome:
    driven = await drive(run, options)
    return WaveOutcome(run.number, driven.finished, driven.halt)


async def _answering_reviews(run: RunContext, work: Awaitable[WaveOutcome]) -> WaveOutcome:
    """Also answer `/orchestrator review` on people's pull requests: now and then, and at the end."""
    if isinstance(run.forge, LocalForge):
        return await work
    # It loads all the code for pull requests, which the local forge has none of.
    from orchestrator.branch_review.requests import ReviewRequests, answering

    requests = ReviewRequests(run.project, run.git, run.forge)
    look = partial(requests.look, partial(run.tell, None, "warning"))
    async with answering(look):
        outcome = await work
        if not outcome.halt:
            await look()
    return outcome


async def scout_all(surveyed: Survey, listener: Listener) -> None:
    """Estimate the footprints that no issue names, and keep them for `wave`."""
    async with open_run(surveyed, listener, ["scout"], runner=True) as run:
        lanes = asyncio.Semaphore(max(1, run.settings.limits.lanes))

        async def one(record: LeafRecord) -> None:
            async with lanes:
                with suppress(Held, Withdrawn):
                    brief = await read_issue(run, record.id)
                    await refuse_untrusted(run, brief.issue, record.steering.approved)
                    scouted = await scout(run, brief)
                    with run.journal.db.transaction():
                        if _is_idle(run.store.get(record.id)):
                            run.store.apply(record.id, scouted)

        await gather_all(
            one(record) for record in run.store.all().values() if _is_idle(record) and unscouted(run, record)
        )
        run.explain_waits()


async def drive(run: RunContext, options: RunOptions, hearing: Hearing | None = None) -> Driven:
    hearing = hearing or await begin_hearing(run)
    # A revert may be what mends a red target.
    covered = [record for record in run.store.all().values() if options.covers(record.id) and not record.reverting]
    if any(_is_idle(record) or (record.member and record.state == "ready") for record in covered):
        await require_green_target(run)
    await asyncio.to_thread(run.crew.join, options.lanes)
    coordinator, halt = await drive_through_outages(run, options, hearing)
    await coordinator.read_mail()
    records = [record for record in run.explain_waits().values() if options.covers(record.id)]
    if not (options.develop or options.watch):
        records = [record for record in records if record.id in coordinator.merge_loop.handled]
    await name_unwanted(run)
    await post_status(run)
    epic = run.survey.epic
    cut_short = bool(epic.cancelled or not epic.leaves or run.survey.reading.faults)
    return Driven(records, halt, coordinator.merge_loop.closer.open_tasks, cut_short)


async def _hand_off_only(run: RunContext, options: RunOptions) -> WaveOutcome:
    hearing = await begin_hearing(run)
    started = _startable(run, options)
    driven = await drive(run, dataclasses.replace(options, only=started), hearing)
    if options.stack:
        started -= _idle(run)
    not_started = (options.only or frozenset()) - started
    refused = any(run.store.get(number).state not in ("ready", "landed") for number in not_started)
    stopped = any(record.state in ("failed", "held") for record in driven.records)
    return WaveOutcome(run.number, not (refused or stopped or run.survey.epic.cancelled), driven.halt)


def _startable(run: RunContext, options: RunOptions) -> frozenset[int]:
    """One wave: every leaf that waits for nothing but a lane. With stacks, any leaf may come to that."""
    if options.stack:
        return frozenset(filter(options.covers, _idle(run)))
    epic, board = run.survey.epic, waiting.board(run.store.all(), run.store.leases_elsewhere())
    unlimited = dataclasses.replace(board, free_lanes=len(epic.leaves), only=options.only)
    return frozenset(schedule(epic, rank(epic, board, options.lanes), unlimited).start)


def _idle(run: RunContext) -> set[int]:
    return {record.id for record in run.store.all().values() if _is_idle(record)}


def _is_idle(record: LeafRecord) -> bool:
    return record.member and record.state in ("waiting", "blocked")
