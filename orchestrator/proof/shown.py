"""Whether a test shows a change: the change adds or alters it, and it passes now and fails on the base's source.

Both runs use the base's runner, so a change to that proves nothing.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from orchestrator.core.stored.proofs import HowItFails, Proof
from orchestrator.gates.results import GateResult
from orchestrator.proof import comparison
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.own_tests import OwnTests, own_tests
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.sorted_change import Mix, SortedChange
from orchestrator.steps.inquiry import Inquiry


@dataclass
class _Shown:
    """What the gates' runs say of the tests that pass now."""

    failures: dict[str, HowItFails] = field(default_factory=dict)
    """Those that the change adds or alters, and that fail on the base's source."""
    mended: list[str] = field(default_factory=list)
    """Those that it leaves alone, and that are known to fail on the base."""
    needs_its_runner: bool = False
    is_set_up: bool = True


async def with_verdict(
    inquiry: Inquiry, gates: Sequence[ProofRuns], change: SortedChange, claim: ProofClaim, proof: Proof
) -> Proof:
    """A filed reproduction that still fails is only told: other leaves may finish it."""
    filed = await _filed_reproductions(inquiry, change.commit, claim)
    mended: dict[str, HowItFails] = {f"reproduction of {id_}": "assertion" for id_ in filed if filed[id_] == "passed"}
    proof = await _judged(gates, change, claim, proof, mended)
    unmended = [f"The issue's reproduction of {id_} still fails." for id_ in filed if filed[id_] == "shown"]
    return replace(proof, note=" ".join([proof.note, *unmended]).strip())


async def _judged(
    gates: Sequence[ProofRuns], change: SortedChange, claim: ProofClaim, proof: Proof, filed: dict[str, HowItFails]
) -> Proof:
    proof = replace(proof, verdict="not_needed", failures={}, note="", needs_its_runner=False)
    if not change.changes_more_than_tests:
        return replace(proof, note="It changes no source code.")
    shown = _Shown()
    if change.changes_tests or (claim.needs_a_test and change.source):
        for runs in gates:
            await _add_runs(shown, runs, change, claim)
    proof = replace(proof, failures=shown.failures | filed)
    if comparison.is_proof(proof.failures, is_bug=claim.is_bug):
        return replace(proof, verdict="proven")
    if not change.source:
        return replace(proof, note="It changes no source code.")
    if not claim.needs_a_test:
        return replace(proof, note="It is no bug fix, and its author reports no change of behaviour.")
    if shown.mended:
        return replace(proof, note=f"It mends a test that is known to fail on the base: `{shown.mended[0]}`.")
    return replace(proof, verdict="unproven", note=_why_not(shown, change), needs_its_runner=shown.needs_its_runner)


def _why_not(shown: _Shown, change: SortedChange) -> str:
    if shown.needs_its_runner:
        return "Its tests run only with its own change to what runs them, so they cannot count."
    if shown.failures:
        return "Its tests fail without it only for want of a new name."
    if not change.changes_tests:
        return "It changes no test."
    if not shown.is_set_up:
        return "Set-up fails on the old source, so its tests cannot run there."
    return "Its tests pass without it."


async def _filed_reproductions(inquiry: Inquiry, commit: str, claim: ProofClaim) -> dict[str, str]:
    """By finding: the outcome on this commit of each that the audit filed with the issue and that shows on the base."""
    outcomes: dict[str, str] = {}
    for finding, reproduction in claim.reproductions.items():
        step = f"prove/reproduction/{finding}"
        if (await inquiry.reproduce_again(step, inquiry.base, reproduction)).outcome == "shown":
            outcomes[finding] = (await inquiry.reproduce_again(step, commit, reproduction)).outcome
    return outcomes


async def _add_runs(shown: _Shown, runs: ProofRuns, change: SortedChange, claim: ProofClaim) -> None:
    now, base = await runs.now(), await runs.base()
    flaky = {*runs.flaky(), *now.flakes, *base.flakes}
    own = await asyncio.to_thread(own_tests, base, now, change, flaky)
    after = await runs.of(change.the_bases_way()) if change.runner.files else now
    shown.mended += await asyncio.to_thread(own.mended, after)
    if not change.changes_tests:
        return
    if after is not now:
        shown.needs_its_runner |= await asyncio.to_thread(own.cannot_run, after)

    mix = change.new_tests_on_old_source()
    before = await runs.of(mix)
    found = await asyncio.to_thread(own.failures, before, after)
    if change.manifests and change.source and "assertion" not in found.values() and not own.all_pass(before):
        # They may have failed for want of a new dependency. One that passed with the old manifests shows nothing.
        passed = await asyncio.to_thread(comparison.passing, before)
        own = own.without(passed)
        mix = change.new_tests_on_old_source(new_dependencies=True)
        before = await runs.of(mix)
        found = await asyncio.to_thread(own.failures, before, after)
    shown.is_set_up &= before.name == runs.gate
    shown.failures |= await _if_steady(found, own, runs, mix, after, claim, had_company=before.had_company)


async def _if_steady(
    found: dict[str, HowItFails],
    own: OwnTests,
    runs: ProofRuns,
    mix: Mix,
    after: GateResult,
    claim: ProofClaim,
    *,
    had_company: bool,
) -> dict[str, HowItFails]:
    """A test whose own text is as it was may have failed by chance. Any may have failed for a port that was taken."""
    written = {test: how for test, how in found.items() if test in own.written}
    if had_company:
        written = {test: how for test, how in written.items() if how in ("assertion", "missing name")}
    if comparison.is_proof(written, is_bug=claim.is_bug) or not comparison.is_proof(found, is_bug=claim.is_bug):
        return found
    again = await asyncio.to_thread(own.failures, await runs.of(mix, second_look=True), after)
    return {test: how for test, how in found.items() if test in again}
