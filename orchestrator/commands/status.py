"""Looks at a run, live or finished, through a read-only connection."""

import subprocess
from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.settings import Project
from orchestrator.core.stored.service import SERVICE, ServiceRecord
from orchestrator.engine.journal import Journal
from orchestrator.engine.spending import calls_today, total
from orchestrator.leaf.record import EpicRecord
from orchestrator.planning.epic import parse_epic
from orchestrator.runs.recorded import recorded, unrecorded
from orchestrator.runs.store import epics
from orchestrator.views.service import ServiceStatus
from orchestrator.views.status import Status


def status(project: Project, epic: str | int) -> Status:
    """The forge and git are read only for an epic that the journal does not know, or may be wrong about."""
    with Journal(project.state_dir, write=False) as journal:
        known = None
        with suppress(UsageError):
            known = recorded(journal, parse_epic(str(epic), project.settings.forge.repo))
        if known and not _may_be_stale(project, journal, known):
            return known
        from orchestrator.runs.survey import survey

        try:
            surveyed = survey(project, epic, include_deferred=bool(known and known.epic.with_deferred))
            rows = list(surveyed.rows(journal).values())
        except OrchestratorError:
            if known:
                return known
            raise
        record = EpicRecord(surveyed.epic.number, surveyed.epic.title, surveyed.target.name)
        return replace(recorded(journal, record.number) or unrecorded(journal, record), leaves=rows)


def every_status(project: Project) -> list[Status]:
    with Journal(project.state_dir, write=False) as journal:
        numbers = epics(journal)
    return [status(project, number) for number in numbers]


def service_status(project: Project) -> ServiceStatus:
    with Journal(project.state_dir, write=False) as journal:
        lock, today = journal.lock(SERVICE), total(calls_today(journal))
        polled_at = lock.path.stat().st_mtime if lock.path.exists() else None
        budget = project.settings.limits.daily_budget_usd
        return ServiceStatus(journal.fact(SERVICE, ServiceRecord), lock.holder(), polled_at, today, budget)


def has_run(project: Project, epic: int) -> bool:
    with Journal(project.state_dir, write=False) as journal:
        return epic in epics(journal)


def _may_be_stale(project: Project, journal: Journal, known: Status) -> bool:
    """Whether a process died in the middle of a landing, or someone has moved a local target."""
    rows = known.leaves
    if known.runner or any(journal.alive(row.claim.owner) for row in rows):
        return False
    if any(row.wait == "merge" for row in rows):
        return True
    if any(row.url for row in rows) or not known.epic.target.startswith("orchestrator/"):
        return False
    checked = {row.said.already_done.commit for row in rows if row.said.already_done}
    ours = {commit for row in rows for commit in (row.on_target.commit, row.on_target.reverted_by) if commit}
    if any(row.presence == "doubted" or (row.said.already_done and row.state == "reverted") for row in rows):
        return True
    if not ours and not checked:
        return False
    command = ["git", "rev-parse", "--verify", "--quiet", f"refs/heads/{known.epic.target}"]
    head = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False).stdout.strip()
    if not ours:
        return checked != {head}
    sql = "SELECT text FROM events WHERE run = ? AND kind IN ('landed', 'reverted') ORDER BY id DESC LIMIT 1"
    return head not in ours or not (journal.db.value(sql, known.name) or head).startswith(head[:12])
