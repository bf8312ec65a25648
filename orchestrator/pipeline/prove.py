"""The `prove` stage: runs of the tests say whether a change is shown, what it breaks, and which edits go untested.

The first two questions cost a run of the test gate each, and a second look where a flake could decide.
"""

import asyncio
from typing import Any

from msgspec.structs import replace

from orchestrator.core.proofs import HowItFails, Proof
from orchestrator.gates.results import GateResult
from orchestrator.leaf import events
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.prove_findings import UNPROVEN_LENS
from orchestrator.pipeline.prove_hunks import try_hunks
from orchestrator.pipeline.prove_runs import ProofRuns
from orchestrator.pipeline.review import diff_parts
from orchestrator.pipeline.work import Work
from orchestrator.proof import comparison
from orchestrator.proof.sorted_change import SortedChange, sort_change
from orchestrator.review.diff_parts import about
from orchestrator.steps.flaky import flaky_on_target
from orchestrator.steps.steps import Question
from orchestrator.views import evidence
from orchestrator.views.gates import describe_green

# The verifier is shown how this many of the lost tests fail, and the names of all.
_EXPLAINED_TESTS = 10


async def prove(work: Work, commit: str, context: dict[str, Any]) -> None:
    """Bring `work.proof` up to this commit. A repair is asked only what it breaks, unless a finding needs more."""
    run, earlier = work.run, work.proof
    if not (gate := run.settings.proof_gate):
        work.proof = None
        return
    if earlier and earlier.commit == commit:
        return
    stage = work.stage
    await work.enter(Stage.PROVE)
    runs = ProofRuns(work, gate, commit)
    change = await asyncio.to_thread(sort_change, run.git, work.base, commit, run.settings.proof.tests)
    proof = earlier or Proof("not_needed")
    if not (work.repairing and earlier) or _was_unproven(work):
        proof = await _with_verdict(runs, change, proof)
    proof = await _with_lost(runs, change, proof, context)
    if not work.repairing:
        tried = await try_hunks(runs, change.source, run.settings.proof.budget_s - proof.hunks_s)
        proof = replace(proof, untested=tried.untested, not_tried=tried.not_tried)
        proof = replace(proof, hunks_s=proof.hunks_s + tried.seconds)
    file = next(iter([*change.source, *change.manifests, *change.tests]), "")
    work.proof = replace(proof, commit=commit, file=file)
    work.apply(events.Proved(work.proof))
    work.tell("proof", evidence.headline(work.proof))
    if stage == Stage.FIX:
        await work.enter(stage, "checked")


def _was_unproven(work: Work) -> bool:
    return any(finding.lenses[0] == UNPROVEN_LENS for finding in (*work.record.owed, *work.findings))


def _is_needed(work: Work) -> bool:
    return work.start.is_bug or work.changes_behaviour or _was_unproven(work)


async def _with_verdict(runs: ProofRuns, change: SortedChange, proof: Proof) -> Proof:
    """Does a test show the change? A filed reproduction that still fails is only told: other leaves may finish it."""
    filed = await _filed_reproductions(runs.work, runs.commit)
    mended: dict[str, HowItFails] = {f"reproduction of {id_}": "assertion" for id_ in filed if filed[id_] == "passed"}
    proof = await _judged(runs, change, proof, mended)
    unmended = [f"The issue's reproduction of {id_} still fails." for id_ in filed if filed[id_] == "shown"]
    return replace(proof, note=" ".join([proof.note, *unmended]).strip())


async def _judged(runs: ProofRuns, change: SortedChange, proof: Proof, failures: dict[str, HowItFails]) -> Proof:
    work = runs.work
    proof = replace(proof, verdict="not_needed", failures={}, note="")
    if not change.source:
        return replace(proof, note="It changes no source code.")
    if change.tests or _is_needed(work):
        failures = await _fails_before(runs, change) | failures
    proof = replace(proof, failures=failures)
    if comparison.is_proof(failures, is_bug=work.start.is_bug):
        return replace(proof, verdict="proven")
    if not _is_needed(work):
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


