"""`replay`: rewinds one leaf, or every failed one, and lands it."""

import asyncio

from orchestrator.commands.wave import WaveOutcome, drive
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import Project
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stages import Stage
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import as_last_run, open_run, require_gates
from orchestrator.steering.rewinding import request_digest, rewind_if_asked
from orchestrator.wave.coordinator import RunOptions


async def replay(
    project: Project,
    epic: str | int,
    leaf: str | int | None,
    listener: Listener,
    *,
    stage: str | None = None,
    model: str | None = None,
    note: str | None = None,
    budget_usd: float | None = None,
    watch: bool = False,
) -> WaveOutcome:
    """With no `leaf`, every failed one."""
    if stage is not None and stage not in list(Stage):
        raise UsageError(f"--from takes {', '.join(Stage)}, not `{stage}`")
    start = Stage(stage) if stage else None
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    named = None if leaf is None else surveyed.leaf(leaf)
    async with open_run(surveyed, listener, WAVE_ROLES, budget_usd=budget_usd) as run:
        if named is None:
            numbers = await _rewind_failed(run, start, model, note)
        else:
            numbers = frozenset([named])
            await rewind_if_asked(run, run.store.get(named), start, model, note)
        driven = await drive(run, RunOptions(lanes, only=numbers, watch=watch))
        is_done = all(_is_done(run.store.get(number)) for number in numbers)
        return WaveOutcome(run.number, is_done, driven.halt)


def _is_done(record: LeafRecord) -> bool:
    return record.state == "landed" or (record.state == "closed" and record.said.already_done is not None)


async def _rewind_failed(run: RunContext, stage: Stage | None, model: str | None, note: str | None) -> frozenset[int]:
    """The failed leaves, and those that an interrupted `replay` with these options has already rewound."""
    request, numbers = request_digest(stage, model, note), set()
    for record in run.store.all().values():
        is_under_way = record.steering.replayed == request and record.state in ("waiting", "blocked", "ready")
        if record.member and (record.state == "failed" or is_under_way):
            numbers.add(record.id)
            try:
                await rewind_if_asked(run, record, stage, model, note)
            except (UsageError, FailedClosed) as error:
                run.tell(record.id, "warning", f"it is not replayed: {error.message}. {error.hint}")
    if not numbers:
        run.tell(None, "warning", "no leaf has failed, so there is nothing to replay")
    return frozenset(numbers)
