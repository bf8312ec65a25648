"""The worktree in which a person finds a stopped leaf's work."""

from orchestrator.core.errors import UsageError
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext


async def give_back_worktree(run: RunContext, record: LeafRecord) -> None:
    """A leaf's branch cannot move while its kept worktree has it checked out."""
    name = f"leaf-{record.id}"
    path = run.worktrees.kept().get(name)
    if path == run.project.root:
        raise UsageError(f"this would remove {path}, where you are", "Run it in your own checkout.")
    if path and not await run.worktrees.drop(name):
        raise UsageError(f"{path} has changes that are not committed", "Commit them to have them land, or undo them.")