async def _filed_reproductions(work: Work, commit: str) -> dict[str, str]:
    """By finding: the outcome on this commit of each that the audit filed with the issue and that shows on the base."""
    outcomes: dict[str, str] = {}
    for finding, reproduction in work.start.reproductions.items():
        place = work.place(f"prove/reproduction/{finding}")
        if (await work.run.steps.reproduce(place, work.base, reproduction, again=True)).outcome == "shown":
            outcomes[finding] = (await work.run.steps.reproduce(place, commit, reproduction, again=True)).outcome
    return outcomes


async def _fails_before(runs: ProofRuns, change: SortedChange) -> dict[str, HowItFails]:
    now, base = await runs.now(), await runs.base()
    passed_on_base = set(comparison.passing(base))
    flaky = {*flaky_on_target(runs.work.run.journal), *now.flakes, *base.flakes}

    def failures_in(before: GateResult) -> dict[str, HowItFails]:
        found = comparison.fails_before(before, now, passed_on_base, change.source)
        return {test: how for test, how in found.items() if test not in flaky}

    if not (change.tests or change.manifests):
        return failures_in(base)
    found = failures_in(await runs.with_old(change.source))
    # A test that the leaf did not add may have failed by chance.
    new = {test: how for test, how in found.items() if test not in passed_on_base}
    is_bug = runs.work.start.is_bug
    if now.tests and comparison.is_proof(found, is_bug=is_bug) and not comparison.is_proof(new, is_bug=is_bug):
        again = failures_in(await runs.with_old(change.source, second_look=True))
        return {test: how for test, how in found.items() if test in again}
    return found


async def _with_lost(runs: ProofRuns, change: SortedChange, earlier: Proof, context: dict[str, Any]) -> Proof:
    """Did it break what used to hold? A loss that the issue was found to ask for is not asked about again."""
    lost, result = await _lost(runs, change)
    if not lost or not result:
        return replace(earlier, lost=(), lost_as_asked=False, lost_reason="")
    if (earlier.lost_as_asked or runs.work.repairing) and set(lost) <= set(earlier.lost):
        return replace(earlier, lost=tuple(lost))
    output = await _ask_if_wanted(runs, change, lost, result, context)
    return replace(earlier, lost=tuple(lost), lost_as_asked=output["holds"], lost_reason=output["reason"])


async def _lost(runs: ProofRuns, change: SortedChange) -> tuple[list[str], GateResult | None]:
    is_free = await runs.kept(runs.commit) and await runs.kept(runs.work.base)
    is_worth_a_run = change.tests or (runs.work.repairing and change.manifests) or _is_needed(runs.work)
    if not (change.source or change.manifests) or not (is_free or is_worth_a_run):
        return [], None
    base, result = await runs.base(), await runs.with_old(change.tests)
    flaky = {*flaky_on_target(runs.work.run.journal), *base.flakes}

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
        base_again = await runs.run(runs.work.base, None, second_look=True)
        names = {test.id for test in base_again.tests or base.tests or ()}
        lost = [test for test in lost if test in names]
    return lost, result


async def _ask_if_wanted(
    runs: ProofRuns, change: SortedChange, lost: list[str], result: GateResult, context: dict[str, Any]
) -> dict[str, Any]:
    work = runs.work
    messages = [f"{test.id}: {test.message}" for test in result.tests or () if test.red][:_EXPLAINED_TESTS]
    diff = about(await diff_parts(work, work.base, runs.commit), next(iter(change.tests), ""))
    now = await runs.now()
    passing_now = sorted(set(lost).intersection(comparison.passing(now)))
    values = work.values | {"lost": lost, "passing_now": passing_now, "diff": diff}
    # `work.proof` is still that of an earlier commit.
    values |= {"output": "\n\n".join(messages) or result.output, "proof": ()}
    values["gate_results"] = [describe_green(now)] if now.passed else []
    model = work.model_for("verify")
    question = Question("verify", runs.commit, values, lost, context | {"lost": lost}, "verify-lost", model)
    return (await work.run.steps.ask(work.place("prove/lost"), question)).output
