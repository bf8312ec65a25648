"""`doctor`'s paid check, made where a wave's calls would be: here, or on one of Temporal's workers."""

from collections.abc import AsyncIterator, Collection

from orchestrator.core.extras import require_extra
from orchestrator.core.roles import Role
from orchestrator.core.settings import Project
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git
from orchestrator.steps.model_trials import try_models


async def trial_calls(project: Project, roles: Collection[Role]) -> AsyncIterator[Check]:
    if project.settings.engine.kind == "embedded":
        async for check in try_models(project, roles, booked=True):
            yield check
        return
    require_extra("temporal", "temporalio")
    from orchestrator.engine.temporal.executor import TemporalExecutor

    for check in await TemporalExecutor(project, Git(project.root)).try_models(roles):
        yield check
