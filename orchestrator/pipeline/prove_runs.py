"""Runs of the test gate on a leaf's commit, on its base, and on mixes of the two. No tree is run twice unasked."""

import asyncio
from collections.abc import Callable, Collection

from orchestrator.gates.results import GateResult
from orchestrator.git.grafting import scratch_commit, with_files
from orchestrator.pipeline.work import Work

# Old source may hang under a new test, and a hang leaves no report. A run gets this many times the green one's time.
_TIME_FACTOR = 5
_LEAST_LIMIT_S = 30


class ProofRuns:
    def __init__(self, work: Work, gate: str, commit: str) -> None:
        self.work, self.gate, self.commit = work, gate, commit

    async def now(self) -> GateResult:
        return await self._as_it_is(self.commit)

    async def base(self) -> GateResult:
        return await self._as_it_is(self.work.base)

    async def kept(self, commit: str) -> GateResult | None:
        """From when the commit's tree passed the gate."""
        run = self.work.run
        return run.steps.kept_result(await asyncio.to_thread(run.git.tree, commit), self.gate)

    async def with_old(self, paths: Collection[str], *, second_look: bool = False) -> GateResult:
        """A run of the leaf's commit with these files as the base has them."""
        git, base = self.work.run.git, self.work.base
        mixed = await self.mixed([base, sorted(paths)], lambda: with_files(git, self.commit, paths, base))
        return await self.run(mixed, await self.limit_s(), second_look=second_look)

    async def mixed(self, identity: object, make_tree: Callable[[], str]) -> str:
        """A commit, so that it gets set-up and the gates that build."""
        work = self.work

        def make() -> str:
            return work.run.steps.keep(work.leaf, scratch_commit(work.run.git, make_tree(), self.commit))

        return await work.run.steps.once(work.place("prove/mix"), [self.commit, identity], str, make)

    async def run(self, commit: str, limit_s: float | None, *, second_look: bool = False) -> GateResult:
        if not second_look and (kept := await self.kept(commit)):
            return kept
        place = self.work.place("prove/second-look" if second_look else "prove/run")
        return await self.work.run.steps.gate_once(place, commit, self.gate, limit_s)

    async def limit_s(self) -> float:
        green = await self.kept(self.commit) or await self.base()
        return min(max(_LEAST_LIMIT_S, _TIME_FACTOR * green.seconds), self.work.run.settings.limits.gate_timeout_s)

    async def _as_it_is(self, commit: str) -> GateResult:
        return await self.run(commit, None)
