"""`replay`: rewinds one leaf, to the step that failed or to a stage, and lands it. Earlier steps stay readable."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from orchestrator.commands.steering import give_back_worktree
from orchestrator.commands.wave import Outcome, drive
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import Project
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Step, digest
from orchestrator.landing.settle import reopen
from orchestrator.leaf import events, stages
from orchestrator.leaf.events import Wishes
from orchestrator.leaf.record import LeafRecord, Restart
from orchestrator.leaf.stages import Rewind, Stage
from orchestrator.runs import branches
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import as_last_run, open_run, require_gates
from orchestrator.wave.coordinator import RunOptions


@dataclass(frozen=True)
class Replay:
    event: events.Retried | events.Rewound
    runs_afresh: Callable[[Step], bool]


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
    if stage is not None and stage not in list(Stage):
        raise UsageError(f"--from takes {', '.join(Stage)}, not `{stage}`")
    start = Stage(stage) if stage else None
    require_gates(project)
    surveyed, lanes = await asyncio.to_thread(as_last_run, project, epic)
    number = surveyed.leaf(leaf)
    async with open_run(surveyed, listener, WAVE_ROLES, budget_usd=budget_usd) as run:
        record, request = run.store.get(number), digest([stage, model, note])
        _refuse_if_unfit(run, record, start)
        is_stopped = record.state in ("failed", "held", "skipped", "reverted")
        is_new_wish = bool(stage or model or note) and record.replayed != request
        if is_stopped or (is_new_wish and record.state != "landed"):
            await _rewind(run, record, start, Wishes(request, note, await _models(run, record, model)))
        driven = await drive(run, RunOptions(lanes, only=frozenset([number]), watch=watch, adopt=False))
        return Outcome(run.number, run.store.get(number).state == "landed", driven.halt)


def _refuse_if_unfit(run: RunContext, record: LeafRecord, stage: Stage | None) -> None:
    number = record.id
    if record.reverting and not record.settled:
        raise UsageError(f"#{number} is being reverted", f"Finish that first: `{run.command('revert', number)}`.")
    if record.state == "closed":
        raise UsageError(f"#{number} is {record.reason}", "Reopen its issue first.")
    if record.state == "landed" and stage:
        raise UsageError(f"#{number} has landed", f"To do it over, first run `{run.command('revert', number)}`.")


async def _models(run: RunContext, record: LeafRecord, model: str | None) -> dict[str, str]:
    """A model's name means something to one back end only: that of the role that failed, else the author's."""
    if not model:
        return {}
    failed = {step.role for step in _live_steps(run, record) if step.status == "failed"}
    backend = run.settings.agent(next((role for role in WAVE_ROLES if role in failed), "implement")).backend or ""
    await run.executor.check([role for role in WAVE_ROLES if run.settings.agent(role).backend == backend], model)
    return {backend: model}


async def _rewind(run: RunContext, record: LeafRecord, stage: Stage | None, wishes: Wishes) -> None:
    if run.journal.alive(record.owner):
        raise FailedClosed(
            f"#{record.id} is in the hands of process {(record.owner or '').partition('-')[0]}",
            f"Wait for it, or stop it with `{run.command('skip', record.id)}` and then replay it.",
        )
    await give_back_worktree(run, record)
    steps = _live_steps(run, record)
    planned = await asyncio.to_thread(_plan, run, record, stage, wishes, steps, _trace(run, record, steps))
    if record.state == "reverted":
        await reopen(run, record.id, itself=True)
    with run.journal.db.transaction():
        now = run.store.get(record.id)
        if run.journal.alive(now.owner) or (now.change, now.commit) != (record.change, record.commit):
            raise FailedClosed(f"another process took up #{record.id} just now", "Run the command again.")
        run.journal.retire([step for step in steps if step.status == "failed" or planned.runs_afresh(step)])
        run.store.apply(record.id, planned.event)
    run.tell(record.id, "replay", f"from {stage or record.stage or 'the start'}")


def _plan(
    run: RunContext, record: LeafRecord, stage: Stage | None, wishes: Wishes, steps: list[Step], trace: dict[str, Any]
) -> Replay:
    rewind = stages.rewind_of(stage) if stage else None
    tip = branches.head(run.git, record)
    has_landed = record.state == "reverted" or record.stands
    if rewind == Rewind.WORK or has_landed or branches.is_deleted(run.target, record, tip):
        theirs = branches.persons_work(run.git, run.target, record, ever=True)
        rescout = stage == Stage.SCOUT
        event = events.Rewound(wishes, tip, 1, Restart(theirs), over=True, rescout=rescout)
        return Replay(event, lambda step: rescout or step.stage != Stage.SCOUT)

    stopped_in_review = stages.round_of(record.redo) is not None
    if record.change and (rewind == Rewind.LANDING or (rewind is None and not stopped_in_review)):
        return _from_landing(record, wishes, afresh=bool(stage or record.redo))

    # Rewinding drops the repairs, and one of them may have taken in a person's commits.
    ever = rewind == Rewind.REVIEW or bool(record.change and record.change.repairs)
    if theirs := branches.persons_work(run.git, run.target, record, ever=ever):
        event = events.Rewound(wishes, tip, 1, Restart(theirs, True, record.remaining, trace))
        return Replay(event, lambda step: step.stage != Stage.SCOUT)

    def runs_afresh(step: Step) -> bool:
        if stage and rewind == Rewind.REVIEW:
            return not Stage(step.stage).is_before(stage) or _is_after_first_round(step)
        return step.stage == Stage.LAND or stages.is_under(step.name, record.redo)

    kept = {step.name for step in steps if step.status == "done" and not runs_afresh(step)}
    fixes_kept = sum(stages.fix_name(number) in kept for number in range(1, run.workflow.rounds + 1))
    return Replay(events.Rewound(wishes, tip, due_round=fixes_kept + 1), runs_afresh)


def _from_landing(record: LeafRecord, wishes: Wishes, *, afresh: bool) -> Replay:
    assert record.change
    redone = [stages.LANDING, stages.repair_name(len(record.change.repairs) + 1)] if afresh else []
    return Replay(events.Retried(wishes, afresh), lambda step: any(stages.is_under(step.name, name) for name in redone))


def _is_after_first_round(step: Step) -> bool:
    return (stages.round_of(step.name) or 0) > 1 or stages.is_under(step.name, stages.LAST_FIX)


def _trace(run: RunContext, record: LeafRecord, steps: list[Step]) -> dict[str, Any]:
    """The author's decision trace, which still describes the work that a person has added to."""
    for step in reversed(steps):
        if step.name in ("implement", "implement/integrate") and step.status == "done" and step.result:
            return run.journal.decode(step.result, Answer).output
    return record.restart.trace if record.restart else {}


def _live_steps(run: RunContext, record: LeafRecord) -> list[Step]:
    return [step for step in run.journal.steps(run.name, record.id) if step.key]
