"""Gates on a leaf's work, with `fix` for a red one."""

import asyncio

from orchestrator.pipeline.work import Work
from orchestrator.runs.gating import check
from orchestrator.runs.stopping import Stuck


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
