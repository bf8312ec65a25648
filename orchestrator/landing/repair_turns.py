"""The order of the merge queue, and whose turn it is while a leaf is repaired."""

from collections.abc import Callable, Collection

from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.runs.context import RunContext
from orchestrator.runs.store import Records


def place(record: LeafRecord) -> tuple[bool, bool, float, int]:
    """A repaired leaf goes first, because any landing before it could undo what was paid for."""
    return record.wait != "merge", not _was_repaired(record), record.queue.ready_at, record.id


class Turns:
    """The repairs of one moment. One that no living process will carry on has no turn, and so holds nothing back."""

    def __init__(self, run: RunContext, wanted: Callable[[int], bool]) -> None:
        self._owner = run.journal.owner
        self._unreserved = run.survey.epic.unreserved
        records = run.store.all()
        stacks = Stacks.of(records)
        self._repairs = [
            record
            for record in records.values()
            if _is_under_repair(record) or _is_back_from_repair(record)
            # It lands after those under it, so its turn would keep them from landing.
            if not stacks.under(record.id)
            if record.id not in run.set_aside
            if wanted(record.id) or run.journal.alive(record.claim.owner)
            if record.state != "waiting" or _can_start(run, record, records)
        ]
        self.elsewhere = any(r.claim.owner != self._owner and run.journal.alive(r.claim.owner) for r in self._repairs)
        """Whether another process has one of them in hand."""

    @property
    def signature(self) -> object:
        return [(record.id, record.state == "ready") for record in self._repairs]

    def before(self, record: LeafRecord, chained: Collection[int] = ()) -> dict[int, frozenset[str]]:
        """The files of each repair that goes before this leaf. A revert was asked for, and waits for none."""
        return {other.id: self._files(other) for other in self._ahead_of(record, chained)}

    def clash_before(self, record: LeafRecord, chained: Collection[int] = ()) -> int | None:
        """For a leaf that is red when merged: the repair whose landing could void its own, with no file in common."""
        for other in self._ahead_of(record, chained):
            if not other.queue.repair or other.queue.repair.kind == "red":
                return other.id
        return None

    def voided_before(self, record: LeafRecord) -> int | None:
        """A leaf whose green repair one of our landings has voided. Nothing lands under its next one."""
        for other in self._ahead_of(record, ()):
            if other.queue.repair and other.queue.repair.kind == "red" and other.queue.repair.by_us:
                return other.id
        return None

    def _ahead_of(self, record: LeafRecord, chained: Collection[int]) -> list[LeafRecord]:
        if record.reverting or record.wait == "merge":
            return []
        return [
            other
            for other in self._repairs
            if _is_under_repair(other) or (place(other) < place(record) and other.id not in chained)
        ]

    def _files(self, other: LeafRecord) -> frozenset[str]:
        """A file that reserves nothing has turns only where the repair may be about that very file."""
        if other.queue.repair and other.queue.repair.kind not in ("conflict", "remake"):
            return frozenset(other.touched) - self._unreserved
        return frozenset(other.touched)


def waits_for_repair_of(leaf: int) -> str:
    return f"waits for its turn, after the repair of #{leaf}"


def _can_start(run: RunContext, record: LeafRecord, records: Records) -> bool:
    """A repair that waits for a blocker must not keep that blocker from landing."""
    leaf = run.survey.epic.leaves.get(record.id)
    if not leaf or leaf.outside:
        return False
    return all(records[n].state == "landed" or records[n].released for n in leaf.needs)


def _was_repaired(record: LeafRecord) -> bool:
    return record.change is not None and bool(record.change.repairs)


def _is_under_repair(record: LeafRecord) -> bool:
    """From being sent to repair until it is handed off again."""
    has_repair = record.queue.repair is not None or _was_repaired(record)
    holds_files = record.member and record.claim.lease is not None
    return has_repair and holds_files and record.state in ("waiting", "running")


def _is_back_from_repair(record: LeafRecord) -> bool:
    """An approval may take days, so a leaf that waits for one gives up its turn."""
    return record.member and record.state == "ready" and _was_repaired(record) and record.wait != "approval"
