"""Gates on a leaf's work, and on the target itself."""

import asyncio

from orchestrator.engine.journal import Place
from orchestrator.flows.run import Run
from orchestrator.flows.stopping import Stuck
from orchestrator.flows.work import Work
from orchestrator.steps.steps import red
from orchestrator.workspace.gates import GateResult
from orchestrator.workspace.inspection import broken_workflows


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
