"""Rewinds one leaf, to the step that failed or to a stage. Earlier steps stay readable."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from orchestrator.changes import answers, branches
from orchestrator.changes.kept_worktree import give_back_worktree
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.engine.executor import Answer
from orchestrator.engine.journal import Step, digest
from orchestrator.landing.after_landing import reopen
from orchestrator.leaf import events, stages
from orchestrator.leaf.events import Wishes
from orchestrator.leaf.record import LeafRecord, Restart
from orchestrator.leaf.stages import Rewind, Stage
from orchestrator.runs.context import RunContext
from orchestrator.runs.deciding import keep_decision
from orchestrator.tracking import decisions, done_notes


@dataclass(frozen=True)
class Replay:
    event: events.Retried | events.Rewound
    runs_afresh: Callable[[Step], bool]


def request_digest(stage: Stage | None, model: str | None, note: str | None) -> str:
    return digest([stage, model, note])


async def rewind_if_asked(
    run: RunContext, record: LeafRecord, stage: Stage | None, model: str | None, note: str | None
) -> None:
    _refuse_if_unfit(run, record, stage)
    request = request_digest(stage, model, note)
    is_new_wish = bool(stage or model or note) and record.steering.replayed != request
    if not record.is_stopped and (not is_new_wish or record.state == "landed"):
        return
    answer = ""
    if record.awaits_answer:
        answer = await answers.answer_for_replay(run, record, note, required=not (stage or model))
    await _rewind(run, record, stage, Wishes(request, note, await _models(run, record, model), answer))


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
    if run.journal.alive(record.claim.owner):
        raise FailedClosed(
            f"#{record.id} is in the hands of process {(record.claim.owner or '').partition('-')[0]}",
            f"Wait for it, or stop it with `{run.command('skip', record.id)}` and then replay it.",
        )
    await give_back_worktree(run, record)
    steps = _live_steps(run, record)
    planned = await asyncio.to_thread(_plan, run, record, stage, wishes, steps, _trace(run, record, steps))
    if record.dropped or record.steering.heard:
        await keep_decision(run, record, decisions.REPLAY)
    if record.state == "reverted" or record.presence == "doubted":
        await reopen(run, record.id, itself=True)
    if record.said.already_done:
        await asyncio.to_thread(done_notes.forget, run.git, record.id)
    with run.journal.db.transaction():
        now = run.store.get(record.id)
        has_changed = now.change != record.change or now.on_target.commit != record.on_target.commit
        if has_changed or run.journal.alive(now.claim.owner):
            raise FailedClosed(f"another process took up #{record.id} just now", "Run the command again.")
        run.journal.retire([step for step in steps if step.status == "failed" or planned.runs_afresh(step)])
        run.store.apply(record.id, planned.event)
    run.tell(record.id, "replay", f"from {stage or record.stage or 'the start'}")


def _plan(
    run: RunContext, record: LeafRecord, stage: Stage | None, wishes: Wishes, steps: list[Step], trace: dict[str, Any]
) -> Replay:
    rewind = stages.rewind_of(stage) if stage else None
    tip = branches.head(run.git, record)
    was_done = record.has_landed or record.said.already_done is not None
    if rewind == Rewind.WORK or was_done or branches.is_deleted(run.target, record, tip):
        theirs = branches.persons_work(run, record, ever=True)
        rescout = stage == Stage.SCOUT
        event = events.Rewound(wishes, tip, 1, Restart(theirs), over=True, rescout=rescout)
        return Replay(event, lambda step: rescout or step.stage != Stage.SCOUT)

    if record.awaits_answer:
        return Replay(answers.going_on(run, record, wishes), lambda step: step.stage != Stage.SCOUT)

    stopped_in_review = stages.round_of(record.stop.redo) is not None
    if record.change and (rewind == Rewind.LANDING or (rewind is None and not stopped_in_review)):
        return _from_landing(record, wishes, afresh=bool(stage or record.stop.redo))

    # Rewinding drops the repairs, and one of them may have taken in a person's commits.
    ever = rewind == Rewind.REVIEW or bool(record.change and record.change.repairs)
    if theirs := branches.persons_work(run, record, ever=ever):
        event = events.Rewound(wishes, tip, 1, Restart(theirs, True, record.remaining, trace))
        return Replay(event, lambda step: step.stage != Stage.SCOUT)

    def runs_afresh(step: Step) -> bool:
        if stage and rewind == Rewind.REVIEW:
            return not Stage(step.stage).is_before(stage) or _is_after_first_round(step)
        return step.stage == Stage.LAND or stages.is_under(step.name, record.stop.redo)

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
    return record.steering.restart.trace if record.steering.restart else {}


def _live_steps(run: RunContext, record: LeafRecord) -> list[Step]:
    return [step for step in run.journal.steps(run.name, record.id) if step.key]
