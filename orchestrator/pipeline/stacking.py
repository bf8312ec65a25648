"""What a lane does differently for a leaf that stands on unlanded ones."""

import asyncio
from typing import NoReturn

from orchestrator.changes.footings import footing_at
from orchestrator.changes.restacking import base_on
from orchestrator.changes.stopping import MustWait, Stuck
from orchestrator.changes.taking_in import across_bases
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, Repair
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.work import Work
from orchestrator.runs.gating import is_green_start
from orchestrator.runs.observing import observe
from orchestrator.steps.steps import Joined


async def footing_to_start_on(work: Work, stacks: Stacks, head: str) -> str:
    """The head, with the leaves under this one. `stacks` must be older than the head."""
    if not (under := stacks.under(work.leaf)):
        return head
    footing = await base_on(work.run, work.leaf, stacks, under, head)
    if footing is None:
        _wait_for_landing(work, stacks, "which cannot be merged with the target yet")
    if not await is_green_start(work.run, work.leaf, footing):
        _wait_for_landing(work, stacks, "with which the target is red")
    return footing


async def base_for_already_done(work: Work) -> str:
    """A commit of the target. What is done only by unlanded work is not done, so the claim waits for that to land."""
    run, base = work.run, work.start.base
    footing = await asyncio.to_thread(footing_at, run.git, base)
    if not footing:
        return base
    stacks = Stacks.of(run.store.all())
    if stacks.under(work.leaf):
        _wait_for_landing(work, stacks, "by which its author finds it already done")
    if all(stacks.record(support.leaf).stands for support in footing.supports):
        return await observe(run)
    reason = "its author found it already done, on top of work that has not landed"
    raise Stuck(reason, redo=Stage.IMPLEMENT, advice="--from implement")


async def join_across_footings(work: Work, name: str, change: Change, need: Repair) -> Joined | None:
    """The change with a person's commits, if a footing sets the two apart."""

    def join() -> list[Joined]:
        joined = across_bases(work.run, work.record, change, need)
        return [joined] if joined else []

    inputs = [change.commit, need.ref, need.replaced]
    joined = await work.run.steps.once(work.place(f"{name}/across"), inputs, list[Joined], join)
    return next(iter(joined), None)


def _wait_for_landing(work: Work, stacks: Stacks, why: str) -> NoReturn:
    """The scheduler does not offer it the same changes to stand on again."""
    under = stacks.under(work.leaf)
    work.apply(events.StandsOn((), refused=stacks.supports(under)))
    raise MustWait(f"waits for {named(under)}, {why}")
