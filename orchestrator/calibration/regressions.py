"""Finds commits that brought a bug, with no model.

The suspects wrote the lines that a later fix changed. One is kept if a test of that fix passes only before it.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from orchestrator.calibration.records import Case
from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.core.settings import Settings
from orchestrator.engine.journal import Journal, Place, digest
from orchestrator.gates.results import GateResult
from orchestrator.git import hunks
from orchestrator.git.grafting import scratch_commit, with_files
from orchestrator.git.repository import Git
from orchestrator.git.submodules import pointers
from orchestrator.proof.comparison import failing, passing
from orchestrator.proof.sorted_change import is_named_as_test
from orchestrator.steps.gate_steps import GateSteps

Line = tuple[str, int]

# Each costs a run of the tests, or more.
_SUSPECTS_TRIED = 3
# A commit with more is a release or a reformatting, which nobody reviews line by line.
_MOST_FILES = 40
# Code with a bug may loop, and fill the memory as it does. A run gets this many times the time of a sound one.
_TIME_FACTOR = 5
_LEAST_LIMIT_S = 15
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) (\d+) \d+.*\n(?:[^\t].*\n)*?filename (.*)$", re.MULTILINE)


def time_limit_s(settings: Settings, sound_s: float) -> float:
    return min(max(_LEAST_LIMIT_S, _TIME_FACTOR * sound_s), settings.limits.gate_timeout_s)


def suspects(git: Git, fix: str, source: list[str]) -> dict[str, list[Line]]:
    """The commits that wrote what the fix changed, each with those lines as it had them. The most lines first.

    A reformatting is looked through, to the commit before it.
    """
    found = _blamed(git, fix, source, [])
    sweeping = [commit for commit in found if _is_sweeping(git, commit)]
    return _blamed(git, fix, source, sweeping) if sweeping else found


def _is_sweeping(git: Git, commit: str) -> bool:
    return any(len(git.changed(parent, commit)) > _MOST_FILES for parent in git.parents(commit)[:1])


def _blamed(git: Git, fix: str, source: list[str], ignored: list[str]) -> dict[str, list[Line]]:
    parent, found = git.full_id(f"{fix}^"), defaultdict(list)
    for edit in hunks.between(git, parent, fix, source):
        content = git.read(parent, edit.old_path)
        if not content or not edit.hunks or edit.old_path not in source:
            continue
        last = content.count(b"\n") + (not content.endswith(b"\n"))
        ranges = [f"-L{_around(hunk, last)}" for hunk in edit.hunks]
        # The file that `blame.ignoreRevsFile` names may be missing.
        options = ["--line-porcelain", "-w", "-M", "--no-textconv", "--no-ignore-revs-file", *ranges]
        options += [f"--ignore-rev={commit}" for commit in ignored]
        blame = git.run("-c", "core.quotePath=false", "blame", *options, parent, "--", edit.old_path)
        for commit, line, path in _BLAMED.findall(blame):
            found[commit].append((path, int(line)))
    return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))


def _around(hunk: hunks.Hunk, last: int) -> str:
    """A fix that only adds lines is blamed on their two neighbours."""
    if hunk.removed:
        return f"{hunk.old_lines[0]},{hunk.old_lines[-1]}"
    return f"{max(hunk.old_start, 1)},{min(hunk.old_start + 1, last)}"


@dataclass(frozen=True)
class _TestsOfFix:
    git: Git
    fix: str
    paths: Sequence[str]
    patterns: Sequence[str]
    are_alone: bool = True
    """Whether the other files that are named as tests are taken out, so that any runner runs only these."""

    def on(self, commit: str) -> str:
        """The commit's tree with these files. Blocking."""
        git = self.git
        tree = with_files(git, commit, self.paths, self.fix)
        if not self.are_alone:
            return tree
        suffixes = tuple({PurePosixPath(path).suffix for path in self.paths if is_named_as_test(path)})
        named = filter(is_named_as_test, of_kind("test", git.entries(commit), self.patterns))
        others = [path for path in named if path.endswith(suffixes) and path not in self.paths]
        return with_files(git, tree, others, git.run("mktree"))


