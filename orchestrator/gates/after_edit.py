"""Runs one of the user's `[after_edit]` commands on a commit, contained, and commits what it changes."""

import asyncio

from msgspec import Struct

from orchestrator.core.redaction import redact
from orchestrator.git.repository import Git
from orchestrator.workspace.worktrees import Worktrees


class EditJob(Struct, frozen=True):
    id: str
    commit: str
    command: str
    network: bool
    message: str
    leaf: int | None = None
    makes: tuple[str, ...] = ()
    """These are committed even if git ignores them, or set-up has made them too."""


class Edited(Struct, frozen=True):
    commit: str
    """The job's own commit if the command changed nothing, or failed."""
    passed: bool = True
    output: str = ""
    advice: str = ""


async def run_edit(worktrees: Worktrees, git: Git, job: EditJob) -> Edited:
    """Set-up may fail here: a stale lock file is just what the command is there to mend."""
    async with worktrees.borrow(job.commit, "edit", mending=True) as worktree:
        done = await worktree.run(job.command, worktrees.project.settings.limits.gate_timeout_s, setup=job.network)
        if not done.ok:
            output, advice = worktree.explain(job.command, done, setup=job.network)
            return Edited(job.commit, False, redact(output.replace(str(worktree.path), ".")), advice)
        edits = await worktree.edits(job.makes)
    if edits.secrets:
        return Edited(job.commit, False, f"What the command wrote cannot be committed: {edits.secrets}")
    tree = edits.tree
    if tree == await asyncio.to_thread(git.tree, job.commit):
        return Edited(job.commit)
    return Edited(await asyncio.to_thread(git.commit, tree, [job.commit], job.message))
