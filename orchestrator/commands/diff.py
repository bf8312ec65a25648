"""`diff`: a leaf's change, landed or not."""

from orchestrator.changes.lookup import span
from orchestrator.commands.status import status
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.settings import Project
from orchestrator.git.repository import Git


def diff(project: Project, epic: str | int, leaf: str | int) -> str:
    record, git = status(project, epic).leaf(leaf), Git(project.root)
    commits = span(git, record)
    if not (patch := "".join(git.diff(*commits).values()) if commits else ""):
        raise OrchestratorError(f"#{record.id} is {record.state}, and this clone holds no change for it", record.reason)
    return patch
