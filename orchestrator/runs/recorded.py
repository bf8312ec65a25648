"""An epic's status as the journal has it, with no look at git or the forge."""

from msgspec.structs import replace

from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_of
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.runs.store import Store, run_name
from orchestrator.runs.verdicts import verdicts_of, verify_run
from orchestrator.views.status import Status


def recorded(journal: Journal, epic: int) -> Status | None:
    leaves = Store(journal, epic)
    if not (record := leaves.epic()):
        return None
    rows = [row for row in leaves.all().values() if row.member]
    return _status(journal, record, rows)


def unrecorded(journal: Journal, epic: EpicRecord) -> Status:
    """Of an epic that no wave has run here. It may still have been verified."""
    return _status(journal, epic, [])


def _status(journal: Journal, epic: EpicRecord, rows: list[LeafRecord]) -> Status:
    name = run_name(epic.number)
    # A verification's specialists are no lenses of review.
    verifying = [replace(call, lens=None) for call in calls_of(journal, verify_run(epic.number))]
    calls = calls_of(journal, name) + verifying
    return Status(epic, rows, calls, journal.lock(name).holder(), verdicts_of(journal, epic.number))
