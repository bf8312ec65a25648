"""What a gate's run gave, and whether it is worth another try. Pure."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from orchestrator.core.signatures import command_signature, signature
from orchestrator.gates.junit import TestResult

TRIES = 2
# What fails on every other run of the target is red this many times in a row once in 64.
FLAKY_TRIES = 6
# Higher statuses are the shell's, for a command that could not start or was killed.
_HIGHEST_OWN_STATUS = 125
_STOPPED_EARLY = re.compile(r"!{3,} (stopping after \d+ failures?|Interrupted: |xdist\.\S+Interrupted|_pytest\S+Exit)")
_STOPS_EARLY = re.compile(r"(?<!\S)(--bail|--fail-fast|--?failfast)(?![=\s]+(0|false)\b)\b")


@dataclass(frozen=True)
class GateResult:
    name: str
    command: str
    passed: bool
    """The worse signal counts: it exited with 0, and its report lists no failure. Or known failures excuse it."""
    output: str
    seconds: float
    flaky: bool = False
    """Whether it was red, and then green on the same tree."""
    advice: str = ""
    """For a person, when the sandbox seems to be why it failed."""
    exit_code: int | None = 0
    """None if its time ran out."""
    tests: tuple[TestResult, ...] | None = None
    """None unless this run wrote a report that could be read. A test that passed in any try has passed."""
    flakes: tuple[str, ...] = ()
    """The tests that failed and then passed; the gate's own name if no report says which."""
    known: tuple[str, ...] = ()
    """The failing tests that fail on the target too, under `known_failures = "tolerate"`."""
    not_tolerated: str = ""
    """Why known failures do not excuse this run, if no new failure does."""
    gap: str = ""
    """Why its report may lack failures."""
    had_company: bool = False
    """Whether another suite ran on its machine meanwhile."""

    @property
    def signature(self) -> str:
        """The same for the same failure on another tree. Empty if it shows no more than its exit status."""
        if failing := self.failing:
            headlines = (f"{test.id} {line}" for test in failing for line in test.message.splitlines()[:1] or [""])
            return signature(f"gate {self.name}", "\n".join(headlines))
        if self.exit_code == 0:
            return ""
        return command_signature(f"gate {self.name}", self.exit_code, self.output)

    @property
    def failing(self) -> tuple[TestResult, ...]:
        """The red tests that are not known failures."""
        known = set(self.known)
        return tuple(test for test in self.tests or () if test.red and test.id not in known)

    @property
    def culprits(self) -> tuple[str, ...]:
        """What is red: tests, or the gate itself."""
        return tuple(test.id for test in self.failing) or (self.name,)

    @property
    def unexplained(self) -> str:
        """Why its report cannot be taken for the whole story of a red run. Empty if it can."""
        if self.exit_code is None or not 0 <= self.exit_code <= _HIGHEST_OWN_STATUS:
            return "it did not run to its end"
        if self.tests is None:
            return "this run wrote no report that can be read"
        if not any(test.red for test in self.tests):
            return "its report shows no failing test"
        if _STOPPED_EARLY.search(self.output) or _STOPS_EARLY.search(self.command):
            return "it stops at the first failure or at a file that cannot load, which hides the other tests"
        return self.gap


@dataclass(frozen=True)
class Expected:
    """What is known of one gate on the target."""

    failing: tuple[str, ...] | None = None
    """None while the target's results are not known, as when it is the target that is being tried."""
    flaky: tuple[str, ...] = ()


def red(results: list[GateResult]) -> GateResult | None:
    return next((result for result in results if not result.passed), None)


def flakes(results: list[GateResult]) -> set[str]:
    return {name for result in results for name in result.flakes}


def has_only_known_failures(result: GateResult, expected: Expected) -> bool:
    return not result.unexplained and set(result.culprits) <= set(expected.failing or ())


def deserves_another_try(result: GateResult, expected: Expected, tries: int) -> bool:
    """Any red run gets a second try. Only what is flaky on the target gets more."""
    if tries < TRIES:
        return True
    still_red = {test.id for test in result.failing} - set(expected.failing or ())
    suspects = still_red or set(result.flakes) or {result.name}
    if still_red and expected.failing is None:
        is_flaky = not suspects.isdisjoint(expected.flaky)
    else:
        is_flaky = suspects <= set(expected.flaky)
    return is_flaky and tries < FLAKY_TRIES and result.exit_code is not None


def combined(earlier: GateResult, again: GateResult, *, keep_passes: bool) -> GateResult:
    """Two tries on one tree as one result. With `keep_passes`, a test that has passed once stays passed."""
    was_red = {test.id for test in earlier.tests or () if test.red}
    had_passed = {test.id: test for test in earlier.tests or () if test.outcome == "passed"}
    now = again.tests or ()
    mended = was_red if again.passed else was_red & {test.id for test in now if test.outcome == "passed"}
    relapsed = {test.id for test in now if test.red and test.id in had_passed}
    names = tuple(sorted({*earlier.flakes, *again.flakes, *mended, *relapsed}))
    if again.passed:
        return replace(again, flaky=True, flakes=names or (again.name,))
    if keep_passes and relapsed:
        again = replace(again, tests=tuple(had_passed[test.id] if test.id in relapsed else test for test in now))
    return replace(again, flakes=names)


def describe_green(result: GateResult) -> str:
    outcomes = Counter(test.outcome for test in result.tests or ())
    details = [f"{count} {outcome}" for outcome, count in sorted(outcomes.items())]
    details += [f"{len(result.known)} of them known to fail on the target"] if result.known else []
    return f"`{result.name}` ({result.command}) passed" + (f": {', '.join(details)}" if details else "")
