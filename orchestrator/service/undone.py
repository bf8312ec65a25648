"""Finds landings that a person has taken back. No feed tells of a push, and a finished run does not look. Blocking."""

from collections.abc import Collection

from orchestrator.core.settings import Project
from orchestrator.forge.protocol import Forge
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.tracking.history import History


def runs_with_undone_work(project: Project, forge: Forge, landed: Collection[LeafRecord]) -> set[int]:
    """The epics of those of these leaves whose change the base has lost. Each run then judges that for itself."""
    head = forge.target(None).head()
    history = History(Git(project.root), project.state_dir / "effects" / "serve.json")
    history.know_originals({record.id: record.on_target.original for record in landed if record.on_target.original})
    epics = {record.epic for record in landed if _is_undone(history, head, record)}
    history.save(head)
    return epics


def _is_undone(history: History, head: str, record: LeafRecord) -> bool:
    landing = history.landing(head, record.id, lambda mark: mark.is_for(record.epic, record.title, record.identity))
    if not landing and record.on_target.commit:
        landing = history.landing_of_copy(head, record.id, record.on_target.commit)
    # Finished work goes on being edited, so the loss of a part opens no run.
    return landing is None or landing.kind in ("undone", "reverted")
