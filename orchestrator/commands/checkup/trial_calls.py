"""`doctor`'s paid check, made where a wave's calls would be: here, or on one of Temporal's workers."""

from collections.abc import AsyncIterator, Collection

from orchestrator.core.extras import require_extra
from orchestrator.core.roles import Role
from orchestrator.core.settings import Project
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import DOCTOR, DayOverBudget
from orchestrator.engine.home_budget import day_meter
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git
from orchestrator.steps.model_trials import agents_to_try, over_budget, try_models


async def trial_calls(project: Project, roles: Collection[Role]) -> AsyncIterator[Check]:
    if project.settings.engine.kind == "embedded":
        async for check in try_models(project, roles):
            yield check
    elif agents_to_try(project, roles):
        for check in await _on_a_worker(project, roles):
            yield check


async def _on_a_worker(project: Project, roles: Collection[Role]) -> list[Check]:
    """All its calls are booked here as one."""
    require_extra("temporal", "temporalio")
    from orchestrator.engine.temporal.executor import TemporalExecutor

    executor = TemporalExecutor(project, Git(project.root))
    if project.settings.limits.daily_budget_usd is None:
        return (await executor.try_models(roles)).checks
    agent, role = next(iter(agents_to_try(project, roles).items()))
    try:
        with day_meter(project, DOCTOR, role) as meter:
            async with meter.open(agent.backend or "", agent.model) as tab:
                receipt = await executor.try_models(roles)
                for made in receipt.pulse.tries:
                    tab.add(made.usage or Usage(cost_usd=0))
    except DayOverBudget as error:
        return [over_budget("agents", error)]
    return receipt.checks
