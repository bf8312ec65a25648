"""Brings the journal's rows into line with git and the forge, which outrank them. Pure."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from orchestrator.core.issues import IssueState
from orchestrator.leaf.record import LeafRecord
from orchestrator.planning.epic import Epic, Leaf
from orchestrator.planning.footprint import Footprint
from orchestrator.planning.scheduler import Board, Wait, schedule
from orchestrator.steps.history import Landing

Rows = Mapping[int, LeafRecord]

LET_GO: dict[str, Any] = {"owner": None, "lane": None, "lease": None}
"""A leaf that has landed or stopped holds no lane and no files."""
UNSTOPPED: dict[str, Any] = {"reason": "", "next": "", "redo": "", "transcript": "", "worktree": "", "holds": ()}


def reconcile(epic: Epic, rows: Rows, landings: Mapping[int, Landing], before: Rows) -> dict[int, LeafRecord]:
    """Every row, after a fresh read of the epic. `before` was read ahead of `landings`, and `rows` after them."""
    result = {number: replace(row, member=False) for number, row in rows.items()}
    for number, leaf in epic.leaves.items():
        row = rows.get(number) or LeafRecord(epic.number, number)
        if row.state == "landed" and number not in landings and row == before.get(number):
            row = _unlanded(row)
        row = replace(row, title=leaf.title, needs=tuple(sorted(leaf.needs)), member=True)
        row = replace(row, size=leaf.size if leaf.size_declared else row.scouted_size or leaf.size)
        row = observed(row, landings.get(number))
        result[number] = _with_issue(row, leaf, landings.get(number))
    return {
        number: row if row.member or row.state == "running" else replace(row, **LET_GO)
        for number, row in result.items()
    }


def observed(row: LeafRecord, landing: Landing | None) -> LeafRecord:
    """The row, given its newest landing or revert in the target's history."""
    if landing is None or landing.commit in (row.commit, row.reverted_by):
        return row
    row = replace(row, **LET_GO, **UNSTOPPED, stage="", repair=None, restart=None, dropped=False, released=False)
    if not landing.reverted:
        return replace(row, state="landed", commit=landing.commit, settled=False)
    # A revert from before this journal has had its issue reopened already.
    return replace(_reverted(row, landing.commit), settled=row.change is None and row.commit is None)


def _reverted(row: LeafRecord, commit: str) -> LeafRecord:
    row = replace(row, state="reverted", reverted_by=commit, reason=f"reverted by {commit[:12]}", released=False)
    return replace(row, next=f"orchestrator replay epic-{row.epic} {row.id}")


def closed(row: LeafRecord, state: IssueState) -> LeafRecord:
    """Someone closed its issue. As completed, that frees its dependents."""
    reason = "closed as completed" if state == "closed" else "closed as not planned"
    released = state == "closed" or (row.dropped and row.released)
    return replace(row, **LET_GO, state="closed", stage="", reason=reason, next="", released=released)


def resumed(row: LeafRecord) -> LeafRecord:
    """A stopped leaf, back where it was: in the merge queue if it is through review, else waiting for a lane."""
    row = replace(row, **LET_GO, **UNSTOPPED, dropped=False, released=False)
    if row.change and not row.repair:
        return replace(row, state="ready", stage="land", lease=Footprint().grown(row.touched))
    return replace(row, state="waiting")


def _unlanded(row: LeafRecord) -> LeafRecord:
    """The target was reset or deleted under it. Its finished steps still stand."""
    return replace(row, state="waiting", commit=None, change=None, proposed=None, settled=False)


def _with_issue(row: LeafRecord, leaf: Leaf, landing: Landing | None) -> LeafRecord:
    undoing = (row.reverting or row.state == "reverted") and not row.settled
    if undoing or row.state in ("landed", "running"):
        return row
    if leaf.state != "open":
        return closed(row, leaf.state)
    if row.state == "closed" and landing and landing.reverted:
        return _reverted(row, landing.commit)
    taken = row.state == "skipped" and not row.dropped
    return resumed(row) if taken or row.state == "closed" else row


def board(rows: Rows, elsewhere: Iterable[LeafRecord] = ()) -> Board:
    """What the scheduler needs to know. `elsewhere` are other epics' leaves that hold files."""
    ours = [row for row in rows.values() if row.member]
    done = {row.id for row in ours if row.state == "landed" or row.released}
    stopped = {
        row.id: "closed as not planned" if row.state == "closed" else row.state
        for row in ours
        if row.state in ("failed", "held", "skipped", "reverted", "closed") and row.id not in done
    }
    others = list(elsewhere)
    return Board(
        done=frozenset(done),
        stopped=stopped,
        # A leaf may be in two epics.
        active=frozenset(row.id for row in (*others, *(row for row in ours if row.state in ("running", "ready")))),
        held={row.id: row.lease for row in (*others, *rows.values()) if row.lease},
        footprints={row.id: row.scouted for row in ours if row.scouted},
    )


def waiting(row: LeafRecord, wait: Wait) -> LeafRecord:
    """The row of a leaf that has not started, with the scheduler's reason."""
    return replace(row, state="blocked" if wait.blocked else "waiting", reason=wait.reason)


def explained(epic: Epic, rows: Rows, elsewhere: Iterable[LeafRecord] = ()) -> dict[int, LeafRecord]:
    """The rows, each waiting one with what it would wait for if lanes were no limit."""
    decision = schedule(epic, (), dataclasses.replace(board(rows, elsewhere), free_lanes=len(rows)))
    result = dict(rows) | {number: waiting(rows[number], wait) for number, wait in decision.waits.items()}
    for row in (rows[number] for number in decision.start):
        result[row.id] = replace(row, state="waiting", reason=row.reason if row.stage and row.reason else "can start")
    # Another process may have read the epic since, and found a leaf taken out of it.
    return {number: row if row.member else rows[number] for number, row in result.items()}


def finished(row: LeafRecord) -> bool:
    """Whether nothing more is asked of this leaf."""
    return row.state in ("landed", "closed") or row.dropped
