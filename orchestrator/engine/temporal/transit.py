"""Commits travel through the git remote, under refs of our own, with each machine's own git credentials."""

import asyncio
import re
from collections import defaultdict
from pathlib import Path

from orchestrator.core.errors import Paused
from orchestrator.core.settings import Project
from orchestrator.git import leaks, lfs
from orchestrator.git.direct import init_repository
from orchestrator.git.repository import Git, GitError

_TRANSIT = "refs/orchestrator/transit/"


def remote_url(project: Project, git: Git | None) -> str | None:
    """`[engine] remote` names a remote, or is an address itself."""
    name = project.settings.engine.remote or project.settings.forge.remote
    url = (git and git.remote_url(name)) or (name if "/" in name or ":" in name else None)
    return url and (url if ":" in url else str(project.path(url).resolve()))


def without_login(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


class Transit:
    def __init__(self, git: Git, url: str, base: str = "") -> None:
        """`base` is the branch that work starts from, whose history is the user's own to send."""
        self._git, self.url = git, url
        self._there = ["--remotes", f"--glob={_TRANSIT}*", "--glob=refs/orchestrator/github/seen/*", *base.split()]
        self._sent: set[str] = set()
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, leaf: int | None, commit: str, *, again: bool = False) -> None:
        ref = _prefix(leaf) + commit
        async with self._turns[ref]:
            if again or ref not in self._sent:
                sent = [name.rpartition("/")[2] for name in self._sent if name.startswith(_prefix(leaf))]
                await asyncio.to_thread(leaks.require_clean, self._git, commit, [*self._there, *sent])
                await asyncio.to_thread(lfs.upload, self._git, self.url, self.url, commit)
                # Two machines may push one ref at once. The loser then finds it there.
                if not await self._try("push", "--no-verify", "--no-follow-tags", "--", self.url, f"{commit}:{ref}"):
                    await self._run("push", "--no-verify", "--no-follow-tags", "--", self.url, f"{commit}:{ref}")
                self._sent.add(ref)

    async def receive(self, leaf: int | None, commit: str) -> bool:
        """Whether the commit is here now. A ref keeps it, and spares later fetches its history."""
        ref = _prefix(leaf) + commit
        async with self._turns[ref]:
            if await asyncio.to_thread(self._git.resolve, ref):
                return True
            if not await self._run("ls-remote", "--", self.url, ref):
                return False
            await self._run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self.url, ref)
            if await asyncio.to_thread(lfs.is_used, self._git, commit):
                await self._run("lfs", "fetch", lfs.as_remote(self.url), commit)
            await asyncio.to_thread(self._git.set_ref, ref, commit)
            return True

    async def tidy(self, leaf: int | None) -> None:
        prefix = _prefix(leaf)
        if refs := (await self._run("ls-remote", "--", self.url, f"{prefix}*")).split()[1::2]:
            await self._run("push", "--no-verify", "--delete", "--", self.url, *refs)
        self._sent = {ref for ref in self._sent if not ref.startswith(prefix)}
        await asyncio.to_thread(lambda: self._git.delete_refs(self._git.refs(prefix)))

    async def _try(self, *args: str) -> bool:
        try:
            await self._run(*args)
        except Paused:
            return False
        return True

    async def _run(self, *args: str) -> str:
        try:
            return await asyncio.to_thread(self._git.run, *args)
        except GitError as error:
            hint = "Commits travel through `[engine] remote`. Check it, then run the same command again."
            raise Paused(error.message, hint) from None


def own_clone(folder: Path) -> Git:
    """A worker's repository, which holds only what steps have needed."""
    return init_repository(folder, "--template=")


def _prefix(leaf: int | None) -> str:
    return f"{_TRANSIT}{leaf or 0}/"
