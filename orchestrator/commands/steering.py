"""`skip`, `approve` and `revert`. Each also works beside a running wave."""

import asyncio

from orchestrator.commands.wave import WaveOutcome, drive
from orchestrator.core.settings import Project
from orchestrator.runs.context import Listener
from orchestrator.runs.opening import as_last_run, open_run, require_gates
from orchestrator.steering import reverting, waiving
from orchestrator.wave.coordinator import RunOptions


async def skip(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, release: bool) -> WaveOutcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        await waiving.skip(run, number, release=release)
        return WaveOutcome(run.number, True)


async def approve(project: Project, epic: str | int, leaf: str | int, listener: Listener) -> WaveOutcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        await waiving.approve(run, run.store.get(number))
        return WaveOutcome(run.number, True)


async def revert(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, watch: bool) -> WaveOutcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener, lands=True) as run:
        options = RunOptions(lanes, only=frozenset([number]), watch=watch)
        record = run.store.get(number)
        reverting.require_landed(record)
        if record.state in ("landed", "held"):
            if not record.settled and (halt := (await drive(run, options)).halt):
                raise halt
            await reverting.queue_revert(run, run.store.get(number))
        reverting.warn_of_dependents(run, number)
        driven = await drive(run, options)
        return WaveOutcome(run.number, run.store.get(number).state == "reverted", driven.halt)
