"""Whether a change breaks what used to hold: the base's tests, run the base's way, on the new source."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from orchestrator.core.stored.proofs import Proof
from orchestrator.gates.results import GateResult, describe_green
from orchestrator.proof import accounting, comparison
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.sorted_change import SortedChange, is_code
from orchestrator.review.diff_parts import about, diff_parts
from orchestrator.steps.inquiry import Inquiry

# The verifier is shown how this many of the lost tests fail, and the names of all.
_EXPLAINED_TESTS = 10


@dataclass(frozen=True)
class Loss:
    tests: list[str]
    shown_by: GateResult
    now: GateResult


async def with_lost(
    inquiry: Inquiry, losses: Sequence[Loss], change: SortedChange, claim: ProofClaim, earlier: Proof
) -> Proof:
    """A loss that the issue was found to ask for is not asked about again."""
    lost = [test for loss in losses for test in loss.tests]
    if not lost:
        return replace(earlier, lost=(), lost_as_asked=False, lost_reason="")
    if (earlier.lost_as_asked or claim.is_repair) and set(lost) <= set(earlier.lost):
        return replace(earlier, lost=tuple(lost))
    output = await _ask_if_wanted(inquiry, change, lost, [loss for loss in losses if loss.tests])
    return replace(earlier, lost=tuple(lost), lost_as_asked=output["holds"], lost_reason=output["reason"])


async def loss_of_tests(runs: ProofRuns, change: SortedChange, *, has_changed_tests: bool) -> Loss:
    """Where none of this gate's tests changed, the commit's own run is that of the old tests."""
    base, now = await runs.base(), await runs.now()
    mix = change.old_tests_on_new_source()
    result = await runs.of(mix) if has_changed_tests else now
    alters_setting = bool(change.runner.files or change.altered_fixtures)
    edits = accounting.Edits(change.old_tests, change.new_tests, alters_setting, partial(_leaves_alone, runs, change))
    flaky = {*runs.flaky(), *base.flakes}

    def lost_in(old_tests: GateResult) -> list[str]:
        by_chance = flaky & comparison.failing(old_tests)
        return [test for test in accounting.lost(base, old_tests, now, edits) if test not in by_chance]

    lost = await asyncio.to_thread(lost_in, result)
    if lost and change.only_moved:
        # They may have followed their code. But a test may also have left its snapshot or its fixture behind.
        moved = await runs.of(change.old_tests_on_new_source(where_they_went=True))
        stays_lost = await asyncio.to_thread(lambda: {*lost_in(moved), *comparison.refuted(result)})
        lost = [test for test in lost if test in stays_lost]
    # Beside another suite, a test that finds its port taken may also be skipped, or its file may not load.
    if lost and (result.had_company or not comparison.failing(result).isdisjoint([*lost, result.name])):
        again = set(await asyncio.to_thread(lost_in, await runs.of(mix, second_look=True)))
        lost = [test for test in lost if test in again]
    if lost and base.tests:
        lost = await _without_those_left_out(lost, runs, change, result)
    if not lost and change.runner.files:
        return await loss_of_green(runs, change)
    return Loss(lost, result, now)


async def loss_of_green(runs: ProofRuns, change: SortedChange) -> Loss:
    """What is green only thanks to the change's own runner. A new test that merely cannot start is not."""
    base, now, mix = await runs.base(), await runs.now(), change.the_bases_way()

    def red_in(result: GateResult) -> list[str]:
        if not result.passed and base.passed and now.passed and not any(test.red for test in result.tests or ()):
            return [runs.gate]
        return sorted(set(comparison.refuted(result)) - comparison.failing(now) - comparison.failing(base) - flaky)

    flaky, result = set(runs.flaky()), await runs.of(mix)
    if red := await asyncio.to_thread(red_in, result):
        again = set(await asyncio.to_thread(red_in, await runs.of(mix, second_look=True)))
        red = [test for test in red if test in again]
    return Loss(red, result, now)


async def _without_those_left_out(
    lost: list[str], runs: ProofRuns, change: SortedChange, old_tests: GateResult
) -> list[str]:
    """The base itself may not keep a name: it holds a random value, or the runner skips what is cached or untouched."""
    base, now = await runs.base(), await runs.now()

    def suspects() -> tuple[set[str], set[str]]:
        absent = accounting.absent(lost, old_tests, now)
        is_doubtful = not change.runner.files and (old_tests.passed or old_tests.tests is not None)
        unedited = {t.id for t in base.tests or () if t.id in absent and not change.old_tests.mention(t.name)}
        return absent if accounting.has_new_names(old_tests, base) else set(), unedited if is_doubtful else set()

    maybe_random, maybe_skipped = await asyncio.to_thread(suspects)
    if not (maybe_random or maybe_skipped):
        return lost
    again = await runs.base_again()

    def kept() -> list[str]:
        excused = maybe_skipped | maybe_random if accounting.has_new_names(again, base) else maybe_skipped
        excused = excused - {test.id for test in again.tests or ()} if again.passed or again.tests else set()
        return [test for test in lost if test not in excused]

    return await asyncio.to_thread(kept)


def _leaves_alone(runs: ProofRuns, change: SortedChange, origin: str) -> bool:
    """A report's package is the nearest folder above it that holds code."""
    if change.runner.files:
        return False
    report = origin.removeprefix(f"{runs.gate}: ").removesuffix(": ")
    folder = posixpath.dirname(report or runs.inquiry.settings.gate(runs.gate).junit or "")
    files = runs.inquiry.git.entries(change.base)
    while folder and not any(path.startswith(f"{folder}/") and is_code(path) for path in files):
        folder = posixpath.dirname(folder)
    return bool(folder) and not any(path.startswith(f"{folder}/") for path in change.changed)


async def _ask_if_wanted(inquiry: Inquiry, change: SortedChange, lost: list[str], losses: list[Loss]) -> dict[str, Any]:
    parts = await diff_parts(inquiry, inquiry.base, change.commit)
    values: dict[str, Any] = {
        "lost": lost,
        "passing_now": sorted(set(lost).intersection(test for loss in losses for test in comparison.passing(loss.now))),
        "runner": list(change.runner.files),
        "diff": about(parts, next(iter([*change.runner.files, *change.tests]), "")),
        "output": "\n\n".join(_explained(loss.shown_by) for loss in losses),
        "gate_results": [describe_green(loss.now) for loss in losses if loss.now.passed],
    }
    return await inquiry.ask(
        "prove/lost", "verify", change.commit, {"lost": lost}, lost, template="verify-lost", **values
    )


def _explained(result: GateResult) -> str:
    messages = [f"{test.id}: {test.message}" for test in result.tests or () if test.red][:_EXPLAINED_TESTS]
    return "\n\n".join(messages) or result.output
