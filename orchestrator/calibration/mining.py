"""Finds cases in the history, with no model. A case costs three to ten runs of the tests, and is kept."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from orchestrator.calibration.likely_fixes import likeliest_first
from orchestrator.calibration.records import Case, calibration_dir
from orchestrator.calibration.regressions import RegressionFinder, time_limit_s
from orchestrator.calibration.trees import Trees, without_changelogs
from orchestrator.core.errors import SetupFault, UsageError
from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.core.settings import EngineSettings, Project
from orchestrator.core.stored import Stored
from orchestrator.engine.journal import Journal, Place, digest
from orchestrator.gates.other_copies import other_copy
from orchestrator.gates.reports import has_origins
from orchestrator.gates.results import GateResult, red
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.repository import Git
from orchestrator.git.submodules import pointers
from orchestrator.proof.comparison import failing, fails_before, passing
from orchestrator.steps.gate_steps import GateSteps
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.worktrees import Worktrees

MiningProgress = Callable[[str], None]

# Older commits seldom revert cleanly.
_RECENT_COMMITS = 500
# A regression is tried where it was made, so it may be older. Of these commits, only the likeliest fixes cost runs.
_COMMITS_FOR_REGRESSIONS = 2000
_FIXES_TRIED = 150
# A commit with more source files than this is no single fix.
_MOST_SOURCE_FILES = 8
# Each costs a run of the tests.
_HUNKS_TRIED = 3


class Examined(Stored, frozen=True):
    base: str
    case: Case | None = None
    why_not: str = ""


@dataclass
class Mined:
    wanted: int
    commits: int
    """How many there were to choose from."""
    cases: list[Case] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many commits with source and tests gave no case, by reason."""
    regressions: list[Case] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.cases or self.regressions)


def proof_gate(project: Project) -> str:
    if not project.settings.proof_gate:
        raise UsageError(
            "calibrate needs to know which gate runs the tests",
            f"In {project.settings_file}, give that gate a `junit` report, or name it in `[proof] gate`.",
        )
    return project.settings.proof_gate


async def mine(project: Project, git: Git, base: str, wanted: int, regressions: int, progress: MiningProgress) -> Mined:
    """The newest cases, up to `wanted`, and up to so many regressions."""
    settings = replace(project.settings, engine=EngineSettings())
    own = replace(project, settings=settings, state_dir=calibration_dir(project) / "mining")
    if found := await other_copy(own, git, base):
        raise SetupFault(found.problem, found.remedy)
    history = await asyncio.to_thread(_history, git, base, _RECENT_COMMITS)
    candidates = [commit for commit, paths in history.items() if _may_be_a_fix(project, paths)]
    mined = Mined(wanted, len(history))
    progress(
        f"Looking for cases in the last {len(history)} commits, of which {len(candidates)} may be fixes with tests."
    )
    executor = open_executor(own, git)
    try:
        with Journal(own.state_dir, write=True) as journal:
            steps = GateSteps(own, git, journal, executor)
            miner = _Miner(own, git, journal, steps, base)
            for number, commit in enumerate(candidates, 1):
                if len(mined.cases) == wanted:
                    break
                examined = await miner.examined(commit)
                if examined.case:
                    mined.cases.append(examined.case)
                    news = f"case {len(mined.cases)} of {wanted}: {examined.case.subject}"
                else:
                    mined.passed_over[examined.why_not] += 1
                    news = f"passed over: {examined.why_not}"
                progress(f"[{number}/{len(candidates)}] {commit[:10]} {news}")
            if regressions:
                finder = RegressionFinder(settings, git, journal, steps, proof_gate(project), base, miner.limit_s)
                fixes = await asyncio.to_thread(_fixes_of_regressions, project, git, base)
                mined.regressions = await _regressions(finder, fixes, regressions, progress)
    finally:
        await executor.close()
    # The worktrees hold the fixes and their tests.
    await Worktrees(own, git).remove_idle()
    return mined


async def _regressions(finder: RegressionFinder, fixes: list[str], wanted: int, progress: MiningProgress) -> list[Case]:
    """A commit that several fixes mend counts once."""
    found: dict[str, Case] = {}
    for number, fix in enumerate(fixes, 1):
        if len(found) == wanted:
            break
        case, news = await finder.mended_by(fix), "mends no regression that a run shows"
        if case:
            found.setdefault(case.commit, case)
            news = f"mends regression {len(found)} of {wanted}, {case.commit[:10]}: {case.subject}"
        progress(f"[{number}/{len(fixes)}] {fix[:10]} {news}")
    return list(found.values())


def _fixes_of_regressions(project: Project, git: Git, base: str) -> list[str]:
    history = _history(git, base, _COMMITS_FOR_REGRESSIONS)
    fixes = {commit: paths for commit, paths in history.items() if _may_be_a_fix(project, paths)}
    return likeliest_first(git, fixes)[:_FIXES_TRIED]


def _history(git: Git, base: str, count: int) -> dict[str, list[str]]:
    """The files of each recent commit that has one parent, newest first."""
    options = ["--no-merges", "--min-parents=1", "--no-renames", "--no-show-signature", "--name-only", "-z"]
    log = git.run("log", *options, f"--max-count={count}", "--format=%x01%H", base, "--")
    entries = (entry.partition("\0") for entry in log.split("\x01")[1:])
    return {commit: names.removeprefix("\n").split("\0")[:-1] for commit, _, names in entries}


def _may_be_a_fix(project: Project, paths: list[str]) -> bool:
    patterns = project.settings.proof.tests
    return bool(of_kind("test", paths, patterns)) and 0 < len(of_kind("source", paths, patterns)) <= _MOST_SOURCE_FILES


class _NoCase(Exception):
    pass


