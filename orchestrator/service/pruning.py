"""Keeps the state folder from growing for ever. Nothing that is unlanded, or a person's, is removed."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from orchestrator.bus.crew import bus_dir
from orchestrator.bus.store import Bus
from orchestrator.bus.thinning import thin
from orchestrator.commands.bulk import remove_bulk
from orchestrator.core.disk import remove
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal, encode
from orchestrator.engine.spending import DAY_S
from orchestrator.git.repository import Git
from orchestrator.runs import waiting
from orchestrator.runs.store import Store, epics, run_name
from orchestrator.steps.gate_steps import GateSteps
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.worktrees import Worktrees

# Long enough to look into a landing after a holiday.
KEPT_S = 14 * DAY_S
# A fresh worktree runs its set-up again, and fills the package caches again.
EVERY_S = 7 * DAY_S
# These say only how far the work had got. Outcomes, findings, proofs, gates' verdicts and people's decisions stay.
_PROGRESS = (
    *("start", "stacked", "stage", "scouted", "plan", "lens", "ready", "gating", "gated", "cancelled", "updated"),
    *("waits", "waiting", "running", "paused", "error", "warning"),
)


async def prune(project: Project, journal: Journal, now: float) -> None:
    """Call it while the service has no run open."""
    git, before = Git(project.root), now - KEPT_S
    worktrees = Worktrees(project, git)
    await worktrees.remove_idle()
    transcripts, unfinished = project.state_dir / "transcripts", set()
    for epic in epics(journal):
        for record in Store(journal, epic).all().values():
            if record.state == "closed" or record.dropped:
                _remove_if_older(transcripts / run_name(epic) / str(record.id), before)
            elif record.member and not waiting.finished(record):
                unfinished.add(record.id)
    for name, path in worktrees.kept().items():
        leaf = name.removeprefix("leaf-")
        if leaf.isdecimal() and int(leaf) not in unfinished and path != project.root:
            await worktrees.drop(name)
    for folder in (*transcripts.glob("audit-*"), *transcripts.glob("verify-*")):
        _remove_if_older(folder, before)
    _remove_progress(journal, unfinished, before)
    executor = open_executor(project, git)
    try:
        remove_bulk(journal, GateSteps(project, git, journal, executor), before)
    finally:
        await executor.close()
    # A bus in another folder is shared with other programs, and a run by hand keeps its place in the log.
    if bus_dir(project).is_relative_to(project.state_dir) and not journal.has_other_writers():
        await asyncio.to_thread(thin, Bus(bus_dir(project)), before, now)


def _remove_progress(journal: Journal, unfinished: Collection[int], before: float) -> None:
    """The newest event stays, so that no id is used twice."""
    journal.db.rows(
        "DELETE FROM events WHERE at < ? AND kind IN (SELECT value FROM json_each(?))"
        " AND coalesce(leaf, 0) NOT IN (SELECT value FROM json_each(?)) AND id < (SELECT max(id) FROM events)",
        *(before, encode(_PROGRESS), encode(sorted(unfinished))),
    )


def _remove_if_older(folder: Path, before: float) -> None:
    if all(path.stat().st_mtime < before for path in folder.rglob("*.jsonl")):
        remove(folder)
