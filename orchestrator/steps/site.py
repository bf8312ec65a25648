"""The worktree that one agent call is lent."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from orchestrator.core.roles import ROLE_TABLE
from orchestrator.engine.executor import AgentJob, Answer
from orchestrator.git.awaiting import tree_of
from orchestrator.git.repository import Git
from orchestrator.sandbox.process import Finished
from orchestrator.workspace.worktrees import Worktree, Worktrees


def snapshot_ref(job: AgentJob) -> str:
    return f"refs/orchestrator/snapshots/{job.id}"


class JobSite:
    """Readers of one commit share a checkout until one of them needs it reset. An editor has its own."""

    _worktree: Worktree

    def __init__(self, git: Git, worktrees: Worktrees, job: AgentJob, stack: AsyncExitStack) -> None:
        self._git, self._worktrees, self._job, self._stack = git, worktrees, job, stack
        self._shared = job.call.read_only
        self.snapshot_ref = snapshot_ref(job)
        self.snapshotted = False
        self.has_copy = ROLE_TABLE[job.call.role].judges
        self._copy: Worktree | None = None
        self._copying = asyncio.Lock()

    async def enter(self) -> None:
        commit = self._job.commit
        if self._shared:
            lease = self._worktrees.share(commit)
        else:
            lease = self._worktrees.borrow(commit, "edit", mending=True, also=await asyncio.to_thread(self._sides))
        self._worktree = await self._stack.enter_async_context(lease)

    def _sides(self) -> list[str]:
        """The leaf's own commits. A conflict is resolved on top of the target, where they are not in the history."""
        call = self._job.call
        if call.role != "resolve" or not call.leaf:
            return []
        patterns = [f"refs/orchestrator/*/{call.leaf}/*", f"refs/heads/orchestrator/leaf-{call.leaf}"]
        return self._git.run("for-each-ref", "--format=%(objectname)", *patterns).split()

    @property
    def path(self) -> Path:
        return self._worktree.path

    async def run(self, command: str, timeout_s: float, *, services: bool = True) -> Finished:
        if not services or self._job.call.read_only:
            return await self._worktree.run(command, timeout_s)
        if self._job.call.role == "setup":
            return await self._worktree.run(command, timeout_s, setup=True, by_model=True)
        # The agent may have broken a service, and needs its shell to mend that.
        return await self._worktree.run_with_services(command, timeout_s, needed=False)

    async def run_in_copy(self, command: str, timeout_s: float) -> Finished:
        async with self._copying:
            if not self._copy:
                lease = self._worktrees.borrow(self._job.commit, "edit", mending=True)
                self._copy = await self._stack.enter_async_context(lease)
            return await self._copy.run_with_services(command, timeout_s, needed=False)

    async def reset(self, snapshot: str | None = None) -> None:
        self.snapshotted |= snapshot is not None
        if self._shared:
            self._worktree = await self._stack.enter_async_context(self._worktrees.borrow(self._job.commit, "read"))
            self._shared = False
        else:
            await self._worktree.reset(snapshot or self._job.commit)

    async def answer(self, output: dict[str, Any], message: str | None = None) -> Answer:
        """With the files as they are now, as a child of the job's commit; that commit itself if nothing has changed."""
        job = self._job
        if job.call.read_only or job.call.role == "setup":
            return Answer(output, job.commit)
        edits = await self._worktree.edits(job.footprint)
        commit = job.commit
        if edits.tree != await tree_of(self._git, commit):
            commit = await asyncio.to_thread(self._git.commit, edits.tree, [commit], message or job.message)
        return Answer(output, commit, edits.left_out, edits.refusal, edits.secrets)

    async def snapshot(self) -> str:
        commit = (await self.answer({}, "Unfinished work")).commit
        if commit != self._job.commit:
            self.snapshotted = True
            await asyncio.to_thread(self._git.set_ref, self.snapshot_ref, commit)
        return commit

    async def illegal_edits(self) -> list[str]:
        return await self._worktree.dirty() if self._job.call.read_only else []
