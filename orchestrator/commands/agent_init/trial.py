"""Runs a proposal: green in two fresh worktrees, the tree as it was, and each gate red once the source is broken."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from orchestrator.commands.agent_init import breaking
from orchestrator.commands.agent_init.proposals import Unsound
from orchestrator.core.disk import remove
from orchestrator.core.output import shortened
from orchestrator.core.settings import Project, Settings
from orchestrator.gates.results import GateResult
from orchestrator.gates.running import run_each
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.repository import Git
from orchestrator.runs.gating import describe
from orchestrator.workspace.base_hosts import give_up_on, known_hosts, note_hosts
from orchestrator.workspace.worktrees import HostsDown, SetupFailed, Worktree, Worktrees

_NAMED_FILES = 10
_DESCRIBED_CHARS = 6000


@dataclass(frozen=True)
class Evidence:
    """For one gate."""

    green: tuple[GateResult, GateResult]
    red_when: str
    """`emptied` or `garbled`."""


@dataclass(frozen=True)
class Accepted:
    settings: Settings
    evidence: dict[str, Evidence]
    broken_files: int


class Trial:
    def __init__(
        self, project: Project, git: Git, commit: str, proposed: Settings, tell: Callable[[str], None]
    ) -> None:
        """`commit` must be no commit of the base, where set-up may reach any host."""
        self._project, self._git, self._commit, self._proposed, self._tell = project, git, commit, proposed, tell

    async def run(self, preferred_proof_gate: str | None) -> Accepted:
        """Raises `Unsound`."""
        try:
            async with self._fresh_worktree() as worktree:
                first = await self._green(worktree, "a fresh worktree")
            async with self._fresh_worktree() as worktree:
                second = await self._green(worktree, "a second fresh worktree")
                await worktree.reset(self._commit)
                files = await asyncio.to_thread(self._git.files, self._commit)
                source = await asyncio.to_thread(breaking.source_files, worktree.path, files, self._proposed)
                red_when = await self._red_gates(worktree, source)
        except SetupFailed as error:
            raise Unsound(f"{error.message}\n{error.advice}".strip()) from None
        except HostsDown as error:
            # To wait for a host that has never answered would be to try the same proposal for ever.
            if not await asyncio.to_thread(give_up_on, self._project, error.hosts):
                raise
            raise Unsound(error.message) from None
        evidence = {one.name: Evidence((one, two), red_when[one.name]) for one, two in zip(first, second, strict=True)}
        proof = replace(self._proposed.proof, gate=self._proof_gate(red_when, preferred_proof_gate))
        return Accepted(replace(self._proposed, proof=proof), evidence, len(source))

    @asynccontextmanager
    async def _fresh_worktree(self) -> AsyncIterator[Worktree]:
        """In a state folder of its own, so that a model's commands leave no cache and no host to the user's runs."""
        folder = self._project.state_dir / "proposal"
        apart = replace(self._project, settings=self._proposed, state_dir=folder)
        await asyncio.to_thread(remove, folder)
        try:
            await asyncio.to_thread(note_hosts, apart, known_hosts(self._project) or ())
            async with Worktrees(apart, self._git, studies_base=False).borrow(self._commit, "gates") as worktree:
                yield worktree
        finally:
            await asyncio.to_thread(remove, folder)

    async def _green(self, worktree: Worktree, where: str) -> list[GateResult]:
        self._tell(f"running the proposal in {where}")
        results = []
        async for result in run_each(self._proposed, worktree, self._commit):
            if not result.passed:
                raise Unsound(f"In {where}, {shortened(describe(result), _DESCRIBED_CHARS)}")
            junit = self._proposed.gate(result.name).junit
            if junit and not any(test.outcome == "passed" for test in result.tests or ()):
                raise Unsound(f"Gate `{result.name}` passed, but wrote no report at {junit} in which a test passes.")
            await self._require_untouched(worktree, result.name)
            results.append(result)
        return results

    async def _require_untouched(self, worktree: Worktree, gate: str) -> None:
        after = await asyncio.to_thread(scratch_commit, self._git, await worktree.capture(), self._commit)
        if changed := await asyncio.to_thread(self._git.changed, self._commit, after):
            named = ", ".join(changed[:_NAMED_FILES])
            raise Unsound(f"Gate `{gate}` does not leave the tree as it was. It adds, changes or deletes {named}.")

    async def _red_gates(self, worktree: Worktree, source: list[str]) -> dict[str, str]:
        """An empty file is valid in most languages, so only tests notice it. A linter notices a garbled one."""
        if not source:
            raise Unsound("The repository has no source file that could be broken, to see a gate fail.")
        red_when = dict.fromkeys(await self._red_with(worktree, source, breaking.EMPTY), "emptied")
        if not red_when:
            raise Unsound(f"Every gate still passes with all {len(source)} source files emptied, so none tests them.")
        if red_when.keys() < self._proposed.gates.keys():
            await worktree.reset(self._commit)
            red_when = dict.fromkeys(await self._red_with(worktree, source, breaking.GARBLED), "garbled") | red_when
        if idle := [name for name in self._proposed.gates if name not in red_when]:
            raise Unsound(f"Gate `{idle[0]}` still passes with the source emptied and garbled, so it checks nothing.")
        return red_when

    async def _red_with(self, worktree: Worktree, source: list[str], content: bytes) -> list[str]:
        """Set-up has run on the sound source. So a gate that tests what set-up built or installed stays green."""
        self._tell("running it on broken source")
        await asyncio.to_thread(breaking.overwrite, worktree.path, source, content)
        results = [result async for result in run_each(self._proposed, worktree, self._commit)]
        if no_run := [result for result in results if result.name not in self._proposed.gates]:
            raise Unsound(f"With the source broken no gate ran, which shows nothing. {no_run[0].output}")
        return [result.name for result in results if not result.passed]

    def _proof_gate(self, red_when: dict[str, str], preferred: str | None) -> str | None:
        """A gate with a report counts for the proof anyway."""
        gates = {name: self._proposed.gate(name) for name in self._proposed.gates}
        unreported = [name for name, gate in gates.items() if not gate.junit and red_when[name] == "emptied"]
        if preferred in unreported:
            return preferred
        if named := [name for name in unreported if "test" in name or "spec" in name]:
            return named[0]
        if any(gate.junit for gate in gates.values()):
            return None
        # What builds comes before what tests.
        return unreported[-1]
