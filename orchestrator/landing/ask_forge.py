"""Asks the forge what stands between each queued leaf and the target, and acts on the answer."""

import asyncio
import math
from collections.abc import Collection

from orchestrator.changes.proposals import proposal
from orchestrator.changes.setting_aside import ask_about
from orchestrator.changes.stopping import Stuck
from orchestrator.forge.protocol import Standing
from orchestrator.landing.chain import first_sharing
from orchestrator.landing.merge_queue import MergeQueue
from orchestrator.landing.publishing import is_published
from orchestrator.landing.repair_turns import waits_for_repair_of
from orchestrator.landing.setbacks import NeedsRepair, isolating
from orchestrator.landing.stacked import waits_for
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.leaf.stacks import Stacks
from orchestrator.leaf.stages import LANDING
from orchestrator.runs.context import RunContext
from orchestrator.runs.observing import observe

_REVERT_STOPS = "No agent edits a revert, so it stops here. `/orchestrator revert` takes it up again."


async def ask_forge(run: RunContext, queue: MergeQueue, chained: Collection[int]) -> dict[int, Standing]:
    """The leaves that may be in the chain, in order. `chained` are those that are in it now."""
    published = {record.id: record for record in queue.ready(run.store.all()) if is_published(record)}
    if not published:
        return {}

    def ask(leaves: Collection[int]) -> dict[int, Standing]:
        standings = run.target.standings([proposals[leaf] for leaf in leaves])
        return {leaf: standings[leaf] for leaf in leaves}

    proposals = {leaf: proposal(run, record) for leaf, record in published.items()}
    standings = await ask_about(run, list(published), ask)
    offers: dict[int, Standing] = {}
    pending: int | None = None
    # Those in the forge's own queue will land in its order.
    for leaf in sorted(standings, key=lambda leaf: standings[leaf].queued or math.inf):
        async with isolating(run, leaf):
            if _only_waits_in_stack(run, queue, leaf, standings[leaf]):
                continue
            if await _may_chain(run, queue, leaf, standings[leaf], pending, is_chained=leaf in chained):
                offers[leaf] = standings[leaf]
            elif standings[leaf].kind == "pending":
                pending = pending or leaf
    return offers


def _only_waits_in_stack(run: RunContext, queue: MergeQueue, leaf: int, standing: Standing) -> bool:
    """A stacked pull request waits for what those under it wait for, and is worth no poll of its own."""
    record = run.store.own(leaf)
    if not (record.change and record.change.footing) or standing.commanded:
        return False
    if standing.kind not in ("approval", "pending"):
        return False
    stacks = Stacks(run.store.get)
    under = stacks.under(leaf)
    needs_person = standing.kind == "approval" or any(stacks.record(n).wait == "approval" for n in under)
    run.store.apply_own(leaf, events.StandingRead(needs_person, False, standing.others_threads))
    queue.note(leaf, f"{standing.detail}; it {waits_for(under)}")
    if queue.watch:
        queue.poll()
    return True


async def _may_chain(
    run: RunContext, queue: MergeQueue, leaf: int, standing: Standing, pending: int | None, *, is_chained: bool
) -> bool:
    """Act on one standing. `pending` is a leaf ahead in the queue whose checks keep it out of the chain."""
    kind = standing.kind
    may_be_merging = kind in ("pending", "merged", "clear")
    record = run.store.apply_own(leaf, events.StandingRead(kind == "approval", may_be_merging, standing.others_threads))
    if standing.commanded:
        run.commanded.add(leaf)
        queue.no_progress(leaf, f"{standing.detail}, and the forge takes no reply")
        return False
    # After each landing a forge may be unsure of the other leaves for a moment. Their runs go on.
    keeps_place = record.wait == "merge" or is_chained
    if kind == "clear":
        return True
    if kind == "behind":
        # Its checks would start again when the leaf ahead lands.
        if pending and not keeps_place:
            queue.note(leaf, f"in the merge queue, behind #{pending}")
        return keeps_place or not pending
    if kind == "pending":
        if not standing.may_follow:
            queue.note(leaf, standing.detail or "waits for checks")
        queue.poll()
        return keeps_place or standing.may_follow
    if kind == "merged":
        await observe(run)
        queue.no_progress(leaf, "its pull request is merged, but no commit on the target names it")
        return keeps_place
    if kind == "approval":
        queue.note(leaf, standing.detail or "waits for an approval")
        if queue.watch:
            queue.poll()
        return False
    if kind == "refused":
        raise Stuck(standing.detail, redo=LANDING)
    if kind == "requested" and record.reverting:
        await asyncio.to_thread(run.target.answer, proposal(run, record), standing.ref, _REVERT_STOPS)
        raise Stuck(standing.detail, redo=LANDING)
    if turn := first_sharing(frozenset(record.touched), queue.turns().before(record)):
        queue.note(leaf, turn.reason)
        return False
    # Most red checks are a leaf's own fault, and CI is slow. Red again after a repair, it may be a clash.
    is_red_again = kind == "red" and record.change and record.change.repairs
    if is_red_again and (ahead := queue.turns().clash_before(record)):
        queue.note(leaf, waits_for_repair_of(ahead))
        return False
    raise NeedsRepair(await _repair_for(run, record, standing))


async def _repair_for(run: RunContext, record: LeafRecord, standing: Standing) -> Repair:
    """For a standing that is `requested`, `amended` or `red`."""
    assert record.change
    if standing.kind == "requested":
        return Repair("requested", record.change.base, standing.detail, standing.ref)
    head = await asyncio.to_thread(run.target.head)
    if standing.kind == "amended":
        return Repair("amended", head, ref=standing.ref, replaced=standing.replaced)
    return Repair("red", head, standing.detail)
