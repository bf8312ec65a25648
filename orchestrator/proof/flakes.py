"""A change that makes a steady test flaky gets a finding. Runs raise it, and only runs close it.

One red run proves little, so the test must fail again with the change, and never without it.
"""

from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.core.settings import Settings
from orchestrator.core.stored.findings import Finding, FixCheck
from orchestrator.steps.flaky import flaky_on_target, remember_flaky
from orchestrator.steps.inquiry import Inquiry

LENS = "repeated runs"
# A test that fails every other time shows itself in four runs 15 times in 16. The base gets more, to spare the change.
_RUNS_OF_CHANGE = 4
_RUNS_OF_BASE = 6


@dataclass(frozen=True)
class Flakes:
    findings: list[Finding]
    """One for each test that the change makes flaky."""
    on_base: set[str]
    """The tests that turned out to be flaky without it."""


async def find_flakes(
    inquiry: Inquiry, commit: str, gate: str, was_red: Collection[str], known: Collection[Finding], file: str
) -> Flakes:
    """After the gate has passed the commit. `was_red` names what failed on it before. Findings point to `file`."""
    result = await inquiry.kept_result(commit, gate)
    if not result:
        return Flakes([], set())
    flaked = {*result.flakes, *was_red} - set(flaky_on_target(inquiry.steps.journal))
    raised = {finding.title for finding in known}
    suspects = {test.id for test in result.tests or () if test.id in flaked and _title(test.id) not in raised}
    again = await _failing_in(inquiry, gate, commit, suspects, _RUNS_OF_CHANGE)
    unsteady = await _failing_in(inquiry, gate, inquiry.base, await _on_base(inquiry, gate, again), _RUNS_OF_BASE)
    remember_flaky(inquiry.steps.journal, unsteady)
    return Flakes([_finding(gate, test, file) for test in sorted(again - unsteady)], unsteady)


async def is_steady(inquiry: Inquiry, finding: Finding, commit: str) -> FixCheck:
    """Whether the test of one of these findings has stopped failing, and the evidence."""
    for gate in gates_with_reports(inquiry.settings):
        for number in range(_RUNS_OF_CHANGE):
            result = await inquiry.steps.gate_once(inquiry.place(_step(gate, number)), commit, gate, alone=True)
            if result.tests is None:
                return FixCheck(False, f"Gate `{gate}` wrote no report.")
            tests = [test for test in result.tests if _title(test.id) == finding.title]
            if not tests:
                break
            if tests[0].retried:
                return FixCheck(False, f"The runner had to try it again in run {number + 1}.")
            if tests[0].red:
                return FixCheck(False, f"It failed in run {number + 1}: {tests[0].message}")
    return FixCheck(True, f"It failed in none of {_RUNS_OF_CHANGE} runs.")


async def _failing_in(inquiry: Inquiry, gate: str, commit: str, tests: Collection[str], runs: int) -> set[str]:
    """Those of the tests that fail in any of so many runs."""
    failed: set[str] = set()
    for number in range(runs):
        if failed == set(tests):
            break
        result = await inquiry.steps.gate_once(inquiry.place(_step(gate, number)), commit, gate, alone=True)
        failed |= {test.id for test in result.tests or () if (test.red or test.retried) and test.id in tests}
    return failed


async def _on_base(inquiry: Inquiry, gate: str, tests: set[str]) -> set[str]:
    """A test that the change added cannot be flaky on its base."""
    kept = await inquiry.kept_result(inquiry.base, gate)
    return tests & {test.id for test in kept.tests} if kept and kept.tests else tests


def _finding(gate: str, test: str, file: str) -> Finding:
    detail = f"With this change, {test} of gate `{gate}` fails on some runs and passes on others. The base never did."
    suggestion = "Find what differs between runs, such as order, time, chance or shared state. Do not skip or retry it."
    return Finding("major", _title(test), detail, file, None, suggestion, lenses=(LENS,), fate="confirmed")


def gates_with_reports(settings: Settings) -> list[str]:
    return [name for name in settings.gate_commands(landing=False) if settings.gate(name).junit]


def _title(test: str) -> str:
    return f"The change makes {test} flaky"


def _step(gate: str, number: int) -> str:
    return f"flaky/{gate}/run-{number + 1}"
