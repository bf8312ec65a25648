"""`skip`, `approve` and `revert`. Each changes a row in a transaction, so it also works beside a running wave."""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.commands.wave import Outcome, drive
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.settings import Project
from orchestrator.landing.land import forget_red
from orchestrator.leaf.record import Change, LeafRecord
from orchestrator.planning.footprint import Footprint
from orchestrator.runs import reconcile
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import as_last_run, open_run, require_gates
from orchestrator.steps.history import message
from orchestrator.wave.coordinator import RunOptions


async def skip(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, release: bool) -> Outcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        with run.journal.db.transaction():
            row = run.leaves.get(number)
            if row.state == "landed" or (row.reverting and not row.settled):
                raise UsageError(f"#{number} has landed", f"`{run.command('revert', number)}` undoes it.")
            if row.state == "ready" and row.stage == "landing":
                raise FailedClosed(f"#{number} is being merged", f"`{run.command('merge')}` sees that to its end.")
            reason = f"dropped; its dependents {'may go on' if release else 'stay blocked'}"
            row = replace(row, **reconcile.LET_GO, dropped=True, released=release or row.released, reason=reason)
            if row.state not in ("closed", "reverted"):
                row = replace(row, state="skipped", next="")
            run.leaves.save([row])
        run.tell(number, "skipped", reason)
        run.explain_waits()
        return Outcome(run.number, True)


async def approve(project: Project, epic: str | int, leaf: str | int, listener: Listener) -> Outcome:
    surveyed, _ = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        row = run.leaves.get(number)
        if row.state != "held":
            raise UsageError(f"#{number} is {row.state}, and only a held leaf can be approved", _advice(row))
        if "conflict" in row.holds:
            raise UsageError(f"no approval resolves the conflict of #{number}: {row.reason}", _advice(row))
        await give_back_worktree(run, row)
        with run.journal.db.transaction():
            if run.leaves.get(number) != row:
                raise FailedClosed(f"another process changed #{number} just now", "Look at `status`, and try again.")
            run.leaves.save([replace(reconcile.resumed(row), approved=row.approved + row.holds)])
        run.tell(number, "approved", row.reason)
        run.explain_waits()
        return Outcome(run.number, True)


async def revert(project: Project, epic: str | int, leaf: str | int, listener: Listener, *, watch: bool) -> Outcome:
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener) as run:
        options = RunOptions(lanes, only=frozenset([number]), watch=watch, adopt=False)
        row = run.leaves.get(number)
        if row.state != "landed" and row.state != "reverted" and not row.reverting:
            raise UsageError(f"#{number} is {row.state}, and only a landed leaf can be reverted")
        if row.state == "landed":
            if not row.settled and (halt := (await drive(run, options))[1]):
                raise halt
            await _queue_revert(run, run.leaves.get(number))
        if dependents := _landed_dependents(run, number):
            named = ", ".join(f"#{dependent}" for dependent in dependents)
            run.tell(number, "warning", f"{named} landed on top of #{number}, and will stay")
        _, halt = await drive(run, options)
        return Outcome(run.number, run.leaves.get(number).state == "reverted", halt)


async def _queue_revert(run: RunContext, row: LeafRecord) -> None:
    """The undoing is a child of the landed commit, so that merging it takes away that commit's change and no other."""
    git, head = run.git, await asyncio.to_thread(run.target.head)
    before, landed = await asyncio.to_thread(run.survey.history.span, head, row.id, row.commit or "", row.branch)

    def undo() -> tuple[str, list[str]]:
        text = message(run.number, row.id, f"Revert: {row.title}", revert=True)
        commit = run.steps.keep(row.id, git.commit(git.tree(before), [landed], text))
        return commit, git.changed(landed, commit)

    commit, touched = await asyncio.to_thread(undo)
    await asyncio.to_thread(run.target.prepare)
    forget_red(run, row.id)
    row = replace(row, change=Change(landed, commit, revert=True), touched=tuple(touched), settled=False, url="")
    row = replace(row, state="ready", stage="land", reason="", ready_at=time.time(), lease=Footprint().grown(touched))
    run.leaves.save([row])


def _landed_dependents(run: RunContext, leaf: int) -> list[int]:
    rows, above = run.leaves.all(), {leaf}
    while more := {row.id for row in rows.values() if above.intersection(row.needs)} - above:
        above |= more
    return sorted(number for number in above - {leaf} if rows[number].state == "landed")


async def give_back_worktree(run: RunContext, row: LeafRecord) -> None:
    """A leaf's branch cannot move while its kept worktree has it checked out."""
    name = f"leaf-{row.id}"
    path = run.worktrees.kept().get(name)
    if path == run.project.root:
        raise UsageError(f"this would remove {path}, where you are", "Run it in your own checkout.")
    if path and not await run.worktrees.drop(name):
        raise UsageError(f"{path} has changes that are not committed", "Commit them to have them land, or undo them.")


def _advice(row: LeafRecord) -> str:
    return f"Next: {row.next}" if row.next else ""