@dataclass(frozen=True)
class RegressionFinder:
    settings: Settings
    git: Git
    journal: Journal
    steps: GateSteps
    gate: str
    base: str
    limit_s: Callable[[], Awaitable[float]]

    async def mended_by(self, fix: str) -> Case | None:
        """The regression that this commit mends. The answer is kept."""
        settings = self.settings
        how = digest([list(settings.gates.items()), settings.workspace, settings.proof.tests, self.gate])
        key = f"regression:{fix}:{how}"
        found = self.journal.fact(key, list[Case])
        if found is None:
            case = await self._search(fix)
            found = [case] if case else []
            self.journal.set_fact(key, found)
        return next(iter(found), None)

    async def _search(self, fix: str) -> Case | None:
        git, patterns = self.git, self.settings.proof.tests
        parent = git.full_id(f"{fix}^")
        changed = git.changed(parent, fix)
        blamed = await asyncio.to_thread(suspects, git, fix, of_kind("source", changed, patterns))
        tried = [commit for commit in blamed if self._could_break(commit)][:_SUSPECTS_TRIED]
        if not tried:
            return None
        tests = _TestsOfFix(git, fix, of_kind("test", changed, patterns), patterns)
        unfixed = await self._run_with(tests, parent)
        if not passing(unfixed) and not passing(await self._run_with(tests, fix)):
            # The gate may name other test files, or these may import them.
            tests = replace(tests, are_alone=False)
            unfixed = await self._run_with(tests, parent)
        for commit in tried:
            broken = await self._broken_by(commit, tests, failing(unfixed))
            if broken and await self._passes_its_own_tests(commit):
                subject = git.run("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
                return Case(commit, fix, subject, tuple(sorted(broken)), faulty_lines=tuple(blamed[commit]))
        return None

    async def _broken_by(self, commit: str, tests: _TestsOfFix, red: set[str]) -> set[str]:
        """Those of the red tests that pass before the commit, fail on it, and pass with the fix.

        Most bugs were there before their suspect, so the run that shows that comes first.
        """
        before = self.git.parents(commit)[0]
        runs = [(before, passing, "first"), (commit, failing, "first"), (tests.fix, passing, "first")]
        for where, outcome, look in [*runs, (before, passing, "second"), (commit, failing, "second")]:
            if red:
                red = red.intersection(outcome(await self._run_with(tests, where, look)))
        return red

    async def _run_with(self, tests: _TestsOfFix, commit: str, look: str = "first") -> GateResult:
        return await self._run(await asyncio.to_thread(tests.on, commit), look)

    def _could_break(self, commit: str) -> bool:
        """Whether it changes code that was there, and can be checked out with the submodules that the user has."""
        git, parents = self.git, self.git.parents(commit)
        if len(parents) != 1 or _is_sweeping(git, commit):
            return False
        changed, before = git.changed(parents[0], commit), git.entries(parents[0])
        if before.keys().isdisjoint(of_kind("source", changed, self.settings.proof.tests)):
            return False
        return pointers(before) == pointers(git.entries(commit)) == pointers(git.entries(self.base))

    async def _passes_its_own_tests(self, commit: str) -> bool:
        """What the gates would have stopped says nothing of review. Today's tools may fail some old tests anyway."""
        result = await self._run(self.git.tree(commit))
        if result.exit_code == 0:
            return True
        before = await self._run(self.git.tree(self.git.parents(commit)[0]))
        return bool(passing(result)) and failing(result) <= failing(before)

    async def _run(self, tree: str, look: str = "first") -> GateResult:
        commit = await asyncio.to_thread(scratch_commit, self.git, tree, self.base)
        at = Place("mining", None, "mining", look)
        return await self.steps.gate_once(at, commit, self.gate, await self.limit_s())
