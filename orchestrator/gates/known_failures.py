"""Whether tests that fail on the target excuse a red gate. In doubt they do not. Blocking."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.git.repository import Git

_TESTS_NAMED = 10


def grandfathered(result: GateResult) -> GateResult:
    """A red run of the target itself, whose failing tests become the known ones."""
    if why := result.unexplained:
        return replace(result, not_tolerated=why)
    if not any(test.outcome == "passed" for test in result.tests or ()):
        return replace(result, not_tolerated="no test passes, so it shows nothing")
    return replace(result, passed=True, known=result.culprits)


def judged(result: GateResult, on_base: GateResult | None, git: Git, base: str, commit: str) -> GateResult:
    """A red run of a change. It passes if it adds no failure, and hides no test that passed on its base."""
    if not on_base or not on_base.known:
        return result
    before = {test.id: test for test in on_base.tests or ()}
    known = (test for test in result.failing if test.id in on_base.known and test.more_red <= before[test.id].more_red)
    result = replace(result, known=tuple(test.id for test in known))
    if result.failing:
        return result
    if why := result.unexplained:
        return replace(result, not_tolerated=why)
    if result.exit_code != on_base.exit_code:
        return replace(
            result, not_tolerated=f"it exits with {result.exit_code}, and the target with {on_base.exit_code}"
        )
    if hidden := _hidden(on_base.tests or (), result.tests or (), _Removals(git, base, commit)):
        named = ", ".join(hidden[:_TESTS_NAMED]) + (", …" if len(hidden) > _TESTS_NAMED else "")
        return replace(result, not_tolerated=f"these tests pass on the target, and here did not run: {named}")
    return replace(result, passed=True)


def _hidden(before: Sequence[TestResult], after: Sequence[TestResult], removals: "_Removals") -> list[str]:
    """The tests that passed, and now are skipped, or are missing though the change did not delete them."""
    now = {test.id: test.outcome for test in after}
    ran = {_without_parameters(test.id) for test in after}
    failed = {_without_parameters(test.id) for test in after if test.red}

    def is_deleted(test: str) -> bool:
        return removals.deletes(test, others_passed=_without_parameters(test) in ran - failed)

    gone = (test.id for test in before if test.outcome == "passed" and now.get(test.id) != "passed")
    return [test for test in gone if test in now or not is_deleted(test)]


def _without_parameters(test: str) -> str:
    return test.partition("[")[0]


class _Removals:
    """A report cannot tell a deleted test from one that never ran, so the change must take the test's name away."""

    def __init__(self, git: Git, base: str, commit: str) -> None:
        self._git, self._base, self._commit = git, base, commit
        self._text = cache(self._read)
        self._homes = cache(self._find_homes)

    def deletes(self, test: str, *, others_passed: bool) -> bool:
        """`others_passed`: whether the same function ran with other parameters, and failed with none."""
        group, _, name = test.partition("::") if "::" in test else ("", "", test)
        changed, homes = self._git.changed(self._base, self._commit), self._homes(group)
        files = [path for path in changed if path in homes] if homes else changed
        if homes and files and (others_passed or not any(self._text(self._commit, path) for path in homes)):
            return True
        function, _, parameters = name.partition("[")
        words = [*function.split(" > "), parameters.removesuffix("]"), group.rpartition(".")[2] if homes else ""]
        return any(self._has_fewer(path, word) for path in files for word in words if word)

    def _has_fewer(self, path: str, word: str) -> bool:
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
        return len(pattern.findall(self._text(self._commit, path))) < len(pattern.findall(self._text(self._base, path)))

    def _find_homes(self, group: str) -> set[str]:
        """The files that a class name may stand for: a path, or a dotted module with or without a class after it."""
        module = group.replace(".", "/")
        # Node's one class name says nothing about the file.
        stems = () if group in ("", "test") else (module, module.rpartition("/")[0])
        files = self._git.files(self._base)
        for stem in filter(None, stems):
            ends = (f"/{group}", f"/{stem}")
            if found := {
                path for path in files if any(f"/{p}".endswith(ends) for p in (path, path.rpartition(".")[0]))
            }:
                return found
        return set()

    def _read(self, commit: str, path: str) -> str:
        return (self._git.read(commit, path) or b"").decode(errors="replace")
