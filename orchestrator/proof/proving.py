"""One proof: runs of the tests say whether a change is shown, what it breaks, and which edits go untested.

The first two questions cost a run each of the gates whose tests changed, and a second look where a flake could decide.
"""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from orchestrator.core.stored.proofs import Proof
from orchestrator.gates.results import GateResult
from orchestrator.git.repository import Git
from orchestrator.proof.accounting import rewritten
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.definitions import altered_helpers
from orchestrator.proof.lost import Loss, loss_of_green, loss_of_tests, with_lost
from orchestrator.proof.runner import RunnerChange, runner_change
from orchestrator.proof.runs import ProofRuns, proof_gates
from orchestrator.proof.shown import with_verdict
from orchestrator.proof.sorted_change import SortedChange, sort_change
from orchestrator.proof.untested import try_hunks
from orchestrator.steps.inquiry import Inquiry


async def has_a_question(inquiry: Inquiry, commit: str) -> bool:
    """With no test gate there is still one: whether the change is green only by changing what a gate runs."""
    return bool(inquiry.settings.proof_gate or (inquiry.settings.gates and (await _runner(inquiry, commit)).files))


async def prove(inquiry: Inquiry, commit: str, claim: ProofClaim, earlier: Proof | None = None) -> Proof:
    """What the gates show of the change from the inquiry's base to the commit. `earlier` is of an earlier commit."""
    settings = inquiry.settings.proof
    gates = {name: ProofRuns(inquiry, name, commit) for name in proof_gates(inquiry.settings)}
    at_hand = {name: await runs.at_hand() for name, runs in gates.items()}
    change = await asyncio.to_thread(_sorted, inquiry, commit, await _runner(inquiry, commit), at_hand)
    touched = await asyncio.to_thread(_gates_with_changed_tests, change, at_hand)
    due = [runs for name, runs in gates.items() if name in touched or not runs.waits_for_landing]

    proof = earlier or Proof("not_needed")
    if not gates:
        proof = replace(proof, note="No gate reports its tests.")
    elif not (claim.is_repair and earlier) or claim.was_unproven:
        telling = [gates[name] for name in touched] or due or list(gates.values())
        proof = await with_verdict(inquiry, telling, change, claim, proof)
    proof = await with_lost(inquiry, await _losses(inquiry, due, touched, change, claim), change, claim, proof)
    if gates and not claim.is_repair:
        tried = await try_hunks(due or list(gates.values()), change, settings.budget_s - proof.hunks_s)
        proof = replace(proof, untested=tried.untested, not_tried=tried.not_tried)
        proof = replace(proof, hunks_s=proof.hunks_s + tried.seconds)
    if gates:
        proof = replace(proof, rewritten=await asyncio.to_thread(_rewritten, inquiry.git, change, proof, at_hand))
    runner = tuple(sorted({*change.runner.files, *change.altered_fixtures}))
    file = next(iter([*change.source, *runner, *change.manifests, *change.tests, *change.changed]), "")
    return replace(proof, commit=commit, file=file, runner=runner)


async def _runner(inquiry: Inquiry, commit: str) -> RunnerChange:
    return await asyncio.to_thread(runner_change, inquiry.git, inquiry.base, commit, inquiry.settings)


def _sorted(inquiry: Inquiry, commit: str, runner: RunnerChange, at_hand: dict[str, list[GateResult]]) -> SortedChange:
    ran = {test.name for results in at_hand.values() for result in results for test in result.tests or ()}
    return sort_change(inquiry.git, inquiry.base, commit, runner, inquiry.settings.proof.tests, ran)


def _gates_with_changed_tests(change: SortedChange, at_hand: dict[str, list[GateResult]]) -> list[str]:
    """All of them, unless their reports say to which each test in the changed files belongs."""
    if not (change.changes_tests or change.runner.files):
        return []
    old, new = change.old_tests, change.new_tests
    if change.runner.files or len(at_hand) == 1 or not (old.is_complete and new.is_complete):
        return list(at_hand)
    owners, unowned = [], {*old.bodies, *new.bodies}
    for gate, results in at_hand.items():
        names = {test.name for result in results for test in result.tests or ()}
        titles = {side.title_of(name) for name in names for side in (old, new)} - {None}
        unowned = {title for title in unowned if title not in titles}
        if titles or any(result.tests is None for result in results):
            owners.append(gate)
    return list(at_hand) if unowned else owners


async def _losses(
    inquiry: Inquiry, due: Sequence[ProofRuns], touched: Sequence[str], change: SortedChange, claim: ProofClaim
) -> list[Loss]:
    losses = []
    is_worth_a_run = (claim.is_repair and change.manifests) or (claim.needs_a_test and change.source)
    for runs in due:
        if runs.gate in touched or is_worth_a_run or len(await runs.at_hand()) == 2:
            losses.append(await loss_of_tests(runs, change, has_changed_tests=runs.gate in touched))
    settings = inquiry.settings
    for gate in settings.gates if change.runner.files else ():
        if gate not in proof_gates(settings) and (gate in change.runner.gates or not settings.proof_gate):
            losses.append(await loss_of_green(ProofRuns(inquiry, gate, change.commit), change))
    return losses


def _rewritten(git: Git, change: SortedChange, proof: Proof, at_hand: dict[str, list[GateResult]]) -> tuple[str, ...]:
    pairs = [results for results in at_hand.values() if len(results) == 2]
    base, now = ([test for results in pairs for test in results[side].tests or ()] for side in (0, 1))
    named = {change.old_tests.title_of(test) for test in (*proof.failures, *proof.lost)}
    old, new = ([git.read(side, path) or b"" for path in change.tests] for side in (change.base, change.commit))
    return tuple(sorted((rewritten(change.old_tests, change.new_tests, base, now) - named) | altered_helpers(old, new)))
