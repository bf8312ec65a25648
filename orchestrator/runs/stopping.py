"""How a leaf stops short of landing: it lets go of its files, keeps its work, and says what to run next."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from orchestrator.core.errors import OrchestratorError, StepFailed
from orchestrator.core.issues import Brief, Issue
from orchestrator.core.redaction import printable, redact
from orchestrator.engine.journal import digest
from orchestrator.engine.transcript import Transcript
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs import branches, reconcile
from orchestrator.runs.context import RunContext

# A reason is read in a table. The whole of it is in the transcript.
_REASON_CHARS = 1500


class Stuck(StepFailed):
    """Every step gave an answer, and together they will not do."""

    def __init__(self, message: str, *, redo: str, advice: str = "") -> None:
        """`redo` starts the names of the steps that `replay` runs afresh. `advice` are options for it."""
        super().__init__(message)
        self.redo, self.advice = redo, advice


class Held(Exception):
    """A person must decide. Each reason has a key, which `approve` remembers."""

    def __init__(self, reasons: Mapping[str, str], *, redo: str = "", verb: str = "approve") -> None:
        self.reasons, self.redo, self.verb = reasons, redo, verb


class Withdrawn(Exception):
    """The leaf is no longer ours: its issue is closed or someone else's."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief


class Steered(Exception):
    """Another process has changed the leaf's row, by `skip` for one. Its word stands."""


def text_digest(issue: Issue) -> str:
    """What an issue asks for. Ticking a box or rewrapping a line does not change it."""
    return digest([issue.title.split(), re.sub(r"\[[xX]\]", "[ ]", issue.body).split()])[:16]


async def read_issue(run: RunContext, leaf: int) -> Brief:
    """The issue as it is now, if it is still ours to resolve."""
    brief = await asyncio.to_thread(run.forge.brief, leaf)
    if brief.issue.state != "open" or brief.taken:
        raise Withdrawn(brief)
    return brief


def update_own(run: RunContext, leaf: int, **changes: Any) -> LeafRecord:
    """Change a row that this process has in hand."""
    with run.journal.db.transaction():
        row = run.leaves.get(leaf)
        if row.owner != run.journal.owner or row.state not in ("running", "ready"):
            raise Steered
        return run.leaves.update(leaf, **changes)


async def stop(run: RunContext, leaf: int, why: Exception, commit: str | None = None) -> None:
    """Record why a leaf stops, with its work at `commit` on its branch and in a worktree."""
    with suppress(Steered):
        row = update_own(run, leaf)
        if row.reverting:
            row = replace(row, state="landed", change=None, settled=True, reason=f"not reverted: {_reason(why)}")
        elif isinstance(why, Withdrawn):
            row = _withdrawn(row, why.brief)
        else:
            row = await _kept(run, _stopped(run, row, why), commit)
        with run.journal.db.transaction():
            update_own(run, leaf)
            run.leaves.save([replace(row, **reconcile.LET_GO)])
        await run.announce(leaf, "failed" if row.state == "landed" else row.state, row.reason)


def _withdrawn(row: LeafRecord, brief: Brief) -> LeafRecord:
    if brief.issue.state != "open":
        return reconcile.closed(row, brief.issue.state)
    return replace(row, state="skipped", reason=brief.taken)


def _stopped(run: RunContext, row: LeafRecord, why: Exception) -> LeafRecord:
    row = replace(row, reason=_reason(why), transcript=_last_transcript(run, row.id))
    if isinstance(why, Held):
        return replace(row, state="held", holds=tuple(why.reasons), redo=why.redo, next=run.command(why.verb, row.id))
    redo, advice = (why.redo, why.advice) if isinstance(why, Stuck) else ("", "")
    return replace(row, state="failed", redo=redo, next=f"{run.command('replay', row.id)} {advice}".strip())


def _reason(why: Exception) -> str:
    if isinstance(why, Held):
        text = "; ".join(why.reasons.values())
    elif isinstance(why, OrchestratorError):
        text = f"{why.message} {why.hint}".strip()
    else:
        text = f"{type(why).__name__}: {why}"
    text = printable(redact(text))
    return text if len(text) <= _REASON_CHARS else f"{text[:500]}\n…\n{text[500 - _REASON_CHARS :]}"


def _last_transcript(run: RunContext, leaf: int) -> str:
    steps = sorted((step for step in run.journal.steps(run.name, leaf) if step.key), key=lambda s: s.status == "failed")
    paths = (Transcript.of(run.project.state_dir, step).path for step in reversed(steps))
    return str(next((path for path in paths if path.exists()), ""))


async def _kept(run: RunContext, row: LeafRecord, commit: str | None) -> LeafRecord:
    if commit:
        row = replace(row, tip=await asyncio.to_thread(branches.put, run.git, row, commit))
    # The branch holds the work. The worktree is a convenience, which git refuses if the branch is checked out.
    with suppress(OrchestratorError, OSError):
        if row.tip:
            return replace(row, worktree=str(await run.worktrees.keep(f"leaf-{row.id}", row.branch)))
    return row
