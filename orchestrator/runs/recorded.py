"""An epic's status as the journal has it, with no look at git or the forge."""

from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_of
from orchestrator.runs.store import Store, run_name
from orchestrator.views.status import Status


def recorded(journal: Journal, epic: int) -> Status | None:
    leaves = Store(journal, epic)
    if not (record := leaves.epic()):
        return None
    rows = [row for row in leaves.all().values() if row.member]
    return Status(record, rows, calls_of(journal, run_name(epic)), journal.lock(run_name(epic)).holder())
