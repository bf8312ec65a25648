"""Runs the gates on a commit. Each sees the commit's tracked files, and of other files only what set-up and the gates
before it made."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.workspace.disk import pausing_when_full
from orchestrator.workspace.worktrees import SetupFailed, Worktree, Worktrees

_POLL_S = 0.05


@dataclass(frozen=True)
class GateResult:
    name: str
    command: str
    passed: bool
    output: str
    seconds: float
    flaky: bool = False
    advice: str = ""
    """For a person, when the sandbox seems to be why it failed."""


async def run_gates(
    worktrees: Worktrees,
    commit: str,
    commands: Mapping[str, str],
    on_line: Callable[[str], None] | None = None,
    contained: bool = True,
) -> list[GateResult]:
    """The gates' results, up to the first that is red twice. Failed set-up is a red gate named `setup`.

    `contained=False` is for a commit that no model has touched.
    """
    timeout_s = worktrees.project.settings.limits.gate_timeout_s

    async def run(worktree: Worktree, name: str) -> GateResult:
        done = await worktree.run(commands[name], timeout_s, on_line)
        output, advice = worktree.explain(commands[name], done)
        return GateResult(name, commands[name], done.ok, output, done.seconds, advice=advice)

    async def run_all(worktree: Worktree) -> list[GateResult]:
        results: list[GateResult] = []
        for name in commands:
            mark = await worktree.mark() if results else None
            result = await run(worktree, name)
            if not result.passed:
                # What the red run left behind must not be what turns the second green.
                if not await worktree.rewind(mark):
                    await worktree.reset(commit)
                    for earlier in results:
                        await run(worktree, earlier.name)
                        await worktree.mark()
                result = replace(again := await run(worktree, name), flaky=again.passed)
            results.append(result)
            if not result.passed:
                break
        return results

    async with _turn(worktrees.project):
        for _ in range(2):
            try:
                async with worktrees.borrow(commit, "gates", contained=contained) as worktree:
                    return await run_all(worktree)
            except SetupFailed as error:
                failure = GateResult("setup", error.command, False, error.output, error.seconds, advice=error.advice)
        return [failure]


@asynccontextmanager
async def _turn(project: Project) -> AsyncIterator[None]:
    """Wait until fewer than `gates_at_once` suites are running, in any process."""
    folder = project.state_dir / "worktrees" / ".turns"
    locks = [Lock(folder / f"{number}.lock") for number in range(project.settings.limits.gates_at_once)]
    with pausing_when_full(folder):
        while not (held := next((lock for lock in locks if lock.take()), None)):
            await asyncio.sleep(_POLL_S)
    try:
        yield
    finally:
        held.release()
