"""Lands one leaf: merged with the target as it is now, gated on that exact tree, cleared, moved by compare-and-swap."""

import asyncio
from typing import assert_never

from msgspec.structs import replace

from orchestrator.engine.journal import Place
from orchestrator.landing.facts import candidate_facts, leaf_facts, target_facts
from orchestrator.leaf import events
from orchestrator.leaf.clearance import Blocked, Cleared, OnHold, Refused, TargetFacts, Ungated, Unwanted, clearance
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stages import LANDING, LANDING_GATES, Stage
from orchestrator.runs import branches
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check, check_target, forget_landing_gates
from orchestrator.runs.observing import observe
from orchestrator.runs.proposals import proposal, propose
from orchestrator.runs.stopping import Held, LacksBlockers, Stuck, Withdrawn
from orchestrator.steps.trailers import message


class NeedsRepair(Exception):
    def __init__(self, need: Repair) -> None:
        self.need = need


async def land(run: RunContext, leaf: int, change: Change) -> bool:
    """Offer the target a green tree. False if it neither took it nor moved. Whether it landed is read from git."""
    async with run.locked_target():
        head = await observe(run)
        record = run.store.apply_own(leaf, events.QueueWaits("gating the merged tree"))
        target = await target_facts(run, record, change, head)
        commit = await _commit(run, target, [head], proposal(run, record).message)
        verdict = await _clear(run, leaf, commit, target)
        assert commit
        if isinstance(verdict, Ungated):
            forget_landing_gates(run, leaf)
        await _gate(run, leaf, head, commit)
        if isinstance(verdict, Ungated):
            # The gates took time, in which people may have acted.
            if await observe(run) != head:
                return True
            verdict = await _clear(run, leaf, commit, target)
        if isinstance(verdict, Cleared):
            await _put_on_target(run, leaf, verdict)
        return await observe(run) != head


async def bring_up_to_date(run: RunContext, leaf: int, change: Change) -> bool:
    """Merge the target into the leaf's branch, as a branch rule asks. False if it holds the target already."""
    head = await observe(run)
    record = run.store.own(leaf)
    target = await target_facts(run, record, change, head)
    if target.holds_base and await asyncio.to_thread(run.git.is_ancestor, head, change.commit):
        return False
    await _clear(run, leaf, await _commit(run, target, [head], "Trial"), target)
    text = message(
        run.number, leaf, f"Merge {run.target.name}", revert=change.revert, identity=record.identity, base=head
    )
    merged = await _commit(run, target, [change.commit, head], text)
    assert merged
    await _gate(run, leaf, head, merged)
    await asyncio.to_thread(run.steps.keep, leaf, merged)
    tip = await asyncio.to_thread(branches.put, run.git, record, merged)
    updated = events.BroughtUpToDate(replace(change, base=head, commit=merged))
    await publish(run, run.store.apply_own(leaf, updated, events.BranchMoved(tip)))
    run.tell(leaf, "updated", f"merged {run.target.name} into it")
    return True


async def publish(run: RunContext, record: LeafRecord) -> None:
    """Make sure that the forge has the leaf's commit, as ready to merge."""
    if record.change and record.proposed != record.change.commit:
        run.store.apply_own(record.id, events.Published(await asyncio.to_thread(propose, run, record)))


async def _commit(run: RunContext, target: TargetFacts, parents: list[str], text: str) -> str | None:
    """A commit of the target with the change, unless they conflict."""
    return None if target.conflicts else await asyncio.to_thread(run.git.commit, target.tree_with_change, parents, text)


async def _clear(run: RunContext, leaf: int, commit: str | None, target: TargetFacts) -> Cleared | Ungated:
    """Ask for clearance. Any answer but these two takes the leaf out of the queue."""
    record = run.store.own(leaf)
    facts = None if record.reverting else await leaf_facts(run, record, target.head)
    candidate = await candidate_facts(run, commit) if commit else None
    verdict = clearance(run.store.own(leaf), candidate, target, facts)
    match verdict:
        case Cleared() | Ungated():
            return verdict
        case Repair():
            raise NeedsRepair(verdict)
        case Unwanted(issue, taken):
            raise Withdrawn(issue, taken)
        case Blocked(by):
            raise LacksBlockers(by)
        case OnHold(holds):
            raise Held(holds)
        case Refused(reason):
            raise Stuck(reason, redo=LANDING)
        case _:
            assert_never(verdict)


async def _gate(run: RunContext, leaf: int, head: str, merged: str) -> None:
    if failure := await check(run, Place(run.name, leaf, Stage.LAND, LANDING_GATES), head, merged, landing=True):
        if already := await check_target(run, head):
            forget_landing_gates(run, leaf)
            raise TargetRed(run, head, already)
        raise NeedsRepair(Repair("red", head, failure))


async def _put_on_target(run: RunContext, leaf: int, cleared: Cleared) -> None:
    """The one door to the target."""
    if cleared.warning:
        run.tell(leaf, "warning", cleared.warning)
    record = run.store.apply_own(leaf, events.MergeBegun())
    await asyncio.to_thread(run.target.land, proposal(run, record), cleared.head, cleared.commit)
