"""Finds commits that brought a bug, with no model.

The suspects wrote the lines that a later fix changed. One is kept if a test of that fix passes only before it.
"""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass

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
    """The commits that wrote what the fix changed, each with those lines as it had them. The most lines first."""
    parent, found = git.full_id(f"{fix}^"), defaultdict(list)
    for edit in hunks.between(git, parent, fix, source):
        content = git.read(parent, edit.old_path)
        if not content or not edit.hunks or edit.old_path not in source:
            continue
        last = content.count(b"\n") + (not content.endswith(b"\n"))
        ranges = [f"-L{_around(hunk, last)}" for hunk in edit.hunks]
        # The file that `blame.ignoreRevsFile` names may be missing.
        options = ["--line-porcelain", "-w", "-M", "--no-textconv", "--no-ignore-revs-file", *ranges]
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
class RegressionFinder:
    settings: Settings
    git: Git
    journal: Journal
    steps: GateSteps
    gate: str
    base: str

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
        fixed = await self._run(git.tree(fix), None)
        limit_s = time_limit_s(self.settings, fixed.seconds)

        async def with_its_tests(commit: str, look: str = "first") -> GateResult:
            tree = await asyncio.to_thread(with_files, git, commit, of_kind("test", changed, patterns), fix)
            return await self._run(tree, limit_s, look)

        telling = set(passing(fixed))
        if telling:
            telling &= failing(await with_its_tests(parent))
        for commit in tried:
            tests = set(telling)
            for look in ("first", "second"):
                if tests:
                    tests &= set(passing(await with_its_tests(git.parents(commit)[0], look)))
                if tests:
                    tests &= failing(await with_its_tests(commit, look))
            if tests and await self._passes_its_own_tests(commit, limit_s):
                subject = git.run("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
                return Case(commit, fix, subject, tuple(sorted(tests)), faulty_lines=tuple(blamed[commit]))
        return None

    def _could_break(self, commit: str) -> bool:
        """Whether it changes code that was there, and can be checked out with the submodules that the user has."""
        git, parents = self.git, self.git.parents(commit)
        if len(parents) != 1:
            return False
        changed, before = git.changed(parents[0], commit), git.entries(parents[0])
        if len(changed) > _MOST_FILES or before.keys().isdisjoint(
            of_kind("source", changed, self.settings.proof.tests)
        ):
            return False
        return pointers(before) == pointers(git.entries(commit)) == pointers(git.entries(self.base))

    async def _passes_its_own_tests(self, commit: str, limit_s: float) -> bool:
        """What the gates would have stopped says nothing of review. Today's tools may fail some old tests anyway."""
        result = await self._run(self.git.tree(commit), limit_s)
        if result.exit_code == 0:
            return True
        before = await self._run(self.git.tree(self.git.parents(commit)[0]), limit_s)
        return bool(passing(result)) and failing(result) <= failing(before)

    async def _run(self, tree: str, limit_s: float | None, look: str = "first") -> GateResult:
        commit = await asyncio.to_thread(scratch_commit, self.git, tree, self.base)
        return await self.steps.gate_once(Place("mining", None, "mining", look), commit, self.gate, limit_s)
