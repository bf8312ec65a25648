"""One leaf's way onto the target: merged with a tree, gated on the result, cleared, moved by compare-and-swap."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, assert_never

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.changes.proposals import proposal, propose
from orchestrator.changes.stopping import Held, LacksBlockers, Stuck, Withdrawn
from orchestrator.engine.journal import Place
from orchestrator.forge.protocol import Proposal, QueueingTarget
from orchestrator.landing.facts import candidate_facts, leaf_facts, target_facts
from orchestrator.landing.setbacks import NeedsRepair
from orchestrator.leaf import events
from orchestrator.leaf.clearance import Blocked, Clearance, Cleared, OnHold, Unfit, Ungated, Unwanted, clearance
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.leaf.stages import LANDING, LANDING_GATES, Stage
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check, check_target, forget_landing_gates
from orchestrator.runs.observing import observe


@dataclass(frozen=True)
class MergedLeaf:
    """A leaf merged onto a commit, and what clearance says of that."""

    onto: str
    commit: str | None
    """None if they conflict."""
    tree: str
    verdict: Clearance

    @property
    def fits(self) -> bool:
        return isinstance(self.verdict, Cleared | Ungated)


async def try_on(run: RunContext, leaf: int, onto: str) -> MergedLeaf:
    """Merge and ask for clearance, with facts read afresh. `onto` is the target's head, or what it will become."""
    record = run.store.own(leaf)
    assert record.change
    target = await target_facts(run, record, record.change, onto)
    tree, text = target.tree_with_change, proposal(run, record).message
    commit = None if target.conflicts else await asyncio.to_thread(run.git.commit, tree, [onto], text)
    facts = None if record.reverting else await leaf_facts(run, record, onto)
    candidate = await candidate_facts(run, commit) if commit else None
    return MergedLeaf(onto, commit, tree, clearance(run.store.own(leaf), candidate, target, facts))


def require_fit(trial: MergedLeaf) -> None:
    """For a trial on the target's head: any other verdict than these two takes the leaf out of the queue."""
    match trial.verdict:
        case Cleared() | Ungated():
            return
        case Repair() as need:
            raise NeedsRepair(need)
        case Unwanted(issue, taken):
            raise Withdrawn(issue, taken)
        case Blocked(by):
            raise LacksBlockers(by)
        case OnHold(holds):
            raise Held(holds)
        case Unfit(reason):
            raise Stuck(reason, redo=LANDING)
        case _:
            assert_never(trial.verdict)


async def gate(run: RunContext, leaf: int, trial: MergedLeaf, on_red: Callable[[], None] = lambda: None) -> str:
    """What is red about the merged tree, or nothing. `on_red` is called before a red one's base is tried again."""
    assert trial.commit
    at = Place(run.name, leaf, Stage.LAND, LANDING_GATES)
    return await check(run, at, trial.onto, trial.commit, landing=True, on_red=on_red)


async def blame_red(run: RunContext, leaf: int, head: str, failure: str) -> NoReturn:
    """The leaf is red when merged with the target's head. That is its own fault, unless the head is red too."""
    if already := await check_target(run, head):
        forget_landing_gates(run, leaf)
        raise TargetRed(run, head, already)
    raise NeedsRepair(Repair("red", head, failure))


async def put_on_target(run: RunContext, leaf: int, cleared: Cleared) -> None:
    """Whether the leaf landed is read from git."""
    await asyncio.to_thread(run.target.land, _begin_merge(run, leaf, cleared), cleared.head, cleared.commit)


async def put_in_queue(run: RunContext, leaf: int, cleared: Cleared, head: str, ahead: Sequence[int]) -> None:
    """Add the leaf to the forge's queue. It was cleared on what `head` becomes once the leaves ahead have landed."""
    assert isinstance(run.target, QueueingTarget)
    offer = _begin_merge(run, leaf, cleared)
    await asyncio.to_thread(run.target.follow, offer, head, ahead, cleared.head, cleared.commit)


async def take_out_of_queue(run: RunContext, leaf: int) -> None:
    """The forge must not merge this leaf, unless it has done so already."""
    record = run.store.get(leaf)
    if isinstance(run.target, QueueingTarget) and record.change and record.state not in ("landed", "reverted"):
        await asyncio.to_thread(run.target.take_out, proposal(run, record))


def _begin_merge(run: RunContext, leaf: int, cleared: Cleared) -> Proposal:
    """The one door to the target."""
    if cleared.warning:
        run.tell(leaf, "warning", cleared.warning)
    return proposal(run, run.store.apply_own(leaf, events.MergeBegun()))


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
    updated = events.BroughtUpToDate(replace(change, base=head, commit=merged))
    await publish(run, run.store.apply_own(leaf, updated, events.BranchMoved(tip)))
    run.tell(leaf, "updated", f"merged {run.target.name} into it")
    return merged


async def publish(run: RunContext, record: LeafRecord) -> None:
    """Make sure that the forge has the leaf's commit, as ready to merge."""
    if not record.change or record.proposed == record.change.commit:
        return
    while (url := await asyncio.to_thread(propose, run, record)) is None:
        # Its base has left the target, so clearance says what it needs, unless that base is back by now.
        require_fit(await try_on(run, record.id, await observe(run)))
    run.store.apply_own(record.id, events.Published(url))
