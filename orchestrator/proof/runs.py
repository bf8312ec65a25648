"""Runs of one gate on a change's commit, on its base, and on mixes of the two. No tree is run twice unasked."""

from collections.abc import Callable

from orchestrator.core.settings import Settings
from orchestrator.engine.journal import digest
from orchestrator.gates.results import GateResult
from orchestrator.git.grafting import scratch_commit, with_contents, with_files
from orchestrator.proof.sorted_change import Mix
from orchestrator.steps.flaky import flaky_on_target
from orchestrator.steps.inquiry import Inquiry

# Old source may hang under a new test, and a hang leaves no report. A run gets this many times the green one's time.
_TIME_FACTOR = 5
_LEAST_LIMIT_S = 30


def proof_gates(settings: Settings) -> list[str]:
    """The gates that run tests: each that has a report, and the one that `[proof] gate` names."""
    return [name for name in settings.gates if settings.gate(name).junit or name == settings.proof.gate]


class ProofRuns:
    def __init__(self, inquiry: Inquiry, gate: str, commit: str) -> None:
        self.inquiry, self.gate, self.commit = inquiry, gate, commit
        self._kept: dict[str, GateResult | None] = {}

    @property
    def waits_for_landing(self) -> bool:
        return self.inquiry.settings.gate(self.gate).when == "landing"

    async def now(self) -> GateResult:
        return await self.run(self.commit, None)

    async def base(self) -> GateResult:
        return await self.run(self.inquiry.base, None)

    async def kept(self, commit: str) -> GateResult | None:
        if commit not in self._kept:
            self._kept[commit] = await self.inquiry.kept_result(commit, self.gate)
        return self._kept[commit]

    async def at_hand(self) -> list[GateResult]:
        """The results of the base and of the commit that cost no run."""
        return [result for commit in (self.inquiry.base, self.commit) if (result := await self.kept(commit))]

    def flaky(self) -> tuple[str, ...]:
        return flaky_on_target(self.inquiry.steps.journal)

    async def of(self, mix: Mix, *, second_look: bool = False) -> GateResult:
        git = self.inquiry.git

        def make_tree() -> str:
            tree = with_files(git, mix.start, mix.taken, mix.other)
            return with_contents(git, tree, mix.spliced) if mix.spliced else tree

        if not (mix.taken or mix.spliced):
            return await self.run(mix.start, None, second_look=second_look)
        spliced = {path: digest(content.hex()) for path, content in mix.spliced.items()}
        mixed = await self.mixed([mix.start, mix.other, sorted(mix.taken), spliced], make_tree)
        return await self.run(mixed, await self.limit_s(), second_look=second_look)

    async def base_again(self) -> GateResult:
        """As a change that changes nothing, which shows what a runner leaves out by itself."""
        git, base = self.inquiry.git, self.inquiry.base
        return await self.run(await self.mixed([base], lambda: git.tree(base)), None, second_look=True)

    async def mixed(self, identity: object, make_tree: Callable[[], str]) -> str:
        """A commit, so that it gets set-up and the gates that build. On the base, for runners that test a diff."""
        steps, at = self.inquiry.steps, self.inquiry.place("prove/mix")

        def make() -> str:
            return steps.keep(at.leaf, scratch_commit(steps.git, make_tree(), self.inquiry.base))

        return await steps.once(at, [self.commit, identity], str, make)

    async def run(self, commit: str, limit_s: float | None, *, second_look: bool = False) -> GateResult:
        if not second_look and (kept := await self.kept(commit)):
            return kept
        place = self.inquiry.place("prove/second-look" if second_look else "prove/run")
        result = await self.inquiry.steps.gate_once(place, commit, self.gate, limit_s, alone=second_look)
        # All else is compared with these two, and a suite beside theirs may have held their port.
        if commit in (self.inquiry.base, self.commit) and result.had_company and not (result.passed or second_look):
            return await self.run(commit, limit_s, second_look=True)
        return result

    async def limit_s(self) -> float:
        green = await self.kept(self.commit) or await self.base()
        return min(max(_LEAST_LIMIT_S, _TIME_FACTOR * green.seconds), self.inquiry.settings.limits.gate_timeout_s)
