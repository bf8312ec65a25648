"""A forge's own merge queue would land a leaf past a person's word, so the leaf leaves it first."""

import asyncio

from orchestrator.changes.proposals import proposal
from orchestrator.forge.protocol import QueueingTarget
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe


def is_within_reach(run: RunContext, record: LeafRecord) -> bool:
    """Whether it is in our merge queue, and in no other living process's hands."""
    is_ours = record.claim.owner == run.journal.owner or not run.journal.alive(record.claim.owner)
    return record.state == "ready" and is_ours


async def leave_forge_queue(run: RunContext, leaf: int) -> None:
    """Afterwards its record says that it has landed, or that no merge is under way."""
    record = run.store.get(leaf)
    if record.wait != "merge" or not is_within_reach(run, record):
        return
    if isinstance(run.target, QueueingTarget):
        await asyncio.to_thread(run.target.take_out, proposal(run, record))
    await observe(run)
    with run.journal.db.transaction():
        if is_within_reach(run, run.store.get(leaf)):
            run.store.apply(leaf, events.StandingRead(awaits_approval=False, may_be_merging=False))
