"""Gates on a leaf's work, and on the target itself."""

import asyncio

from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.journal import Place
from orchestrator.flows.run import Run
from orchestrator.flows.stopping import Stuck
from orchestrator.flows.work import Work
from orchestrator.steps.steps import red
from orchestrator.workspace.gates import GateResult
from orchestrator.workspace.inspection import broken_workflows


class TargetRed(OrchestratorError):
    """The target itself fails the gates, so nothing more may start from it or land on it."""

    def __init__(self, run: Run, commit: str, failure: str) -> None:
        super().__init__(
            f"landing stopped: {run.target.name} is red at {commit[:12]}, where {failure}",
            f"Mend the target, then run `{run.command('wave')}`. All work is kept.",
        )


def describe(failure: GateResult) -> str:
    return f"gate `{failure.name}` is red ({failure.command})\n{failure.output.strip()}\n{failure.advice}".strip()


async def check(run: Run, at: Place, base: str, commit: str, *, landing: bool) -> str:
    """What is red about a change, or nothing."""
    if broken := await asyncio.to_thread(broken_workflows, run.git, base, commit):
        return "\n".join(broken)
    failure = red(await run.steps.gates(at, commit, landing=landing))
    return describe(failure) if failure else ""


async def check_target(run: Run, commit: str, leaf: int | None = None) -> str:
    """What is red about a commit of the target, or nothing. A tree that has passed is not tried again."""
    failure = await run.steps.observe_gates(Place(run.name, leaf, "land", "land/target"), commit)
    return describe(failure) if failure else ""


async def green_head(run: Run, leaf: int) -> str:
    """The commit for a leaf to start from. If someone has pushed a red one, no agent is paid to puzzle over it."""
    head = await asyncio.to_thread(run.target.head)
    if failure := await run.steps.observe_gates(Place(run.name, leaf, "implement", "base"), head, landing=False):
        raise TargetRed(run, head, describe(failure))
    return head


async def until_green(work: Work, name: str, commit: str) -> str:
    """The commit, or a mended one, that passes the gates."""
    fixes = 0
    while True:
        if not await work.advance(commit):
            redo = "implement" if name == "gates" else name.removesuffix("/gates")
            raise Stuck("the diff is empty: the agents changed nothing, so nothing can land", redo=redo)
        failure = await check(work.run, work.place(f"{name}/run"), work.base, commit, landing=False)
        work.tell("gates", failure.partition("\n")[0] or "green")
        if not failure:
            await work.keep_on_branch(commit)
            return commit
        if fixes == work.run.workflow.gate_fixes:
            moved = await asyncio.to_thread(work.run.target.head) != work.base
            waits = any(
                row.state in ("running", "ready") for row in work.run.leaves.all().values() if row.id != work.leaf
            )
            advice = "--from implement" if name == "gates" and (moved or waits) else ""
            raise Stuck(f"after {fixes} fixes, {failure}", redo=name, advice=advice)
        fixes += 1
        commit = (await work.fix(f"{name}/fix-{fixes}", commit, {}, failure=failure)).commit
