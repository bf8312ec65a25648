"""Opens a run. Whatever can be found wrong for nothing is found before anything is changed or paid for."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from msgspec.structs import replace

from orchestrator.bus.lanes import lane_limit
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.locks import Lock
from orchestrator.core.roles import Role
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.runs.budget_flag import binding_flag, remember_flag, with_budget
from orchestrator.runs.context import Listener, RunContext, RunSetup
from orchestrator.runs.deciding import hear_decisions
from orchestrator.runs.gating import TOLERATE_HINT, check_target
from orchestrator.runs.observing import reconcile_all
from orchestrator.runs.preflight import PreflightSubject, require_sound_setup
from orchestrator.runs.store import Store
from orchestrator.runs.survey import Survey, survey

# Someone who only looks at the runner's lock holds it for an instant.
_LOCK_TRIES = 10


@asynccontextmanager
async def open_run(
    surveyed: Survey,
    listener: Listener,
    roles: Collection[Role] = (),
    *,
    lands: bool = False,
    runner: bool = False,
    budget_usd: float | None = None,
) -> AsyncIterator[RunContext]:
    """A run whose records agree with git and the forge.

    Nothing is written until `roles` are known to be callable and the free checks have passed. A run that may call
    `fix`, or that says it `lands`, also gets those that only landing needs.
    """
    flag = binding_flag(surveyed.project, surveyed.epic.number, budget_usd)
    surveyed.project = with_budget(surveyed.project, flag.usd)
    setup = RunSetup(surveyed)
    try:
        if roles or lands:
            await setup.executor.check(roles)
        warnings = []
        if lands or "fix" in roles:
            subject = PreflightSubject(surveyed.project, surveyed.git, surveyed.forge, surveyed.target.head)
            warnings = await require_sound_setup(subject)
        elif roles:
            warnings = await require_sound_setup(PreflightSubject(surveyed.project, surveyed.git))
        with Journal(surveyed.project.state_dir, write=True) as journal:
            run = RunContext(setup, journal, listener)
            lock = journal.lock(run.name)
            try:
                if runner:
                    await _become_runner(run, lock)
                for warning in warnings:
                    run.tell(None, "warning", warning)
                await reconcile_all(run)
                await hear_decisions(run)
                remember_flag(journal, run.number, flag)
                usd, tokens = run.settings.limits.budget_usd, run.settings.limits.budget_tokens
                run.store.change_epic(lambda epic: replace(epic, budget_usd=usd, budget_tokens=tokens))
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


def as_last_run(project: Project, epic: str | int) -> tuple[Survey, int]:
    """The epic with the deferred issues that its last wave took in, and that wave's lanes."""
    surveyed = survey(project, epic)
    with Journal(project.state_dir, write=False) as journal:
        last = Store(journal, surveyed.epic.number).epic()
    if last and last.with_deferred:
        surveyed = survey(project, epic, include_deferred=True)
    if last and last.lanes:
        return surveyed, last.lanes
    lane_limit(project.settings.limits.lanes, experimental=False)
    return surveyed, project.settings.limits.lanes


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
            "No agent was called. Mend that commit or the gate; `orchestrator doctor` tells if the sandbox is why. "
            + TOLERATE_HINT,
        )
    await asyncio.to_thread(run.target.prepare)
