"""Lands one leaf: merged with the target as it is now, gated on that exact tree, moved by compare-and-swap."""

import asyncio

from msgspec.structs import replace

from orchestrator.engine.journal import Place
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.runs import branches
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check, check_target
from orchestrator.runs.observing import observe
from orchestrator.runs.proposals import holds, proposal, propose
from orchestrator.runs.stopping import Held, Stuck, read_issue, text_digest, update_own
from orchestrator.steps.history import message


class NeedsRepair(Exception):
    def __init__(self, need: Repair) -> None:
        self.need = need


async def land(run: RunContext, row: LeafRecord, change: Change) -> bool:
    """Offer the target a green tree. False if it neither took it nor moved. Whether it landed is read from git."""
    async with run.locked_target():
        head = await observe(run)
        row = update_own(run, row.id, reason="gating the merged tree")
        if not change.revert:
            await _confirm_wanted(run, row, change, head)
        offer = proposal(run, row)
        merged = await _green_merge(run, row, change, head, [head], offer.message)
        update_own(run, row.id, stage="landing", reason="being merged")
        await asyncio.to_thread(run.target.land, offer, head, merged)
        return await observe(run) != head


async def bring_up_to_date(run: RunContext, row: LeafRecord, change: Change) -> bool:
    """Merge the target into the leaf's branch, as a branch rule asks. False if it holds the target already."""
    head = await observe(run)
    if await asyncio.to_thread(run.git.is_ancestor, head, change.commit):
        return False
    text = message(run.number, row.id, f"Merge {run.target.name}", revert=change.revert)
    merged = await _green_merge(run, update_own(run, row.id), change, head, [change.commit, head], text)
    await asyncio.to_thread(run.steps.keep, row.id, merged)
    tip = await asyncio.to_thread(branches.put, run.git, row, merged)
    await publish(run, update_own(run, row.id, change=replace(change, base=head, commit=merged), tip=tip))
    run.tell(row.id, "updated", f"merged {run.target.name} into it")
    return True


async def publish(run: RunContext, row: LeafRecord) -> LeafRecord:
    """Make sure that the forge has the leaf's commit, as ready to merge."""
    if row.change and row.proposed != row.change.commit:
        url = await asyncio.to_thread(propose, run, row)
        return update_own(run, row.id, proposed=row.change.commit, url=url)
    return row


async def _confirm_wanted(run: RunContext, row: LeafRecord, change: Change, head: str) -> None:
    """Whatever has happened to the issue, the branch and the settings since the review must not be overridden."""
    now = text_digest((await read_issue(run, row.id)).issue)
    tip = await asyncio.to_thread(branches.head, run.git, row)
    if tip is not None and await asyncio.to_thread(branches.is_foreign, run.git, row, tip, change.commit):
        raise NeedsRepair(Repair("amended", head, ref=tip))
    reasons = await asyncio.to_thread(holds, run, row)
    if now != change.issue and f"edited:{now}" not in row.approved:
        edited = "its issue was edited after the work began"
        if run.settings.unresolved_blocking == "land":
            run.tell(row.id, "warning", f"{edited}; it lands as it was first asked")
        else:
            reasons[f"edited:{now}"] = f"{edited}; `replay --from implement` takes the new text"
    if reasons:
        raise Held(reasons)


async def _green_merge(
    run: RunContext, row: LeafRecord, change: Change, head: str, parents: list[str], text: str
) -> str:
    """A commit of the change merged with `head`, which has passed all the gates."""
    merge = await asyncio.to_thread(run.git.merge, head, change.commit)
    if merge.conflicts:
        raise NeedsRepair(Repair("conflict", head, f"it conflicts in {', '.join(merge.conflicts)}"))
    if merge.tree == await asyncio.to_thread(run.git.tree, head):
        raise Stuck(f"the diff is empty: {run.target.name} has all of this change already", redo="land")
    merged = await asyncio.to_thread(run.git.commit, merge.tree, parents, text)
    if failure := await check(run, Place(run.name, row.id, "land", "land/gates"), head, merged, landing=True):
        if already := await check_target(run, head):
            forget_red(run, row.id)
            raise TargetRed(run, head, already)
        raise NeedsRepair(Repair("red", head, failure))
    return merged


def forget_red(run: RunContext, leaf: int) -> None:
    """Have the landing gates run afresh: their last verdict may have been the machine's fault."""
    run.journal.retire([step for step in run.journal.steps(run.name, leaf) if step.name == "land/gates"])
