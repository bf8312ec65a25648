"""`skip`, `approve` and `revert`. Each changes a record in a transaction, so it also works beside a running wave."""

import asyncio
import time

from orchestrator.changes.kept_worktree import give_back_worktree
from orchestrator.commands.wave import WaveOutcome, drive
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.settings import Project
from orchestrator.leaf import events, holds
from orchestrator.leaf.record import Change, LeafRecord
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.deciding import keep_decision
from orchestrator.runs.gating import forget_landing_gates
from orchestrator.runs.opening import as_last_run, open_run, require_gates
from orchestrator.tracking import decisions
from orchestrator.wave.coordinator import RunOptions

_BY_HAND = "Undo its change by hand."


async def skip(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, release: bool) -> WaveOutcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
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
        return WaveOutcome(run.number, True)


async def approve(project: Project, epic: str | int, leaf: str | int, listener: Listener) -> WaveOutcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        record = run.store.get(number)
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
        return WaveOutcome(run.number, True)


async def revert(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, watch: bool) -> WaveOutcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener, lands=True) as run:
        options = RunOptions(lanes, only=frozenset([number]), watch=watch)
        record = run.store.get(number)
        if not record.has_landed:
            raise UsageError(f"#{number} is {record.state}, and only a landed leaf can be reverted")
        if record.state in ("landed", "held"):
            if not record.settled and (halt := (await drive(run, options)).halt):
                raise halt
            await _queue_revert(run, run.store.get(number))
        if dependents := _landed_dependents(run, number):
            named = ", ".join(f"#{dependent}" for dependent in dependents)
            run.tell(number, "warning", f"{named} landed on top of #{number}, and will stay")
        driven = await drive(run, options)
        return WaveOutcome(run.number, run.store.get(number).state == "reverted", driven.halt)


async def _queue_revert(run: RunContext, record: LeafRecord) -> None:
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
    if not git.is_ancestor(base, head):
        # A person has squashed or reworded it.
        undone = git.apply(base, before, head)
        if undone.conflicts:
            raise UsageError(f"undoing #{record.id} conflicts in {', '.join(undone.conflicts)}", _BY_HAND)
        base, tree = head, undone.tree
    text = run.commit_style.message(record, f"Revert: {record.title}", revert=True)
    commit = run.steps.keep(record.id, git.commit(tree, [base], text))
    run.target.prepare()
    return events.RevertQueued(Change(base, commit, revert=True), tuple(git.changed(base, commit)), time.time())


def _landed_dependents(run: RunContext, leaf: int) -> list[int]:
    records, above = run.store.all(), {leaf}
    while more := {record.id for record in records.values() if above.intersection(record.needs)} - above:
        above |= more
    return sorted(number for number in above - {leaf} if records[number].state == "landed")


def _advice(record: LeafRecord) -> str:
    return f"Next: {record.stop.next}" if record.stop.next else ""
