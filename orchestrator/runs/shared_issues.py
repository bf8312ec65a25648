"""An issue in two epics, each with a branch of its own. The first to land it closes it, and the second still needs it.

For the second it counts as open, and its leaf takes over the reviewed change. Blocking.
"""

from collections.abc import Iterable
from dataclasses import replace

from orchestrator.core.issues import Issue
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.forge.protocol import Forge
from orchestrator.git.repository import Git
from orchestrator.leaf.record import Landing, LeafRecord
from orchestrator.runs.store import Store
from orchestrator.tracking.history import History


class SharedIssues:
    def __init__(self, project: Project, git: Git, forge: Forge, history: History, epic: int) -> None:
        self._project, self._git, self._forge, self._history, self._epic = project, git, forge, history, epic
        self._their_histories: dict[int, History] = {}
        self.lenders: dict[int, LeafRecord] = {}
        """For each leaf that counted as open when it was last read: its record in the epic that landed it."""

    def as_ours(self, leaves: Iterable[Issue]) -> dict[int, Issue]:
        """These leaves' issues, as this epic takes them."""
        issues = {issue.number: issue for issue in leaves}
        # An issue that runs by itself is done when it is closed.
        closed = {number for number, issue in issues.items() if issue.state == "closed"} - {self._epic}
        found = {each.id: each for each in self._landed_by_others(closed) if self._is_lacking(each, issues[each.id])}
        for number in issues.keys() - found.keys():
            self.lenders.pop(number, None)
        self.lenders.update(found)
        return issues | {number: replace(issues[number], state="open") for number in found}

    def _landed_by_others(self, numbers: set[int]) -> list[LeafRecord]:
        if not numbers:
            return []
        with Journal(self._project.state_dir, write=False) as journal:
            store = Store(journal, self._epic)
            others = [each for number in numbers for each in store.in_other_epics(number) if each.state == "landed"]
            ours = store.all().values() if others else ()
        ended = {record.id for record in ours if record.on_target.commit or record.dropped}
        return [record for record in others if record.id not in ended]

    def _is_lacking(self, record: LeafRecord, issue: Issue) -> bool:
        """Whether its work stands on the other epic's branch, was never on ours, and can be taken over."""
        ours, theirs = self._forge.target(self._epic), self._forge.target(record.epic)
        if ours.name == theirs.name or not record.change or not self._git.resolve(record.change.commit):
            return False
        if _landing(self._history, ours.head(), record, issue):
            return False
        history = self._their_histories.setdefault(record.epic, History(self._git))
        landing = _landing(history, theirs.head(), record, issue)
        return landing is not None and landing.kind == "landed"


def _landing(history: History, head: str, record: LeafRecord, issue: Issue) -> Landing | None:
    by_trailer = history.landing(head, record.id, lambda mark: mark.is_for(mark.epic or 0, issue.title, issue.identity))
    if by_trailer or not record.on_target.commit:
        return by_trailer
    return history.landing_of_copy(head, record.id, record.on_target.commit)
