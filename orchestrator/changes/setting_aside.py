"""Keeps one leaf's trouble outside its lane from the others: a bug, or an error of git or the forge.

Nothing shows that it is the leaf's fault, so the leaf does not fail. It sits out the rest of the run.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from orchestrator.changes.stopping import MustWait, stop
from orchestrator.core.crashes import crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError
from orchestrator.runs.blame import may_be_one_leafs, set_aside_if_first
from orchestrator.runs.context import RunContext
from orchestrator.runs.store import Steered

T = TypeVar("T")


@asynccontextmanager
async def setting_aside(run: RunContext, leaf: int) -> AsyncIterator[None]:
    """What concerns the whole run goes on up, and so does a trouble that another leaf has met."""
    try:
        with suppress(Steered), pausing_when_full(run.project.state_dir):
            yield
    except Exception as error:
        trouble = error if isinstance(error, OrchestratorError) else crashed(error)
        if not set_aside_if_first(run, leaf, trouble):
            raise trouble from trouble.__cause__
        record = run.store.get(leaf)
        # A revert that left the queue would be given up. It stays there for the next run.
        if record.state == "ready" and not record.reverting and record.claim.owner == run.journal.owner:
            await stop(run, leaf, MustWait(f"paused at land: {trouble.message}"))
        else:
            run.tell(leaf, "paused", trouble.message)


async def ask_about(
    run: RunContext, leaves: Collection[int], ask: Callable[[Collection[int]], dict[int, T]]
) -> dict[int, T]:
    """One blocking question about many leaves. If it fails, each is asked about alone, to find whose trouble it is."""
    try:
        with pausing_when_full(run.project.state_dir):
            return await asyncio.to_thread(ask, leaves)
    except OrchestratorError as error:
        if not may_be_one_leafs(error):
            raise
        bug = None
    except Exception as error:
        bug = error
    answers: dict[int, T] = {}
    for leaf in leaves:
        async with setting_aside(run, leaf):
            answers |= await asyncio.to_thread(ask, [leaf])
    if bug and run.set_aside.keys().isdisjoint(leaves):
        run.tell_of_bug(bug)
    return answers
