"""Looks at a run, live or finished, through a read-only connection. It is quick: the journal is all that it reads."""

from contextlib import suppress

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.engine.leaves import Leaves, run_name
from orchestrator.engine.records import EpicRecord
from orchestrator.engine.spending import calls_of
from orchestrator.planning.epic import parse_epic
from orchestrator.views.status import Status


def status(project: Project, epic: str | int) -> Status:
    """An epic that the journal does not know is read from the forge and git."""
    with Journal(project.state_dir, write=False) as journal:
        with suppress(UsageError):
            if known := recorded(journal, parse_epic(str(epic), project.settings.forge.repo)):
                return known
        from orchestrator.flows.survey import survey

        surveyed = survey(project, epic)
        record = EpicRecord(surveyed.epic.number, surveyed.epic.title, surveyed.target.name)
        return recorded(journal, record.number) or Status(record, list(surveyed.rows(journal).values()), [])


def recorded(journal: Journal, epic: int) -> Status | None:
    leaves = Leaves(journal, epic)
    if not (record := leaves.epic()):
        return None
    rows = [row for row in leaves.all().values() if row.member]
    return Status(record, rows, calls_of(journal, run_name(epic)), journal.lock(run_name(epic)).holder())
