"""Whether a test shows a change: it passes now, and fails on the base's source."""

from msgspec.structs import replace

from orchestrator.core.stored.proofs import HowItFails, Proof
from orchestrator.gates.results import GateResult
from orchestrator.proof import comparison
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.sorted_change import SortedChange


async def with_verdict(runs: ProofRuns, change: SortedChange, claim: ProofClaim, proof: Proof) -> Proof:
    """A filed reproduction that still fails is only told: other leaves may finish it."""
    filed = await _filed_reproductions(runs, claim)
    mended: dict[str, HowItFails] = {f"reproduction of {id_}": "assertion" for id_ in filed if filed[id_] == "passed"}
    proof = await _judged(runs, change, claim, proof, mended)
    unmended = [f"The issue's reproduction of {id_} still fails." for id_ in filed if filed[id_] == "shown"]
    return replace(proof, note=" ".join([proof.note, *unmended]).strip())


async def _judged(
    runs: ProofRuns, change: SortedChange, claim: ProofClaim, proof: Proof, failures: dict[str, HowItFails]
) -> Proof:
    proof = replace(proof, verdict="not_needed", failures={}, note="")
    if not change.source:
        return replace(proof, note="It changes no source code.")
    if change.tests or claim.needs_a_test:
        failures = await _fails_before(runs, change, claim) | failures
    proof = replace(proof, failures=failures)
    if comparison.is_proof(failures, is_bug=claim.is_bug):
        return replace(proof, verdict="proven")
    if not claim.needs_a_test:
        return replace(proof, note="It is no bug fix, and its author reports no change of behaviour.")
    now = await runs.now()
    if shared := [path for path in change.with_tests if comparison.runs_tests_in(path, now)]:
        return replace(proof, note=f"Code and tests share {', '.join(shared)}, and cannot be run apart.")
    if failures:
        return replace(proof, verdict="unproven", note="Its tests fail without it only for want of a new name.")
    if not change.tests:
        return replace(proof, verdict="unproven", note="It changes no test.")
    if (await runs.with_old(change.source)).name != runs.gate:
        return replace(proof, verdict="unproven", note="Set-up fails on the old source, so its tests cannot run there.")
    return replace(proof, verdict="unproven", note="Its tests pass without it.")


async def _filed_reproductions(runs: ProofRuns, claim: ProofClaim) -> dict[str, str]:
    """By finding: the outcome on this commit of each that the audit filed with the issue and that shows on the base."""
    outcomes: dict[str, str] = {}
    for finding, reproduction in claim.reproductions.items():
        step, inquiry = f"prove/reproduction/{finding}", runs.inquiry
        if (await inquiry.reproduce_again(step, inquiry.base, reproduction)).outcome == "shown":
            outcomes[finding] = (await inquiry.reproduce_again(step, runs.commit, reproduction)).outcome
    return outcomes


async def _fails_before(runs: ProofRuns, change: SortedChange, claim: ProofClaim) -> dict[str, HowItFails]:
    now, base = await runs.now(), await runs.base()
    passed_on_base = set(comparison.passing(base))
    flaky = {*runs.flaky(), *now.flakes, *base.flakes}

    def failures_in(before: GateResult) -> dict[str, HowItFails]:
        found = comparison.fails_before(before, now, passed_on_base, change.source)
        return {test: how for test, how in found.items() if test not in flaky}

    if not (change.tests or change.manifests):
        return failures_in(base)
    found = failures_in(await runs.with_old(change.source))
    # A test that the change did not add may have failed by chance.
    new = {test: how for test, how in found.items() if test not in passed_on_base}
    is_bug = claim.is_bug
    if now.tests and comparison.is_proof(found, is_bug=is_bug) and not comparison.is_proof(new, is_bug=is_bug):
        again = failures_in(await runs.with_old(change.source, second_look=True))
        return {test: how for test, how in found.items() if test in again}
    return found
