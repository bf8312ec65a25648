"""`doctor`: tries all that a wave needs, and gives a remedy for each fault. One fault hides no other."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from orchestrator.agents.team import Team
from orchestrator.bus.lanes import lane_limit
from orchestrator.commands.checkup.doctor_gates import Progress, compare_with_ci, try_gates
from orchestrator.commands.checkup.trial_calls import trial_calls
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.roles import ALL_ROLES, Role
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.forge.protocol import Check
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.runs.opening import require_gates
from orchestrator.runs.preflight import PreflightSubject, examinations
from orchestrator.sandbox.availability import require_sandbox
from orchestrator.steps.prompts import Prompts
from orchestrator.steps.worker import open_executor
from orchestrator.steps.workflow import leaf_workflow

DoctorPart = Callable[[Project, Git], AsyncIterator[Check]]


async def doctor(project: Project, progress: Progress) -> AsyncIterator[Check]:
    git = Git(project.root)
    own: dict[str, DoctorPart] = {"settings": _settings, "forge": _forge}
    own |= {"sandbox": _sandbox, "agents": _agents} if _embedded(project) else {"workers": _workers}
    own |= {"ci": _ci, "gates": partial(_gates, progress=progress), "set-up": _free_checks}
    shown: set[Check] = set()
    for name, examine in own.items():
        async for check in _caught(name, examine(project, git)):
            # A forge may give one check both as its own and as a free one.
            if check not in shown:
                shown.add(check)
                yield check


async def _caught(name: str, checks: AsyncIterator[Check]) -> AsyncIterator[Check]:
    try:
        async for check in checks:
            yield check
    except OrchestratorError as error:
        yield Check(name, "failed", error.message, error.hint)


async def _free_checks(project: Project, git: Git) -> AsyncIterator[Check]:
    forge = None
    # The forge's own checks say why it cannot be opened.
    with suppress(OrchestratorError):
        forge = await asyncio.to_thread(open_forge, project, git)
    subject = PreflightSubject(project, git, forge, lambda: _base(project, git))
    for name, examine in examinations(lands=True).items():
        async for check in _caught(name, examine(subject)):
            yield check


async def _settings(project: Project, git: Git) -> AsyncIterator[Check]:
    leaf_workflow(project.root)
    Prompts(project.root)
    label = lane_limit(project.settings.limits.lanes, experimental=True)
    if not project.settings_file.exists():
        yield Check("settings", "failed", f"there is no {project.settings_file}", "Run `orchestrator init`.")
    else:
        yield Check("settings", "warning" if label else "ok", label or str(project.settings_file))
    limits = project.settings.limits
    if all(cap is None for cap in (limits.budget_usd, limits.budget_tokens, limits.daily_budget_usd)):
        yield Check("budget", "warning", "none is set", "Set `[limits] budget_usd`, or give `wave --budget`.")


async def _forge(project: Project, git: Git) -> AsyncIterator[Check]:
    for check in await asyncio.to_thread(lambda: open_forge(project, git).checks()):
        yield check


def _roles(project: Project) -> list[Role]:
    """Settings that name each role's agent need none for `setup`, which only `init --agent` asks."""
    return [role for role in ALL_ROLES if role != "setup" or "setup" in project.settings.agents]


async def _agents(project: Project, git: Git) -> AsyncIterator[Check]:
    alike: dict[AgentSettings, list[Role]] = defaultdict(list)
    for role in _roles(project):
        alike[project.settings.agent(role)].append(role)
    team = Team(project)
    callable_roles: list[Role] = []
    try:
        for roles in alike.values():
            name = "agents" if len(roles) > len(ALL_ROLES) // 2 else f"agents ({', '.join(roles)})"
            try:
                yield Check(name, "ok", await team.probe(roles[0]))
                callable_roles += roles
            except OrchestratorError as error:
                yield Check(name, "failed", error.message, error.hint)
    finally:
        await team.close()
    if await _may_run(project):
        async for check in trial_calls(project, callable_roles):
            yield check


async def _sandbox(project: Project, git: Git) -> AsyncIterator[Check]:
    if project.settings.sandbox == "off":
        yield Check("sandbox", "warning", "it is off, so what models write runs with your files and your network")
    else:
        await asyncio.to_thread(require_sandbox, project)
        yield Check("sandbox", "ok", "commands and gates are contained")


async def _may_run(project: Project) -> bool:
    """Whether a model may be paid, or a command run. The check of the sandbox says why not."""
    try:
        if _embedded(project):
            await asyncio.to_thread(require_sandbox, project)
    except UsageError:
        return False
    return True


async def _workers(project: Project, git: Git) -> AsyncIterator[Check]:
    await open_executor(project, git).check(_roles(project))
    yield Check("workers", "ok", "one answered, and has its agents")
    async for check in trial_calls(project, _roles(project)):
        yield check


async def _ci(project: Project, git: Git) -> AsyncIterator[Check]:
    for check in await asyncio.to_thread(compare_with_ci, project, git):
        yield check


async def _gates(project: Project, git: Git, progress: Progress) -> AsyncIterator[Check]:
    require_gates(project)
    if not await _may_run(project):
        yield Check("gates", "warning", "they were not tried, since there is no sandbox")
        return
    base = await asyncio.to_thread(_base, project, git)
    async for check in try_gates(project, git, base, progress):
        yield check


def _base(project: Project, git: Git) -> str:
    try:
        return open_forge(project, git).target(None).head()
    except OrchestratorError:
        if base := git.resolve(project.settings.base):
            return base
        raise


def _embedded(project: Project) -> bool:
    return project.settings.engine.kind == "embedded"
