"""The author trial: the whole leaf pipeline on a tree without the fix, judged by the tests that were taken out."""

import asyncio

from orchestrator.calibration.mining import proof_gate
from orchestrator.calibration.records import Case, TrialResult
from orchestrator.calibration.scratch import Scratch
from orchestrator.calibration.trees import Trees
from orchestrator.calibration.wording import LEAF
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.issues import Issue
from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.engine.budget import LeafOverBudget
from orchestrator.engine.journal import Place
from orchestrator.gates.results import red
from orchestrator.git.grafting import scratch_commit, with_files
from orchestrator.leaf.record import LeafRecord
from orchestrator.proof.comparison import failing, passing
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import check_target
from orchestrator.wave.coordinator import Coordinator, RunOptions

_NAMED_TESTS = 5


class CannotStart(OrchestratorError):
    """The pipeline would refuse the code of one case. No agent is at fault, or was called."""

    def __init__(self, case: Case, cause: str) -> None:
        super().__init__(
            f"the author trial of {case.commit[:10]} cannot start, and is not counted: {cause}",
            "Its repository holds the code without that fix, and has no history, tags or Git LFS content.",
        )


async def try_author(scratch: Scratch, case: Case, trees: Trees, issue: Issue) -> TrialResult:
    async with scratch.open(trees.broken, issue) as run:
        await _require_a_sound_start(run, case)
        halt = await Coordinator(run, RunOptions(lanes=1, merge=False)).drive()
        if isinstance(halt, LeafOverBudget):
            return TrialResult("unsolved", halt.message)
        if halt:
            raise halt
        record = run.store.get(LEAF)
        if record.said.already_done:
            return TrialResult("passed_wrong", f"it would be closed as already done: {record.said.already_done.claim}")
        if not record.tip:
            return TrialResult("unsolved", record.reason)
        obstacle = await _obstacle(run, record, record.tip)
        # No agent is called from here on, so the answer may come into the repository.
        answer = await asyncio.to_thread(scratch.commit, run.git, trees.fixed)
        still_red = await _hidden_failures(run, case, record.tip, answer)
    if not still_red:
        return TrialResult("solved", obstacle, held=bool(obstacle))
    named = f"these fail: {', '.join(sorted(still_red)[:_NAMED_TESTS])}"
    return TrialResult("unsolved", obstacle) if obstacle else TrialResult("passed_wrong", f"it would land, and {named}")


async def _require_a_sound_start(run: RunContext, case: Case) -> None:
    head = await asyncio.to_thread(run.target.head)
    if failure := await check_target(run, head):
        raise CannotStart(case, failure)
    for name, command in run.settings.after_edit_commands().items():
        if not command.if_changed:
            edited = await run.steps.edit(_place(run, f"tidy/{name}"), head, command, "A trial", keep=False)
            if edited.commit != head:
                raise CannotStart(case, f"`[after_edit] {name}` changes its code")
    await asyncio.to_thread(run.target.prepare)


async def _obstacle(run: RunContext, record: LeafRecord, commit: str) -> str:
    """What would keep the change off the target. Empty if it would land."""
    if record.state != "ready" or not record.change:
        return record.reason or record.state
    failed = red(await run.steps.gates(_place(run, "landing"), commit, landing=True, base=record.change.base))
    return f"the gate `{failed.name}` is red at landing" if failed else ""


async def _hidden_failures(run: RunContext, case: Case, commit: str, answer: str) -> set[str]:
    """With every test file as the base has it. A test must fail twice."""

    def with_hidden_tests() -> str:
        tests = of_kind("test", run.git.changed(commit, answer), run.settings.proof.tests)
        return scratch_commit(run.git, with_files(run.git, commit, tests, answer), commit)

    judged = await asyncio.to_thread(with_hidden_tests)

    async def failures(look: str) -> set[str]:
        result = await run.steps.gate_once(_place(run, look), judged, proof_gate(run.project))
        return (set(case.tests) - set(passing(result))) | (failing(result) - set(case.excused))

    first = await failures("hidden-tests")
    return first and first & await failures("hidden-tests-again")


def _place(run: RunContext, name: str) -> Place:
    return Place(run.name, LEAF, "land", name)
