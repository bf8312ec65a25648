"""The leaves' records as the scheduler sees them, and its reasons as events. Pure."""

import dataclasses
from collections.abc import Iterable

from orchestrator.leaf.events import Waits
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.planning.epic import Epic
from orchestrator.planning.scheduler import Board, schedule
from orchestrator.runs.store import Records

_STOPPED = ("failed", "held", "skipped", "reverted", "closed")


def board(records: Records, elsewhere: Iterable[LeafRecord] = (), stack_depth: int = 0) -> Board:
    """What the scheduler needs to know. `elsewhere` are other epics' leaves that hold files."""
    ours = [record for record in records.values() if record.member]
    others = list(elsewhere)
    done = {record.id for record in ours if record.state == "landed" or record.released}
    stopped = [record for record in ours if record.state in _STOPPED and record.id not in done]
    in_hand = [record for record in ours if record.state in ("running", "ready")]
    why = {record.id: "closed as not planned" if record.state == "closed" else record.state for record in stopped}
    # Another epic's record of our own leaf, which holds no files while it is out of its lane.
    why |= {other.id: f"{other.state} in epic-{other.epic}" for other in others if _is_at_rest(other)}
    others = [other for other in others if not _is_at_rest(other)]
    stacks = Stacks.of(records)
    refused = {record.id: record.refused for record in ours if record.refused}
    return Board(
        done=frozenset(done),
        stopped=why,
        # A leaf may be in two epics.
        active=frozenset(record.id for record in (*others, *in_hand)),
        held={record.id: record.claim.lease for record in (*others, *records.values()) if record.claim.lease},
        footprints={record.id: record.scouting.footprint for record in ours if record.scouting.footprint},
        stands_on={record.id: stacks.under(record.id) for record in ours if record.stands_on},
        firm=frozenset(record.id for record in in_hand if stack_depth and stacks.is_firm(record.id)),
        stack_depth=stack_depth,
        refused={
            number: frozenset(support.leaf for support in supports)
            for number, supports in refused.items()
            if all(map(stacks.is_current, supports))
        },
    )


def _is_at_rest(record: LeafRecord) -> bool:
    return record.claim.lease is None and record.state not in ("running", "ready")


def explain(epic: Epic, records: Records, elsewhere: Iterable[LeafRecord] = ()) -> dict[int, Waits]:
    """What each leaf that has not started would wait for if lanes were no limit, where its record says otherwise."""
    decision = schedule(epic, (), dataclasses.replace(board(records, elsewhere), free_lanes=len(records)))
    found = {number: Waits(wait.reason, wait.blocked) for number, wait in decision.waits.items()}
    for number in decision.start:
        record = records[number]
        was_begun = record.stage is not None and record.state == "waiting"
        found[number] = Waits(record.reason if was_begun and record.reason else "can start")
    # Another process may have read the epic since, and found a leaf taken out of it.
    return {number: event for number, event in found.items() if is_news(records[number], event)}


def is_news(record: LeafRecord, event: Waits) -> bool:
    return record.member and (record.reason, record.state == "blocked") != (event.reason, event.blocked)


def finished(record: LeafRecord) -> bool:
    """Whether nothing more is asked of this leaf."""
    return record.state in ("landed", "closed") or record.dropped
