"""Keeps each queued leaf on what it should stand on, as the leaves under it land, change or are dropped."""

import asyncio

from orchestrator.changes import branches
from orchestrator.changes.restacking import restacked
from orchestrator.changes.stopping import LacksBlockers
from orchestrator.landing.merge_queue import MergeQueue
from orchestrator.landing.setbacks import NeedsRepair
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.runs.context import RunContext


async def keep_in_place(run: RunContext, queue: MergeQueue, leaf: int) -> bool:
    """Whether it is in its place now, and so may be published."""
    record = run.store.own(leaf)
    change = record.change
    if not change or change.revert or not (record.stands_on or change.footing):
        return True
    stacks = Stacks(run.store.get)
    if lacking := stacks.lacking(leaf, record.needs):
        raise LacksBlockers(lacking)
    under = stacks.under(leaf)
    placed = await restacked(run, record, change)
    if isinstance(placed, Repair):
        raise NeedsRepair(placed)
    if placed is None:
        if record.queue.proposed != change.commit:
            queue.note(leaf, waits_for(under))
        return False
    if placed != change:
        await _take_move(run, record, placed)
        run.tell(leaf, "updated", f"moved onto {named(under) or run.target.name}")
    run.store.apply_own(leaf, events.StandsOn(under))
    return True


def waits_for(under: tuple[int, ...]) -> str:
    return f"stands on {named(under)}, and lands after that" if under else "waits to be moved onto the target"


async def _take_move(run: RunContext, record: LeafRecord, moved: Change) -> None:
    # Git follows a renamed file, so the leaf may now touch other paths, and protected ones.
    touched = await asyncio.to_thread(run.git.changed, moved.base, moved.commit)
    tip = await asyncio.to_thread(branches.put, run.git, record, moved.commit)
    run.store.apply_own(
        record.id, events.BroughtUpToDate(moved), events.Advanced(tuple(touched)), events.BranchMoved(tip)
    )
