"""A leaf that makes a steady test flaky gets a finding. Runs raise it, and only runs close it.

One red run proves little, so the test must fail again with the change, and never without it.
"""

import asyncio
from collections.abc import Collection

from orchestrator.core.findings import Finding
from orchestrator.leaf import events
from orchestrator.leaf.stages import round_of
from orchestrator.pipeline.work import Work
from orchestrator.runs.gate_news import note_flakes, was_red
from orchestrator.steps.flaky import flaky_on_target, remember_flaky

LENS = "repeated runs"
# A test that fails every other time shows itself in four runs 15 times in 16. The base gets more, to spare the leaf.
_RUNS_OF_CHANGE = 4
_RUNS_OF_BASE = 6


async def raise_new_flakes(work: Work, name: str, commit: str) -> None:
    """After the gates called `name` have passed. What is raised is taken up in the next round of review."""
    run = work.run
    tree = await asyncio.to_thread(run.git.tree, commit)
    for gate in _gates_with_reports(work):
        if not (result := run.steps.kept_result(tree, gate)):
            continue
        flaked = {*result.flakes, *was_red(run, work.base, tree)} - set(flaky_on_target(run.journal))
        owed = {finding.title for finding in work.record.owed}
        suspects = {test.id for test in result.tests or () if test.id in flaked and _title(test.id) not in owed}
        again = await _failing_in(work, gate, commit, suspects, _RUNS_OF_CHANGE)
        unsteady = await _failing_in(work, gate, work.base, await _on_base(work, gate, again), _RUNS_OF_BASE)
        remember_flaky(run.journal, unsteady)
        note_flakes(run, None, unsteady, on_target=True)
        if faults := sorted(again - unsteady):
            due_round = (round_of(name) or 0) + 1
            work.apply(events.FindingsOwed(tuple(_finding(work, gate, test, due_round) for test in faults)))


async def is_steady(work: Work, finding: Finding, commit: str) -> tuple[bool, str]:
    """Whether the test of one of these findings has stopped failing, and the evidence."""
    for gate in _gates_with_reports(work):
        for number in range(_RUNS_OF_CHANGE):
            result = await work.run.steps.gate_once(work.place(_step(gate, number)), commit, gate)
            if result.tests is None:
                return False, f"Gate `{gate}` wrote no report."
            tests = [test for test in result.tests if _title(test.id) == finding.title]
            if not tests:
                break
            if tests[0].red:
                return False, f"It failed in run {number + 1}: {tests[0].message}"
    return True, f"It failed in none of {_RUNS_OF_CHANGE} runs."


async def _failing_in(work: Work, gate: str, commit: str, tests: Collection[str], runs: int) -> set[str]:
    """Those of the tests that fail in any of so many runs."""
    failed: set[str] = set()
    for number in range(runs):
        if failed == set(tests):
            break
        result = await work.run.steps.gate_once(work.place(_step(gate, number)), commit, gate)
        failed |= {test.id for test in result.failing if test.id in tests}
    return failed


async def _on_base(work: Work, gate: str, tests: set[str]) -> set[str]:
    """A test that the leaf added cannot be flaky on its base."""
    kept = work.run.steps.kept_result(await asyncio.to_thread(work.run.git.tree, work.base), gate)
    return tests & {test.id for test in kept.tests} if kept and kept.tests else tests


def _finding(work: Work, gate: str, test: str, due_round: int) -> Finding:
    detail = f"With this change, {test} of gate `{gate}` fails on some runs and passes on others. The base never did."
    suggestion = "Find what differs between runs, such as order, time, chance or shared state. Do not skip or retry it."
    file = work.record.touched[0]
    return Finding(
        "major", _title(test), detail, file, None, suggestion, lenses=(LENS,), fate="confirmed", due_round=due_round
    )


def _gates_with_reports(work: Work) -> list[str]:
    settings = work.run.settings
    return [name for name in settings.gate_commands(landing=False) if settings.gate(name).junit]


def _title(test: str) -> str:
    return f"The change makes {test} flaky"


def _step(gate: str, number: int) -> str:
    return f"flaky/{gate}/run-{number + 1}"
