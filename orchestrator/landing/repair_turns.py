"""The order of the merge queue, and whose turn it is on a file that is being repaired."""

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
        records = run.store.all()
        stacks = Stacks.of(records)
        self._repairs = [
            record
            for record in records.values()
            if _is_under_repair(record) or _is_back_from_repair(record)
            # It lands after those under it, so its turn would keep them from landing.
            if not stacks.under(record.id)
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
        if record.reverting or record.wait == "merge":
            return {}
        return {
            other.id: frozenset(other.touched)
            for other in self._repairs
            if _is_under_repair(other) or (place(other) < place(record) and other.id not in chained)
        }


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
