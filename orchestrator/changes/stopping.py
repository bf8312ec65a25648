"""How a leaf stops short of landing: it lets go of its files, keeps its work, and says what to run next."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from orchestrator.changes import branch_notes, branches
from orchestrator.changes.shelving import shelve
from orchestrator.core.errors import OrchestratorError, StepFailed
from orchestrator.core.issues import IssueState
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.engine.transcript import Transcript
from orchestrator.leaf import events
from orchestrator.leaf.holds import Hold
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.blame import blaming
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import ON_BASE
from orchestrator.runs.store import Steered

# A reason is read in a table. The whole of it is in the transcript.
_REASON_CHARS = 1500
_REASON_START_CHARS = 500


class Stuck(StepFailed):
    """Every step gave an answer, and together they will not do."""

    def __init__(self, message: str, *, redo: str, advice: str = "", refusal: str = "") -> None:
        """`redo` starts the names of the steps that `replay` runs afresh. `advice` are options for it."""
        super().__init__(message, refusal=refusal)
        self.redo, self.advice = redo, advice


class Held(Exception):
    """A person must decide."""

    def __init__(self, holds: Iterable[Hold], *, redo: str = "") -> None:
        self.holds, self.redo = tuple(holds), redo


class Withdrawn(Exception):
    """The leaf is no longer ours: its issue is closed or someone else's."""

    def __init__(self, issue: IssueState, taken: str) -> None:
        self.issue, self.taken = issue, taken


class MustWait(Exception):
    """Something that the leaf cannot change stands in its way. It keeps its work."""


class LacksBlockers(MustWait):
    """The target does not hold leaves that this one needs."""

    def __init__(self, blockers: Iterable[int]) -> None:
        super().__init__(f"waits for {', '.join(f'#{number}' for number in blockers)}, which the target lacks")


async def stop(run: RunContext, leaf: int, why: Exception, commit: str | None = None, base: str = "") -> None:
    """Record why a leaf stops, with its work, which is `commit` on `base`, on its branch and in a worktree.

    Raises `SetupFault`, and leaves the leaf as it is, if it turns out not to be the leaf's fault.
    """
    with suppress(Steered):
        run.store.own(leaf)
        async with blaming(run, leaf, why):
            event = await _event(run, run.store.own(leaf), why, commit, base)
            record = run.store.apply_own(leaf, event)
        await run.announce(leaf, "failed" if record.state == "landed" else record.state, record.reason)


async def _event(
    run: RunContext, record: LeafRecord, why: Exception, commit: str | None, base: str
) -> events.LeafEvent:
    if record.reverting:
        return events.RevertFailed(_reason(why))
    if isinstance(why, Withdrawn):
        return events.TakenByOther(why.taken) if why.issue == "open" else events.IssueClosed(why.issue)
    if isinstance(why, MustWait):
        await _shelve_while_waiting(run, record, commit, base)
        return events.BlockerLost(str(why))
    record, fetch = await _keep(run, record, commit, base)
    traces = events.Traces(_last_transcript(run, record.id), await _worktree(run, record))
    if isinstance(why, Held):
        reason = _reason(why)
        if fetch:
            reason += f"\nTo read its work in any clone: {fetch} && git show FETCH_HEAD"
        return events.PutOnHold(why.holds, reason, why.redo, traces)
    if isinstance(why, Stuck):
        return events.Failed(_reason(why), why.redo, why.advice, traces)
    return events.Failed(_reason(why), traces=traces)


def _reason(why: Exception) -> str:
    if isinstance(why, Held):
        text = "; ".join(hold.reason for hold in why.holds)
    elif isinstance(why, OrchestratorError):
        text = f"{why.message} {why.hint}".strip()
    else:
        text = f"{type(why).__name__}: {why}"
    text = printable(redact(text))
    if len(text) <= _REASON_CHARS:
        return text
    return f"{text[:_REASON_START_CHARS]}\n…\n{text[_REASON_START_CHARS - _REASON_CHARS :]}"


def _last_transcript(run: RunContext, leaf: int) -> str:
    """That of the last step that failed, else of the last step."""
    steps = [step for step in run.journal.steps(run.name, leaf) if step.key and ON_BASE not in step.name]
    steps.sort(key=lambda step: step.status == "failed")
    paths = (Transcript.of(run.project.state_dir, step).path for step in reversed(steps))
    return str(next((path for path in paths if path.exists()), ""))


async def _keep(run: RunContext, record: LeafRecord, commit: str | None, base: str) -> tuple[LeafRecord, str]:
    """Put the work and its findings on the branch here, and on the forge's shelf. Says how to fetch it from there."""
    fetch = ""
    if record.change:
        commit, base = commit or record.tip, record.change.base
    if commit and base:
        noted = await asyncio.to_thread(branch_notes.with_findings, run, record, base, commit)
        tip = await asyncio.to_thread(branches.put, run.git, record, noted)
        record = run.store.apply_own(record.id, events.BranchMoved(tip))
        is_deleted = not await asyncio.to_thread(branches.head, run.git, record)
        if noted != record.queue.proposed and not is_deleted:
            with suppress(OrchestratorError):
                fetch = await shelve(run, record, base, noted)
    return record, fetch


async def _shelve_while_waiting(run: RunContext, record: LeafRecord, commit: str | None, base: str) -> None:
    """The wait may be for ever, as when a leaf below was dropped."""
    if record.change:
        commit, base = record.change.commit, record.change.base
    if commit and base and commit != record.queue.proposed:
        with suppress(OrchestratorError):
            await shelve(run, record, base, commit)


async def _worktree(run: RunContext, record: LeafRecord) -> str:
    """The branch holds the work. The worktree is a convenience, which git refuses if the branch is checked out."""
    with suppress(OrchestratorError, OSError):
        if record.tip:
            return str(await run.worktrees.keep(f"leaf-{record.id}", record.branch))
    return ""
