"""Opens a run. Whatever can be found wrong for nothing is found before anything is changed or paid for."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from msgspec.structs import replace

from orchestrator.bus.lanes import lane_limit
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project, Role
from orchestrator.engine.journal import Journal
from orchestrator.runs.context import Listener, RunContext, RunSetup
from orchestrator.runs.gating import check_target
from orchestrator.runs.store import Leaves
from orchestrator.runs.survey import Survey, survey

ROLES: tuple[Role, ...] = ("implement", "review", "skeptic", "fix", "verify", "resolve", "scout", "plan", "integrate")
# Someone who only looks at the runner's lock holds it for an instant.
_LOCK_TRIES = 10


@asynccontextmanager
async def open_run(
    surveyed: Survey, listener: Listener, roles: Iterable[Role] = (), *, runner: bool = False
) -> AsyncIterator[RunContext]:
    """A run whose rows agree with git and the forge. Nothing is written until `roles` are known to be callable."""
    setup = RunSetup(surveyed)
    try:
        warnings = await setup.executor.check(roles) if roles else []
        with Journal(surveyed.project.state_dir, write=True) as journal:
            run = RunContext(setup, journal, listener)
            lock = journal.lock(run.name)
            try:
                if runner:
                    await _become_runner(run, lock)
                for warning in warnings:
                    run.tell(None, "warning", warning)
                await run.reconcile()
                yield run
            finally:
                lock.release()
    finally:
        await setup.executor.close()


async def _become_runner(run: RunContext, lock: Lock) -> None:
    for _ in range(_LOCK_TRIES):
        if lock.take():
            return
        await asyncio.sleep(0.02)
    raise FailedClosed(
        f"{run.name} is already being run by process {lock.holder()}",
        f"Watch it with `{run.command('status')}`, or end that process first.",
    )


def as_last_run(project: Project, epic: str | int, budget_usd: float | None = None) -> tuple[Survey, int]:
    """The epic under the budget and the lanes of its last wave, with the deferred issues that that wave took in."""
    surveyed = survey(project, epic)
    with Journal(project.state_dir, write=False) as journal:
        last = Leaves(journal, surveyed.epic.number).epic()
    if last and last.with_deferred:
        surveyed = survey(project, epic, include_deferred=True)
    if budget_usd is None and last:
        budget_usd = last.budget_flag_usd
    surveyed.project = with_budget(project, budget_usd)
    if last and last.lanes:
        return surveyed, last.lanes
    lane_limit(project.settings.limits.lanes, experimental=False)
    return surveyed, project.settings.limits.lanes


def with_budget(project: Project, budget_usd: float | None) -> Project:
    if budget_usd is None:
        return project
    if not 0 <= budget_usd < float("inf"):
        raise UsageError(f"--budget must be an amount in dollars, not {budget_usd}")
    settings = project.settings
    return replace(project, settings=replace(settings, limits=replace(settings.limits, budget_usd=budget_usd)))


def require_gates(project: Project) -> None:
    if not project.settings.gates:
        raise UsageError(
            f"no gates are configured in {project.settings_file}, so nothing could show that a tree is green",
            'Add one under [gates], such as test = "pytest -q". `orchestrator init` writes a first settings file.',
        )


async def require_green_target(run: RunContext) -> None:
    head = await asyncio.to_thread(run.target.head)
    if failure := await check_target(run, head):
        raise UsageError(
            f"{run.target.name} is red as it stands, at {head[:12]}: {failure}",
            "No agent was called. Mend that commit or the gate; `orchestrator doctor` tells if the sandbox is why.",
        )
    await asyncio.to_thread(run.target.prepare)
