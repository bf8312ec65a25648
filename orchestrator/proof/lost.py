"""Whether a change breaks what used to hold: the base's tests, in their old form, on the new source."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.stored.proofs import Proof
from orchestrator.gates.results import GateResult, describe_green
from orchestrator.proof import comparison
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.sorted_change import SortedChange
from orchestrator.review.diff_parts import about, diff_parts

# The verifier is shown how this many of the lost tests fail, and the names of all.
_EXPLAINED_TESTS = 10


async def with_lost(runs: ProofRuns, change: SortedChange, claim: ProofClaim, earlier: Proof) -> Proof:
    """A loss that the issue was found to ask for is not asked about again."""
    lost, result = await _lost(runs, change, claim)
    if not lost or not result:
        return replace(earlier, lost=(), lost_as_asked=False, lost_reason="")
    if (earlier.lost_as_asked or claim.is_repair) and set(lost) <= set(earlier.lost):
        return replace(earlier, lost=tuple(lost))
    output = await _ask_if_wanted(runs, change, lost, result)
    return replace(earlier, lost=tuple(lost), lost_as_asked=output["holds"], lost_reason=output["reason"])


async def _lost(runs: ProofRuns, change: SortedChange, claim: ProofClaim) -> tuple[list[str], GateResult | None]:
    is_free = await runs.kept(runs.commit) and await runs.kept(runs.inquiry.base)
    is_worth_a_run = change.tests or (claim.is_repair and change.manifests) or claim.needs_a_test
    if not (change.source or change.manifests) or not (is_free or is_worth_a_run):
        return [], None
    base, result = await runs.base(), await runs.with_old(change.tests)
    flaky = {*runs.flaky(), *base.flakes}

    def lost_in(old_tests: GateResult, now: GateResult) -> list[str]:
        found = comparison.lost(base, old_tests, now, has_inline_tests=bool(change.with_tests))
        return [test for test in found if test not in flaky or test not in comparison.failing(old_tests)]

    # After a repair the commit itself has not been run, and need not be unless something is lost.
    if not lost_in(result, base):
        return [], result
    now = await runs.now()
    lost = lost_in(result, now)
    if result.exit_code is None or comparison.failing(result) & set(lost):
        again = lost_in(await runs.with_old(change.tests, second_look=True), now)
        lost = [test for test in lost if test in again]
    if comparison.may_be_renamed(lost, result, base):
        # Some names hold a time or a random value, and then the base does not keep them either.
        base_again = await runs.run(runs.inquiry.base, None, second_look=True)
        names = {test.id for test in base_again.tests or base.tests or ()}
        lost = [test for test in lost if test in names]
    return lost, result


async def _ask_if_wanted(runs: ProofRuns, change: SortedChange, lost: list[str], result: GateResult) -> dict[str, Any]:
    inquiry = runs.inquiry
    messages = [f"{test.id}: {test.message}" for test in result.tests or () if test.red][:_EXPLAINED_TESTS]
    parts = await diff_parts(inquiry, inquiry.base, runs.commit)
    now = await runs.now()
    values: dict[str, Any] = {
        "lost": lost,
        "passing_now": sorted(set(lost).intersection(comparison.passing(now))),
        "diff": about(parts, next(iter(change.tests), "")),
        "output": "\n\n".join(messages) or result.output,
        "gate_results": [describe_green(now)] if now.passed else [],
    }
    return await inquiry.ask(
        "prove/lost", "verify", runs.commit, {"lost": lost}, lost, template="verify-lost", **values
    )
