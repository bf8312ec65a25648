"""The pool of worktrees under the state folder, which all processes of one repository share.

Each use has slots of its own, so gates never run where an agent has been. A slot is held by a `flock`.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.core.concurrency import to_the_end
from orchestrator.core.disk import pausing_when_full, remove
from orchestrator.core.environment import WORKTREE_MARK
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.core.tooling.hosts import endpoints_in
from orchestrator.git.repository import Git
from orchestrator.sandbox.containment import Sandbox, find_sandbox
from orchestrator.sandbox.process import end_processes
from orchestrator.workspace.base_hosts import known_hosts, note_hosts
from orchestrator.workspace.caches import empty_shared_caches
from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.history import History
from orchestrator.workspace.kept import Kept
from orchestrator.workspace.registries import registry_question
from orchestrator.workspace.shell import HostsDown, Use
from orchestrator.workspace.withheld import withheld_variables
from orchestrator.workspace.worktree import SetupFailed, Worktree

__all__ = ["HostsDown", "SetupFailed", "Worktree", "Worktrees"]


@dataclass
class _Shared:
    lease: AsyncExitStack = field(default_factory=AsyncExitStack)
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    worktree: Worktree | None = None
    readers: int = 0


class Worktrees:
    def __init__(self, project: Project, git: Git, *, studies_base: bool = True) -> None:
        """Without `studies_base`, set-up is never run on the base to learn its hosts: it is not the user's own."""
        self.project, self._git, self._studies_base = project, git, studies_base
        self._folder = project.state_dir.resolve() / "worktrees"
        self._notes = self._folder / ".slots"
        self._kept = Kept(git, self._folder / "kept")
        self._shared: dict[str, _Shared] = {}
        self._sandbox: Sandbox | None = None
        self._studied: set[tuple[str, str | None, tuple[str, ...]]] = set()

    @asynccontextmanager
    async def borrow(
        self, commit: str, use: Use, *, mending: bool = False, contained: bool = True, also: Sequence[str] = ()
    ) -> AsyncIterator[Worktree]:
        """A clean worktree at a commit, for the caller alone. See `Worktree.reset` for `mending`.

        In the sandbox, its git knows the history of that commit, of those in `also`, and no other.
        """
        if contained and not self._sandbox and self.project.settings.sandbox != "off":
            self._sandbox = await asyncio.to_thread(self._find_sandbox)
        with pausing_when_full(self._folder):
            lock = next(lock for number in itertools.count(1) if (lock := self._lock(f"{use}-{number}")).take())
        try:
            name = lock.path.stem
            busy = self._notes / f"{name}.busy"
            await self._end_orphans(name)
            with pausing_when_full(self._folder):
                busy.touch()
            sandbox = self._sandbox if contained else None
            history = History(self._notes / name, self.project.settings.base, also) if sandbox else None
            checkout = Checkout(self._git, self._folder / name, self._notes / name, history)
            worktree = Worktree(self.project, checkout, use, sandbox, self._study if self._studies_base else None)
            await worktree.reset(commit, mending=mending)
            yield worktree
            if use == "gates":
                await worktree.share_caches()
            busy.unlink(missing_ok=True)
        finally:
            lock.release()

    @asynccontextmanager
    async def share(self, commit: str) -> AsyncIterator[Worktree]:
        """One checkout for all who read a commit at the same time. Nobody joins one that was found changed."""
        shared = self._shared.get(commit)
        if not shared or (shared.worktree and shared.worktree.found_dirty):
            shared = self._shared[commit] = _Shared()
        shared.readers += 1
        try:
            async with shared.opening:
                if not shared.worktree:
                    shared.worktree = await shared.lease.enter_async_context(self.borrow(commit, "read"))
            yield shared.worktree
        finally:
            shared.readers -= 1
            if not shared.readers:
                if self._shared.get(commit) is shared:
                    del self._shared[commit]
                await shared.lease.aclose()

    async def reread_base(self) -> None:
        """The base has moved, and its files may name other variables."""
        if self._sandbox:
            self._sandbox = await asyncio.to_thread(self._find_sandbox)

    async def keep(self, name: str, branch: str) -> Path:
        """A worktree for a person, with the branch checked out."""
        with pausing_when_full(self._folder):
            return await to_the_end(lambda: self._kept.keep(name, branch))

    async def drop(self, name: str, force: bool = False) -> bool:
        """Remove a kept worktree. False, and nothing is removed, if it holds work that is on no branch."""
        return await to_the_end(lambda: self._kept.drop(name, force))

    def kept(self) -> dict[str, Path]:
        return self._kept.all()

    def idle(self) -> list[Path]:
        """The slots that nobody holds."""
        slots = [self._folder / lock.stem for lock in sorted(self._notes.glob("*.lock"))]
        return [slot for slot in slots if slot.exists() and self._lock(slot.name).holder() is None]

    async def remove_idle(self) -> None:
        for slot in self.idle():
            if (lock := self._lock(slot.name)).take():
                try:
                    await self._end_orphans(slot.name)
                    await self._remove(self._notes / slot.name)
                    await self._remove(slot)
                finally:
                    lock.release()
        await to_the_end(lambda: empty_shared_caches(self.project))

    def _find_sandbox(self) -> Sandbox | None:
        return find_sandbox(self.project, self._git.common_dir, withheld_variables(self.project, self._git))

    async def _study(self, base: str, command: str | None, refused: tuple[str, ...]) -> None:
        """Learn a commit of the base's hosts: from its set-up, its package managers' settings, and a command."""
        if await asyncio.to_thread(known_hosts, self.project) is None:
            self._studied.clear()
        if (base, command, refused) in self._studied:
            return
        timeout_s = self.project.settings.limits.gate_timeout_s
        # A base whose set-up fails has still shown the hosts that it tried.
        with suppress(SetupFailed):
            async with self.borrow(base, "gates") as worktree:
                if refused:
                    await worktree.set_up_cold()
                question = registry_question(await asyncio.to_thread(self._git.files, base))
                if question and (base, None, ()) not in self._studied:
                    answer = await worktree.run(question, timeout_s)
                    await asyncio.to_thread(note_hosts, self.project, endpoints_in(answer.stdout))
                if command:
                    await worktree.run(command, timeout_s, setup=True)
            self._studied |= {(base, None, ()), (base, command, ()), (base, command, refused)}

    async def _remove(self, path: Path) -> None:
        await to_the_end(lambda: remove(path))

    async def _end_orphans(self, name: str) -> None:
        """Reading every process's environment is slow, so it is skipped for a slot that was handed back in order."""
        if (self._notes / f"{name}.busy").exists() or not (self._notes / name).exists():
            await to_the_end(lambda: end_processes(WORKTREE_MARK, str(self._folder / name)))

    def _lock(self, name: str) -> Lock:
        return Lock(self._notes / f"{name}.lock")
