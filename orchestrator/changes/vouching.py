"""An outsider's issue is held until a trusted person vouches for its text."""

import asyncio

from orchestrator.core.issues import Issue
from orchestrator.forge.labels import label_vouches
from orchestrator.leaf import events
from orchestrator.leaf.holds import HoldKind, kind_of
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext


def is_outsiders(record: LeafRecord) -> bool:
    """Whether that is why it is held."""
    return record.state == "held" and HoldKind.UNTRUSTED in map(kind_of, record.stop.holds)


async def is_vouched_by_label(run: RunContext, issue: Issue) -> bool:
    return await asyncio.to_thread(label_vouches, run.forge, run.settings.serve.label, issue)


async def take_up_if_vouched(run: RunContext, record: LeafRecord) -> None:
    if is_outsiders(record):
        brief = await asyncio.to_thread(run.forge.brief, record.id)
        if await is_vouched_by_label(run, brief.issue):
            try_again(run, record)


def try_again(run: RunContext, record: LeafRecord) -> None:
    """A lane then judges the issue as it is now. That costs nothing unless someone has vouched for it."""
    with run.journal.db.transaction():
        if run.store.get(record.id) == record:
            run.store.apply(record.id, events.Retried(events.Wishes(), land_afresh=False))
