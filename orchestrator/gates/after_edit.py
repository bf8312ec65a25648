"""Runs one of the user's `[after_edit]` commands on a commit, contained, and commits what it changes."""

import asyncio

from msgspec import Struct

from orchestrator.core.secrets.redaction import redact
from orchestrator.git.awaiting import tree_of
from orchestrator.git.repository import Git
from orchestrator.workspace.worktrees import Worktrees

# A hook that mends files may exit with 1 to say so, and one mend can call for another.
_MOST_RUNS = 3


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
    """A hint for a person. It decides nothing."""
    exit_code: int | None = 1
    """Of a command that failed. None if its time ran out."""
    lacks_network: bool = False
    """Whether it fails for want of a host that `network = true` would give it."""


async def run_edit(worktrees: Worktrees, git: Git, job: EditJob) -> Edited:
    """A command that fails and has changed files is run again. If it then passes, it has done its job.

    Set-up may fail here: a stale lock file is just what the command is there to mend.
    """
    tree = untouched = await tree_of(git, job.commit)
    limit_s = worktrees.project.settings.limits.gate_timeout_s
    async with worktrees.borrow(job.commit, "edit", mending=True) as worktree:
        for _ in range(_MOST_RUNS):
            done = await worktree.run(job.command, limit_s, setup=job.network)
            edits = await worktree.edits(job.makes)
            if done.ok or done.code is None or edits.tree == tree:
                break
            tree = edits.tree
        if not done.ok:
            output, advice = worktree.explain(job.command, done, setup=job.network)
            output = redact(output.replace(str(worktree.path), "."))
            lacks_network = not job.network and await worktree.lacks_network(job.command, limit_s)
            return Edited(job.commit, False, output, "" if lacks_network else advice, done.code, lacks_network)
    if edits.secrets:
        return Edited(job.commit, False, f"What the command wrote cannot be committed: {edits.secrets}")
    if edits.tree == untouched:
        return Edited(job.commit)
    return Edited(await asyncio.to_thread(git.commit, edits.tree, [job.commit], job.message))