class _Miner:
    def __init__(self, project: Project, git: Git, journal: Journal, steps: GateSteps, base: str) -> None:
        self._settings, self._git, self._journal, self._steps, self._base = project.settings, git, journal, steps, base
        self._gate = proof_gate(project)
        self._limit_s: float | None = None

    async def examined(self, commit: str) -> Examined:
        """A case stays on the base where it was found, so that later runs meet the very same one."""
        settings = self._settings
        key = f"examined:{commit}:{digest([list(settings.gates.items()), settings.workspace, settings.proof.tests])}"
        key += f":{self._gate}"
        if has_origins(settings, self._gate):
            key += ":with origins"
        kept = self._journal.fact(key, Examined)
        if kept is not None and self._is_in_history(kept.base):
            return kept
        try:
            examined = Examined(self._base, await self._case(commit))
        except _NoCase as why:
            examined = Examined(self._base, why_not=str(why))
        self._journal.set_fact(key, examined)
        return examined

    async def limit_s(self) -> float:
        """How long a run of the tests may take."""
        if self._limit_s is None:
            await self._base_runs()
        assert self._limit_s is not None
        return self._limit_s

    def _is_in_history(self, commit: str) -> bool:
        return commit == self._base or bool(self._git.resolve(commit) and self._git.is_ancestor(commit, self._base))

    async def _case(self, commit: str) -> Case:
        trees = await asyncio.to_thread(Trees, self._git, self._settings, self._base, commit)
        if not trees.reverts_cleanly:
            raise _NoCase("it does not revert cleanly")
        if trees.undone == trees.fixed:
            raise _NoCase("it is no longer in the code")
        if pointers(self._git.entries(trees.undone)) != pointers(self._git.entries(trees.fixed)):
            raise _NoCase("it moves a submodule, whose history would give it away")
        tests, excused = await self._telling_tests(trees)
        broken = scratch_commit(self._git, trees.broken, self._base)
        if red(await self._steps.gates(_place("broken"), broken, landing=True)):
            raise _NoCase("the gates are red without it and its tests")
        subject = self._git.run("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
        case = Case(commit, self._base, subject, tuple(sorted(tests)), tuple(sorted(excused)))
        needed_hunk, outdates_tests = await self._needed_hunk(trees, case), await self._outdates_tests(trees, case)
        return replace(case, needed_hunk=needed_hunk, outdates_tests=outdates_tests)

    async def _telling_tests(self, trees: Trees) -> tuple[set[str], set[str]]:
        """The tests that pass twice with the fix and fail twice without it, and those that may judge nothing."""
        base, base_again = await self._base_runs()
        excused = failing(base) | failing(base_again)
        tests = set(passing(base)) & set(passing(base_again))
        for look in ("first", "second"):
            undone = await self._run(trees.undone, look)
            if undone.exit_code is None or undone.name != base.name or (base.tests and undone.tests is None):
                raise _NoCase("the tests do not run to their end without it")
            failures = fails_before(undone, base, (), trees.source)
            unnamed = {test for test, how in failures.items() if how == "missing name"}
            tests &= failures.keys() - unnamed
            excused |= unnamed
            if not tests and look == "second":
                raise _NoCase("its tests fail only now and then")
            if not tests:
                raise _NoCase("its tests need a new name, as a feature's do" if unnamed else "no test fails without it")
        return tests, excused

    async def _base_runs(self) -> tuple[GateResult, GateResult]:
        tree = await asyncio.to_thread(without_changelogs, self._git, self._base, self._settings.forge.issues)
        first, second = await self._run(tree, "first"), await self._run(tree, "second")
        is_tolerated = self._settings.gate(self._gate).tolerates and not first.unexplained
        if not (first.passed or second.passed or is_tolerated):
            self._journal.retire(self._journal.steps("mining"))
            raise UsageError(
                f"`{first.name}` is red on {self._settings.base}, with its changelogs emptied:\n{first.output[-1500:]}",
                "No agent was called. Mend that commit or the gate; `orchestrator doctor` tells if the sandbox is why.",
            )
        self._limit_s = time_limit_s(self._settings, max(first.seconds, second.seconds))
        return first, second

    async def _needed_hunk(self, trees: Trees, case: Case) -> int | None:
        """One without which the fix's own tests fail, and no others. The first hunk is often a mere import."""
        count = len(await asyncio.to_thread(lambda: trees.hunks))
        for hunk in reversed(range(count)[-_HUNKS_TRIED:]) if count > 1 else ():
            if await self._only_its_tests_need(trees, case, hunk):
                return hunk
        return None

    async def _only_its_tests_need(self, trees: Trees, case: Case, hunk: int) -> bool:
        result = await self._run(await asyncio.to_thread(trees.lacking, hunk, trees.fixed))
        red_tests = failing(result) - set(case.excused)
        if not red_tests or not red_tests <= set(case.tests):
            return False
        if result.tests is not None:
            return True
        # With no report, only a run without the fix's tests shows that the others still pass.
        return (await self._run(await asyncio.to_thread(trees.lacking, hunk, trees.untested))).passed

    async def _outdates_tests(self, trees: Trees, case: Case) -> bool:
        counts = self._git.run("diff-tree", "-r", "--numstat", trees.untested, trees.fixed).splitlines()
        only_adds = all(line.split("\t")[1] == "0" for line in counts)
        return not only_adds and bool(failing(await self._run(trees.untested)) - set(case.excused))

    async def _run(self, tree: str, look: str = "first") -> GateResult:
        commit = await asyncio.to_thread(scratch_commit, self._git, tree, self._base)
        return await self._steps.gate_once(_place(look), commit, self._gate, self._limit_s)


def _place(name: str) -> Place:
    return Place("mining", None, "mining", name)
