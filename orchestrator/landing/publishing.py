"""Puts a leaf's commit on the forge, as ready to merge."""

import asyncio

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.changes.proposals import propose
from orchestrator.changes.replies import send_reply
from orchestrator.landing.trial_merge import MergedLeaf, require_fit, try_on
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe


def is_published(record: LeafRecord) -> bool:
    return record.change is not None and record.queue.proposed == record.change.commit


async def publish(run: RunContext, record: LeafRecord) -> None:
    if record.change and not is_published(record):
        while (url := await asyncio.to_thread(propose, run, record)) is None:
            if record.stands_on:
                # The leaves under it must move first.
                return
            # Its base has left the target, so clearance says what it needs, unless that base is back by now.
            require_fit(await try_on(run, record.id, await observe(run)))
        record = run.store.apply_own(record.id, events.Published(url))
    await send_reply(run, record)


async def bring_up_to_date(run: RunContext, leaf: int, trial: MergedLeaf) -> str | None:
    """Put the trial's green tree on the leaf's branch, as a rule asks. Returns the commit, unless it is up to date."""
    record, head = run.store.own(leaf), trial.onto
    change = record.change
    assert change
    if await asyncio.to_thread(run.git.is_ancestor, head, change.commit):
        return None
    text = run.commit_style.message(record, f"Merge {run.target.name}", revert=change.revert, base=head)
    merged = await asyncio.to_thread(run.git.commit, trial.tree, [change.commit, head], text)
    await asyncio.to_thread(run.steps.keep, leaf, merged)
    tip = await asyncio.to_thread(branches.put, run.git, record, merged)
    updated = events.BroughtUpToDate(replace(change, base=head, commit=merged, handed_off=change.version))
    await publish(run, run.store.apply_own(leaf, updated, events.BranchMoved(tip)))
    run.tell(leaf, "updated", f"merged {run.target.name} into it")
    return merged
