"""Keeps the state folder from growing for ever. Nothing that is unlanded, or a person's, is removed."""

from pathlib import Path

from orchestrator.commands.bulk import remove_bulk
from orchestrator.core.disk import remove
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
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


async def prune(project: Project, journal: Journal, now: float) -> None:
    """Call it while the service has no run open."""
    git, before = Git(project.root), now - KEPT_S
    worktrees = Worktrees(project, git)
    await worktrees.remove_idle()
    records = [record for epic in epics(journal) for record in Store(journal, epic).all().values()]
    unfinished = {record.id for record in records if record.member and not waiting.finished(record)}
    for name, path in worktrees.kept().items():
        leaf = name.removeprefix("leaf-")
        if leaf.isdecimal() and int(leaf) not in unfinished and path != project.root:
            await worktrees.drop(name)
    transcripts = project.state_dir / "transcripts"
    for record in records:
        if record.state == "closed" or record.dropped:
            _remove_if_older(transcripts / run_name(record.epic) / str(record.id), before)
    for folder in (*transcripts.glob("audit-*"), *transcripts.glob("verify-*")):
        _remove_if_older(folder, before)
    executor = open_executor(project, git)
    try:
        remove_bulk(journal, GateSteps(project, git, journal, executor), before)
    finally:
        await executor.close()


def _remove_if_older(folder: Path, before: float) -> None:
    if all(path.stat().st_mtime < before for path in folder.rglob("*.jsonl")):
        remove(folder)
