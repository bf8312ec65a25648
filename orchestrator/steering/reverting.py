"""Puts the change that undoes a landed leaf in the merge queue."""

import asyncio
import time
from collections.abc import Collection

from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.git.merging import applied
from orchestrator.landing.after_landing import AfterLanding
from orchestrator.landing.close_umbrellas import Closer
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import forget_landing_gates

_BY_HAND = "Undo its change by hand."


def require_landed(record: LeafRecord) -> None:
    if not record.has_landed:
        raise UsageError(f"#{record.id} is {record.state}, and only a landed leaf can be reverted")


def warn_of_dependents(run: RunContext, leaf: int) -> str:
    """Returns the warning, if there is one."""
    if not (dependents := _landed_dependents(run, leaf)):
        return ""
    warning = f"{', '.join(f'#{dependent}' for dependent in dependents)} landed on top of #{leaf}, and will stay"
    run.tell(leaf, "warning", warning)
    return warning


async def settle_and_queue(run: RunContext, record: LeafRecord) -> None:
    """For use between two turns of the merge loop."""
    if not record.settled:
        await AfterLanding(run, Closer(run)).finish()
    await queue_revert(run, run.store.get(record.id))


async def queue_revert(run: RunContext, record: LeafRecord) -> None:
    queued = await asyncio.to_thread(_undoing, run, record)
    forget_landing_gates(run, record.id)
    with run.journal.db.transaction():
        if run.store.get(record.id).state != record.state:
            raise FailedClosed(f"another process changed #{record.id} just now", "Look at `status`, and try again.")
        run.store.apply(record.id, queued)


def _undoing(run: RunContext, record: LeafRecord) -> events.RevertQueued:
    """A child of the landed commit, so that merging it takes away that commit's change and no other. Blocking."""
    git, head = run.git, run.target.head()
    if not record.on_target.commit or not git.resolve(record.on_target.commit):
        raise UsageError(f"the commit that landed #{record.id} was squashed, and is not in this clone", _BY_HAND)
    before, base = run.survey.history.span(head, record.id, record.on_target.commit, record.branch)
    tree = git.tree(before)
    if without_own := _without_own_part(run, record, git.changed(before, base), head):
        base, tree = head, without_own
    elif not git.is_ancestor(base, head):
        # A person has squashed or reworded it.
        undone = applied(git, base, before, head)
        if undone.conflicts:
            raise UsageError(f"undoing #{record.id} conflicts in {', '.join(undone.conflicts)}", _BY_HAND)
        base, tree = head, undone.tree
    text = run.commit_style.message(record, f"Revert: {record.title}", revert=True)
    commit = run.steps.keep(record.id, git.commit(tree, [base], text))
    run.target.prepare()
    return events.RevertQueued(Change(base, commit, revert=True), tuple(git.changed(base, commit)), time.time())


def _without_own_part(run: RunContext, record: LeafRecord, changed: Collection[str], head: str) -> str | None:
    """What a person has amended into a landing stays. Returns the head's tree without the leaf's own change.

    None if the whole commit is to be undone: nobody has amended it, or only to correct the leaf's own lines.
    """
    git, original = run.git, record.on_target.original
    if not original or original == record.on_target.commit or not git.resolve(original):
        return None
    before, after = run.survey.history.whole_change(original, record.id, original)
    undone = applied(git, after, before, head)
    if not undone.conflicts:
        return undone.tree
    if others := sorted(set(changed) - set(git.changed(before, after))):
        raise UsageError(f"the commit that landed #{record.id} was amended to change {', '.join(others)} too", _BY_HAND)
    return None


def _landed_dependents(run: RunContext, leaf: int) -> list[int]:
    records, above = run.store.all(), {leaf}
    while more := {record.id for record in records.values() if above.intersection(record.needs)} - above:
        above |= more
    return sorted(number for number in above - {leaf} if records[number].state == "landed")
