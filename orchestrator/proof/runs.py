"""Runs of the test gate on a change's commit, on its base, and on mixes of the two. No tree is run twice unasked."""

from collections.abc import Callable, Collection

from orchestrator.gates.results import GateResult
from orchestrator.git.grafting import scratch_commit, with_files
from orchestrator.steps.flaky import flaky_on_target
from orchestrator.steps.inquiry import Inquiry

# Old source may hang under a new test, and a hang leaves no report. A run gets this many times the green one's time.
_TIME_FACTOR = 5
_LEAST_LIMIT_S = 30


class ProofRuns:
    def __init__(self, inquiry: Inquiry, gate: str, commit: str) -> None:
        self.inquiry, self.gate, self.commit = inquiry, gate, commit

    async def now(self) -> GateResult:
        return await self.run(self.commit, None)

    async def base(self) -> GateResult:
        return await self.run(self.inquiry.base, None)

    async def kept(self, commit: str) -> GateResult | None:
        return await self.inquiry.kept_result(commit, self.gate)

    def flaky(self) -> tuple[str, ...]:
        return flaky_on_target(self.inquiry.steps.journal)

    async def with_old(self, paths: Collection[str], *, second_look: bool = False) -> GateResult:
        """A run of the commit with these files as the base has them."""
        git, base = self.inquiry.git, self.inquiry.base
        mixed = await self.mixed([base, sorted(paths)], lambda: with_files(git, self.commit, paths, base))
        return await self.run(mixed, await self.limit_s(), second_look=second_look)

    async def mixed(self, identity: object, make_tree: Callable[[], str]) -> str:
        """A commit, so that it gets set-up and the gates that build."""
        steps, at = self.inquiry.steps, self.inquiry.place("prove/mix")

        def make() -> str:
            return steps.keep(at.leaf, scratch_commit(steps.git, make_tree(), self.commit))

        return await steps.once(at, [self.commit, identity], str, make)

    async def run(self, commit: str, limit_s: float | None, *, second_look: bool = False) -> GateResult:
        if not second_look and (kept := await self.kept(commit)):
            return kept
        place = self.inquiry.place("prove/second-look" if second_look else "prove/run")
        return await self.inquiry.steps.gate_once(place, commit, self.gate, limit_s)

    async def limit_s(self) -> float:
        green = await self.kept(self.commit) or await self.base()
        return min(max(_LEAST_LIMIT_S, _TIME_FACTOR * green.seconds), self.inquiry.settings.limits.gate_timeout_s)
