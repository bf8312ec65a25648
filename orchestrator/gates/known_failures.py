"""Whether tests that fail on the target excuse a red gate. In doubt they do not. Blocking."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.git.repository import Git

_TESTS_NAMED = 10
_WORD = re.compile(r"\w+")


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
    allowed = set(on_base.known)
    before = {test.id: test for test in on_base.tests or ()}
    known = (test for test in result.failing if test.id in allowed and test.more_red <= before[test.id].more_red)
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
    all_passed = ran - failed

    def is_deleted(test: TestResult) -> bool:
        return removals.deletes(test.name, others_passed=_without_parameters(test.id) in all_passed)

    gone = (test for test in before if test.outcome == "passed" and now.get(test.id) != "passed")
    return [test.id for test in gone if test.id in now or not is_deleted(test)]


def _without_parameters(test: str) -> str:
    return test.partition("[")[0]


class _Removals:
    """A report cannot tell a deleted test from one that never ran, so the change must take the test's name away."""

    def __init__(self, git: Git, base: str, commit: str) -> None:
        self._git, self._base, self._commit = git, base, commit
        self._text = cache(self._read)
        self._fewer = cache(self._words_with_fewer_uses)

    def deletes(self, test: str, *, others_passed: bool) -> bool:
        """`others_passed`: whether the same function ran with other parameters, and failed with none."""
        group, _, name = test.partition("::") if "::" in test else ("", "", test)
        homes = self._homes(group)
        files = homes & self._changed if homes else self._changed
        if homes and files and (others_passed or not any(self._text(self._commit, path) for path in homes)):
            return True
        function, _, parameters = name.partition("[")
        phrases = [*function.split(" > "), parameters.removesuffix("]"), group.rpartition(".")[2] if homes else ""]
        if " " not in function:
            # Cargo puts modules before a test's name. Go puts subtests after it, with `_` for a space.
            phrases += [function.rpartition("::")[2], *function.split("/"), *function.replace("_", " ").split("/")[1:]]
        return any(self._has_fewer(files, phrase) for phrase in phrases if phrase)

    def _has_fewer(self, files: frozenset[str], phrase: str) -> bool:
        words = _WORD.findall(phrase)
        if words == [phrase]:
            return phrase in self._fewer(files)
        pattern = re.compile(rf"{re.escape(phrase)}(?!\w)(?<!\w{re.escape(phrase)})")
        # The rarest word of a phrase narrows the search to a few lines.
        rarest = min(words, key=lambda word: len(self._differing_lines.get(word, ())), default="")
        balance: Counter[str] = Counter()
        for path, line, removed in self._differing_lines.get(rarest, ()):
            if path in files:
                balance[path] += removed * len(pattern.findall(line))
        return any(count > 0 for count in balance.values())

    def _words_with_fewer_uses(self, files: frozenset[str]) -> set[str]:
        fewer: set[str] = set()
        for path in files:
            before, after = (Counter(_WORD.findall(self._text(side, path))) for side in (self._base, self._commit))
            fewer.update(before - after)
        return fewer

    @cached_property
    def _differing_lines(self) -> dict[str, list[tuple[str, str, int]]]:
        """By each word in it, and by none: a file, a line, and how many fewer of that line the file has now."""
        lines = defaultdict(list)
        for path in self._changed:
            removed = Counter(self._text(self._base, path).splitlines())
            removed.subtract(self._text(self._commit, path).splitlines())
            for line in (line for line, count in removed.items() if count):
                for word in {"", *_WORD.findall(line)}:
                    lines[word].append((path, line, removed[line]))
        return lines

    @cached_property
    def _changed(self) -> frozenset[str]:
        return frozenset(self._git.changed(self._base, self._commit))

    def _homes(self, group: str) -> frozenset[str]:
        """The files that a class name may stand for: a path, or a dotted module with or without a class after it."""
        module = group.replace(".", "/")
        # Node's one class name says nothing about the file.
        stems = () if group in ("", "test") else (module, module.rpartition("/")[0])
        for stem in filter(None, stems):
            if found := {*self._by_ending.get(group, ()), *self._by_ending.get(stem, ())}:
                return frozenset(found)
        return frozenset()

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """The base's files by each end of their paths, with and without the suffix."""
        files = defaultdict(list)
        for path in self._git.files(self._base):
            for parts in (path.split("/"), path.rpartition(".")[0].split("/")):
                for start in range(len(parts)):
                    files["/".join(parts[start:])].append(path)
        return files

    def _read(self, commit: str, path: str) -> str:
        return (self._git.read(commit, path) or b"").decode(errors="replace")
