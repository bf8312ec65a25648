"""`diff`: a leaf's change, landed or not."""

from orchestrator.commands.status import status
from orchestrator.core.errors import OrchestratorError, UsageError
from orchestrator.core.settings import Project
from orchestrator.runs.changes import span
from orchestrator.workspace.git import Git


def diff(project: Project, epic: str | int, leaf: str | int) -> str:
    found, git = status(project, epic), Git(project.root)
    record = next((row for row in found.leaves if str(row.id) == str(leaf).removeprefix("#")), None)
    if record is None:
        raise UsageError(f"{leaf} is no leaf of {found.name}", f"`orchestrator status {found.name}` lists its leaves.")
    commits = span(git, record)
    if not (patch := "".join(git.diff(*commits).values()) if commits else ""):
        raise OrchestratorError(f"#{record.id} is {record.state}, and this clone holds no change for it", record.reason)
    return patch
