"""Drops a leaf, or lifts its hold. Each changes a record in a transaction, so it also works beside a running wave."""

from orchestrator.changes.kept_worktree import give_back_worktree
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.leaf import events, holds
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.deciding import keep_decision
from orchestrator.tracking import decisions


async def skip(run: RunContext, number: int, *, release: bool) -> None:
    with run.journal.db.transaction():
        record = run.store.get(number)
        if record.state == "landed" or (record.reverting and not record.settled):
            raise UsageError(f"#{number} has landed", f"`{run.command('revert', number)}` undoes it.")
        if record.wait == "merge":
            raise FailedClosed(f"#{number} is being merged", f"`{run.command('merge')}` sees that to its end.")
        record = run.store.apply(number, events.Skipped(release))
    run.tell(number, "skipped", record.reason)
    run.explain_waits()
    await keep_decision(run, record, decisions.RELEASE if record.released else decisions.SKIP)


async def approve(run: RunContext, record: LeafRecord) -> None:
    number = record.id
    if record.state != "held":
        raise UsageError(f"#{number} is {record.state}, and only a held leaf can be approved", _advice(record))
    for kind in map(holds.kind_of, record.stop.holds):
        if not kind.approvable:
            raise UsageError(f"no approval lifts the hold on #{number} ({kind}): {record.reason}", _advice(record))
    await give_back_worktree(run, record)
    if record.presence == "doubted":
        await keep_decision(run, record, record.stop.holds[0])
    with run.journal.db.transaction():
        if run.store.get(number) != record:
            raise FailedClosed(f"another process changed #{number} just now", "Look at `status`, and try again.")
        run.store.apply(number, events.Approved())
    run.tell(number, "approved", record.reason)
    run.explain_waits()


def _advice(record: LeafRecord) -> str:
    return f"Next: {record.stop.next}" if record.stop.next else ""
