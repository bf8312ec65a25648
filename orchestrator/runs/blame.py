"""The one place that says whose fault a failure is. Only the leaf's own faults may fail it.

A failure that meets one leaf may be about that leaf. Once it has met two, it is the set-up's: neither stays failed.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import Enum

from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused, SetupFault, StepFailed, UsageError
from orchestrator.engine.journal import Step
from orchestrator.git.repository import GitError
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.gate_news import forget_all_reds
from orchestrator.runs.gating import TargetRed

_LOCK_POLL_S = 0.05
_UNFINISHED = ("waiting", "blocked", "running", "ready", "failed")
# What differs from leaf to leaf in git's words: ids and numbers.
_PARTICULARS = re.compile(r"\b[0-9a-f]{7,}\b|\d+")


class Owner(Enum):
    LEAF = "the leaf"
    SETUP = "the set-up"
    MOMENT = "the moment"


def owner_of(error: BaseException) -> Owner:
    """Whose fault one failure is, taken alone."""
    if isinstance(error, SetupFault | UsageError | FailedClosed | TargetRed):
        return Owner.SETUP
    return Owner.MOMENT if isinstance(error, Paused) else Owner.LEAF


def may_be_one_leafs(error: OrchestratorError) -> bool:
    """Whether the other leaves may be spared it."""
    if isinstance(error, Paused):
        return bool(error.suspicion)
    return owner_of(error) is Owner.LEAF


def set_aside_if_first(run: RunContext, leaf: int, error: OrchestratorError) -> bool:
    """Hold back only this leaf, and fail nobody. False if the run must stop instead.

    A trouble that a second leaf meets may meet them all, each after it is paid for.
    """
    others = {_likeness(theirs) for other, theirs in run.set_aside.items() if other != leaf}
    if not may_be_one_leafs(error) or _likeness(error) in others - {""}:
        return False
    run.set_aside[leaf] = error
    return True


def _likeness(error: OrchestratorError) -> str:
    return error.suspicion if isinstance(error, Paused) else refusal_of(error)


def refusal_of(error: BaseException) -> str:
    """The failure's signature, which is the same for any leaf that meets it. Empty if it is like no other."""
    if isinstance(error, GitError):
        return "git: " + _PARTICULARS.sub("#", error.message.rpartition("` failed: ")[2])
    return error.refusal if isinstance(error, StepFailed) else ""


@asynccontextmanager
async def blaming(run: RunContext, leaf: int, error: Exception) -> AsyncIterator[None]:
    """Record a leaf's stop inside this. Raises `SetupFault` instead if another leaf has met the same failure."""
    refusal = refusal_of(error)
    if not refusal:
        note_refusal(run, leaf, "")
        yield
        return
    # Leaves that are refused at the same moment take turns, so that the second finds the first failed.
    lock = run.journal.lock(f"blame-{run.name}")
    while not lock.take():
        await asyncio.sleep(_LOCK_POLL_S)
    try:
        if others := note_refusal(run, leaf, refusal):
            forget_all_reds(run)
            _forget_failed_steps(run, leaf)
            for other in others:
                await _absolve(run, other)
            raise _shared_refusal(run, [*(other.id for other in others), leaf], error) from error
        yield
    finally:
        lock.release()


def note_refusal(run: RunContext, leaf: int, refusal: str) -> list[LeafRecord]:
    """Remember what last stopped a leaf. Returns the other unfinished leaves that the same refusal stopped."""
    key = f"refusals:{run.name}"
    with run.journal.db.transaction():
        met = run.journal.fact(key, dict[int, str]) or {}
        if met.get(leaf, "") != refusal:
            run.journal.set_fact(key, met | {leaf: refusal})
    return _stopped_alike(run, leaf, refusal)


def has_stopped_another(run: RunContext, leaf: int, refusal: str) -> bool:
    return bool(_stopped_alike(run, leaf, refusal))


def _stopped_alike(run: RunContext, leaf: int, refusal: str) -> list[LeafRecord]:
    met = run.journal.fact(f"refusals:{run.name}", dict[int, str]) or {}
    others = (run.store.get(other) for other, theirs in met.items() if refusal and theirs == refusal and other != leaf)
    return [record for record in others if record.member and record.state in _UNFINISHED]


async def _absolve(run: RunContext, record: LeafRecord) -> None:
    """Put a failed leaf back where it was, so that the same command carries on with it."""
    if record.state != "failed":
        return
    # Its branch cannot move while its kept worktree has it checked out. One that holds a person's work stays.
    if run.worktrees.kept().get(f"leaf-{record.id}") not in (None, run.project.root):
        await run.worktrees.drop(f"leaf-{record.id}")
    with run.journal.db.transaction():
        if run.store.get(record.id).state != "failed":
            return
        _forget_failed_steps(run, record.id)
        run.store.apply(record.id, events.Retried(events.Wishes(record.steering.replayed), land_afresh=False))
    run.tell(record.id, "paused", "no longer failed: another leaf met the same failure")


def _forget_failed_steps(run: RunContext, leaf: int) -> None:
    """Red runs of the user's commands go too. Agents' answers stay, so nothing is paid for again."""
    run.journal.retire([step for step in run.journal.steps(run.name, leaf) if _has_failed(run, step)])


def _has_failed(run: RunContext, step: Step) -> bool:
    if step.status != "done" or step.role or step.result is None:
        return step.status == "failed"
    result = run.journal.decode(step.result, object)
    runs = result if isinstance(result, list) else [result]
    return any(isinstance(one, dict) and one.get("passed") is False for one in runs)


def _shared_refusal(run: RunContext, leaves: list[int], error: Exception) -> SetupFault:
    names = " and ".join(f"#{leaf}" for leaf in sorted(leaves))
    hint = error.hint if isinstance(error, StepFailed | GitError) else ""
    return SetupFault(
        f"{names} met the same failure, so the set-up is at fault: {error}",
        f"{hint} Put that right, then run `{run.command('wave')}`. Their work is kept. "
        f"If they really are at fault, `skip` one.".strip(),
    )
