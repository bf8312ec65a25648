"""`replay`: rewinds one leaf, to the step that failed or to a stage, and lands it. Earlier steps stay readable."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, get_args

from msgspec.structs import replace

from orchestrator.commands.steering import give_back_worktree
from orchestrator.commands.wave import Outcome, drive
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.settings import Project
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Step, digest
from orchestrator.leaf.record import LeafRecord, Restart
from orchestrator.runs import branches, reconcile
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import ROLES, as_last_run, open_run, require_gates
from orchestrator.wave.coordinator import RunOptions

Stage = Literal["scout", "implement", "review", "validate", "fix", "defer", "land"]
STAGES: tuple[str, ...] = get_args(Stage)
Rewound = tuple[LeafRecord, Callable[[Step], bool]]
"""The new row, and which steps are to run afresh."""


async def replay(
    project: Project,
    epic: str | int,
    leaf: str | int,
    listener: Listener,
    *,
    stage: str | None = None,
    model: str | None = None,
    note: str | None = None,
    budget_usd: float | None = None,
    watch: bool = False,
) -> Outcome:
    if stage is not None and stage not in STAGES:
        raise UsageError(f"--from takes {', '.join(STAGES)}, not `{stage}`")
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic, budget_usd)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener, ROLES) as run:
        row, request = run.leaves.get(number), digest([stage, model, note])
        _refuse_if_unfit(run, row, stage)
        stopped = row.state in ("failed", "held", "skipped", "reverted")
        if stopped or (row.state != "landed" and (stage or model or note) and row.replayed != request):
            await _rewind(run, row, stage, await _wishes(run, row, model, note) | {"replayed": request})
        if budget_usd is not None:
            run.note_epic(budget_usd=budget_usd, budget_flag_usd=budget_usd)
        _, halt = await drive(run, RunOptions(lanes, only=frozenset([number]), watch=watch, adopt=False))
        return Outcome(run.number, run.leaves.get(number).state == "landed", halt)


def _refuse_if_unfit(run: RunContext, row: LeafRecord, stage: str | None) -> None:
    if row.reverting and not row.settled:
        raise UsageError(f"#{row.id} is being reverted", f"Finish that first: `{run.command('revert', row.id)}`.")
    if row.state == "closed":
        raise UsageError(f"#{row.id} is {row.reason}", "Reopen its issue first.")
    if row.state == "landed" and stage:
        raise UsageError(f"#{row.id} has landed", f"To do it over, first run `{run.command('revert', row.id)}`.")


async def _wishes(run: RunContext, row: LeafRecord, model: str | None, note: str | None) -> dict[str, Any]:
    """A model's name means something to one back end only: that of the role that failed, else the author's."""
    wishes: dict[str, Any] = {} if note is None else {"note": note}
    if model:
        failed = {step.role for step in _live_steps(run, row) if step.status == "failed"}
        backend = run.settings.agent(next((role for role in ROLES if role in failed), "implement")).backend or ""
        await run.executor.check([role for role in ROLES if run.settings.agent(role).backend == backend], model)
        wishes["models"] = row.models | {backend: model}
    return wishes


async def _rewind(run: RunContext, row: LeafRecord, stage: str | None, wishes: dict[str, Any]) -> None:
    if run.journal.alive(row.owner):
        raise FailedClosed(
            f"#{row.id} is in the hands of process {(row.owner or '').partition('-')[0]}",
            f"Wait for it, or stop it with `{run.command('skip', row.id)}` and then replay it.",
        )
    await give_back_worktree(run, row)
    steps = _live_steps(run, row)
    new, afresh = await _rewound(run, row, stage, steps)
    with run.journal.db.transaction():
        now = run.leaves.get(row.id)
        if run.journal.alive(now.owner) or now.change != row.change or now.commit != row.commit:
            raise FailedClosed(f"another process took up #{row.id} just now", "Run the command again.")
        run.journal.retire([step for step in steps if step.status == "failed" or afresh(step)])
        run.leaves.save([replace(reconcile.resumed(new), **wishes)])
    run.tell(row.id, "replay", f"from {stage or row.stage or 'the start'}")


async def _rewound(run: RunContext, row: LeafRecord, stage: str | None, steps: list[Step]) -> Rewound:
    if row.state == "reverted" or stage in ("scout", "implement"):
        row = replace(_unreviewed(row), touched=(), url="" if row.state == "reverted" else row.url)
        theirs = await asyncio.to_thread(branches.persons_work, run.git, run.target, row, ever=True)
        row = replace(row, restart=Restart(theirs), scouted=None if stage == "scout" else row.scouted)
        return row, lambda step: step.stage != "scout" or stage == "scout"

    reviewing = stage in ("review", "validate", "fix")
    if row.change and not reviewing and (stage or not row.redo.startswith("round-")):
        if not (stage or row.redo):
            return row, lambda step: False
        # The merge loop finds out afresh what stands in the way, a person's commits included.
        unfinished = f"repair-{len(row.change.repairs) + 1}/"
        return replace(row, repair=None, repairs_used=0), lambda step: step.name.startswith(("land/", unfinished))

    redo, unreviewed = row.redo, _unreviewed(row)
    # Rewinding drops the repairs, and one of them may have taken in a person's commits.
    ever = reviewing or bool(row.change and row.change.repairs)
    if theirs := await asyncio.to_thread(branches.persons_work, run.git, run.target, row, ever=ever):
        restart = Restart(theirs, True, row.remaining, _trace(run, row, steps))
        return replace(unreviewed, restart=restart), lambda step: step.stage != "scout"

    def afresh(step: Step) -> bool:
        if stage and reviewing:
            before = STAGES.index(step.stage) < STAGES.index(stage)
            return not before or step.name.startswith(_later_rounds(run))
        return step.stage == "land" or (bool(redo) and f"{step.name}/".startswith(f"{redo}/"))

    return unreviewed, afresh


def _unreviewed(row: LeafRecord) -> LeafRecord:
    """Findings are numbered afresh, so an approval of one lapses. The others are bound to content."""
    approved = tuple(key for key in row.approved if not key.startswith("blocking:"))
    row = replace(row, change=None, repair=None, repairs_used=0, proposed=None, ready_at=0)
    return replace(row, findings=(), approved=approved, stage="")


def _later_rounds(run: RunContext) -> tuple[str, ...]:
    return (*(f"round-{number}/" for number in range(2, run.workflow.rounds + 1)), "last-fix/")


def _trace(run: RunContext, row: LeafRecord, steps: list[Step]) -> dict[str, Any]:
    """The author's decision trace, which still describes the work that a person has added to."""
    for step in reversed(steps):
        if step.name in ("implement", "implement/integrate") and step.status == "done" and step.result:
            return run.journal.decode(step.result, Answer).output
    return row.restart.trace if row.restart else {}


def _live_steps(run: RunContext, row: LeafRecord) -> list[Step]:
    return [step for step in run.journal.steps(run.name, row.id) if step.key]
