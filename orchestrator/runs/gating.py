"""Gates on a change, and on the target itself."""

import asyncio

from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.journal import Place
from orchestrator.leaf.stages import LANDING_GATES, Stage
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import red
from orchestrator.workspace.gates import GateResult
from orchestrator.workspace.inspection import broken_workflows


class TargetRed(OrchestratorError):
    """The target itself fails the gates, so nothing more may start from it or land on it."""

    def __init__(self, run: RunContext, commit: str, failure: str) -> None:
        super().__init__(
            f"landing stopped: {run.target.name} is red at {commit[:12]}, where {failure}",
            f"Mend the target, then run `{run.command('wave')}`. All work is kept.",
        )


def describe(failure: GateResult) -> str:
    return f"gate `{failure.name}` is red ({failure.command})\n{failure.output.strip()}\n{failure.advice}".strip()


async def check(run: RunContext, at: Place, base: str, commit: str, *, landing: bool) -> str:
    """What is red about a change, or nothing."""
    if broken := await asyncio.to_thread(broken_workflows, run.git, base, commit):
        return "\n".join(broken)
    failure = red(await run.steps.gates(at, commit, landing=landing))
    return describe(failure) if failure else ""


async def check_target(run: RunContext, commit: str, leaf: int | None = None) -> str:
    """What is red about a commit of the target, or nothing. A tree that has passed is not tried again."""
    failure = await run.steps.observe_gates(Place(run.name, leaf, Stage.LAND, "land/target"), commit)
    return describe(failure) if failure else ""


async def require_green_start(run: RunContext, leaf: int, head: str) -> None:
    """If someone has pushed a red commit, no agent is paid to puzzle over it."""
    if failure := await run.steps.observe_gates(Place(run.name, leaf, Stage.IMPLEMENT, "base"), head, landing=False):
        raise TargetRed(run, head, describe(failure))


def forget_landing_gates(run: RunContext, leaf: int) -> None:
    """Have them run afresh: their last verdict may have been the machine's fault, or given under other settings."""
    run.journal.retire([step for step in run.journal.steps(run.name, leaf) if step.name == LANDING_GATES])
