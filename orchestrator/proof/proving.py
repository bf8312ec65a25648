"""One proof: runs of the tests say whether a change is shown, what it breaks, and which edits go untested.

The first two questions cost a run of the test gate each, and a second look where a flake could decide.
"""

import asyncio

from msgspec.structs import replace

from orchestrator.core.stored.proofs import Proof
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.lost import with_lost
from orchestrator.proof.runs import ProofRuns
from orchestrator.proof.shown import with_verdict
from orchestrator.proof.sorted_change import sort_change
from orchestrator.proof.untested import try_hunks
from orchestrator.steps.inquiry import Inquiry


async def prove(inquiry: Inquiry, commit: str, gate: str, claim: ProofClaim, earlier: Proof | None = None) -> Proof:
    """What this gate shows of the change from the inquiry's base to the commit. `earlier` is of an earlier commit."""
    settings = inquiry.settings.proof
    runs = ProofRuns(inquiry, gate, commit)
    change = await asyncio.to_thread(sort_change, inquiry.git, inquiry.base, commit, settings.tests)
    proof = earlier or Proof("not_needed")
    if not (claim.is_repair and earlier) or claim.was_unproven:
        proof = await with_verdict(runs, change, claim, proof)
    proof = await with_lost(runs, change, claim, proof)
    if not claim.is_repair:
        tried = await try_hunks(runs, change.source, settings.budget_s - proof.hunks_s)
        proof = replace(proof, untested=tried.untested, not_tried=tried.not_tried)
        proof = replace(proof, hunks_s=proof.hunks_s + tried.seconds)
    file = next(iter([*change.source, *change.manifests, *change.tests]), "")
    return replace(proof, commit=commit, file=file)
