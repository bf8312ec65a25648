"""Reads an epic, its forge and its target. Nothing here writes or calls a model."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.forge.local.forge import LocalTarget
from orchestrator.forge.protocol import Forge, Stacking, Target
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import Landing, LeafRecord
from orchestrator.planning.epic import Epic, parse_epic
from orchestrator.planning.footprint import Tree
from orchestrator.runs import waiting
from orchestrator.runs.epic_reader import EpicReader, EpicReading
from orchestrator.runs.hot_files import unreserved_files
from orchestrator.runs.landings import Landings
from orchestrator.runs.shared_issues import SharedIssues
from orchestrator.runs.store import Records, Store
from orchestrator.tracking.decisions import Decision, newest_in, news_for
from orchestrator.tracking.history import History
from orchestrator.tracking.reconcile import Sighting, reconcile


@dataclass
class Survey:
    project: Project
    git: Git
    forge: Forge
    target: Target
    history: History
    tree: Tree
    """The base's files, which footprints are read against."""
    reader: EpicReader

    def __post_init__(self) -> None:
        self._landings = Landings(self.project, self.git, self.forge, self.history)
        self._lock = threading.Lock()
        self._is_amended = False
        self.reading = self.reader.reading
        self.epic = self.reading.epic
        """The reading, with what `refresh` and `check_outsiders` have learnt since. A run replaces it as it goes."""

    @property
    def can_stack(self) -> bool:
        """A forge that knows nothing of stacks would show, and might merge, the lower leaves' lines with a leaf's."""
        return type(self.target) is LocalTarget or isinstance(self.target, Stacking)

    @property
    def stack_depth(self) -> int:
        return self.project.settings.limits.stack_depth if self.can_stack else 0

    def shows(self, reading: EpicReading) -> bool:
        return reading is self.reading and not self._is_amended

    def adopt(self, reading: EpicReading) -> None:
        if _closed_outside(reading.epic) != _closed_outside(self.epic):
            self._landings = Landings(self.project, self.git, self.forge, self.history)
        with self._lock:
            self.reading, self.epic, self._is_amended = reading, reading.epic, False

    def refresh(self, numbers: Collection[int]) -> None:
        """Read afresh whether these leaves and umbrellas are open."""
        if not numbers:
            return
        issues = self.forge.issues(numbers)
        issues |= self.reader.shared.as_ours(issue for issue in issues.values() if issue.number in self.epic.leaves)
        with self._lock:
            leaves, umbrellas = dict(self.epic.leaves), dict(self.epic.umbrellas)
            for number, issue in issues.items():
                if number in leaves:
                    leaves[number] = replace(leaves[number], state=issue.state)
                elif number in umbrellas:
                    umbrellas[number] = replace(umbrellas[number], state=issue.state)
            self._is_amended |= (leaves, umbrellas) != (self.epic.leaves, self.epic.umbrellas)
            self.epic = replace(self.epic, leaves=leaves, umbrellas=umbrellas)

    def landings(self, head: str | None = None, records: Records | None = None) -> dict[int, Landing]:
        """What has become of each leaf that we have landed. The records must have been read before the head."""
        return self._landings.of_leaves(self.epic, head or self.target.head(), records or {})

    def unheld_outsiders(self, head: str, leaves: Collection[int]) -> set[int]:
        """These leaves' blockers outside the epic that we have closed, though the target lacks their work."""
        planned = filter(None, map(self.epic.leaves.get, leaves))
        blockers = {blocker for leaf in planned for blocker in leaf.closed_outside}
        return self._landings.unheld(head, blockers) if blockers else set()

    def check_outsiders(self, head: str | None = None) -> None:
        """Have each leaf wait that has such a blocker."""
        leaves = [number for number, leaf in self.epic.leaves.items() if leaf.closed_outside]
        if not leaves or not (unheld := self.unheld_outsiders(head or self.target.head(), leaves)):
            return
        with self._lock:
            changed = dict(self.epic.leaves)
            for leaf in (changed[number] for number in leaves if number in changed):
                lacking = sorted(unheld.intersection(leaf.closed_outside))
                reasons = [f"waits for #{n}, which is closed, but {self.target.name} lacks its work" for n in lacking]
                changed[leaf.id] = replace(leaf, outside=tuple(dict.fromkeys([*leaf.outside, *reasons])))
            self.epic = replace(self.epic, leaves=changed)

    def decisions(self) -> dict[int, Decision]:
        """What people have decided about its leaves, under any journal."""
        return newest_in(self.forge.brief(self.epic.number))

    def rows(self, journal: Journal) -> dict[int, LeafRecord]:
        """The leaves as a run would find them, each waiting one with its reason."""
        store = Store(journal, self.epic.number)
        known = store.all()
        landings = self.landings(None, known)
        records, decided = {}, self.decisions()
        for number, leaf in self.epic.leaves.items():
            record = known.get(number) or LeafRecord(self.epic.number, number)
            record = reconcile(record, Sighting(leaf, landings.get(number))).record
            records[number] = reduce(transition, news_for(record, decided.get(number)), record)
        for number, wait in waiting.explain(self.epic, records, store.leases_elsewhere()).items():
            records[number] = transition(records[number], wait)
        return records

    def leaf(self, text: str | int) -> int:
        """The number of one of this epic's leaves."""
        name = str(text).removeprefix("#")
        number = int(name) if name.isdecimal() else None
        if number is None or number not in self.epic.leaves:
            what = "an umbrella" if number in self.epic.umbrellas else "no leaf"
            raise UsageError(
                f"{text} is {what} of epic {self.epic.number}",
                f"`orchestrator plan epic-{self.epic.number}` lists its leaves.",
            )
        return number


def survey(project: Project, epic: str | int, *, include_deferred: bool = False) -> Survey:
    git = Git(project.root)
    forge = open_forge(project, git)
    number = parse_epic(str(epic), forge.repo)
    base = forge.target(None).head()
    tree = Tree(git.files(base), unreserved_files(git, base))
    history = History(git, project.state_dir / "effects" / f"epic-{number}.json")
    shared = SharedIssues(project, git, forge, history, number)
    reader = EpicReader(project, forge, tree, number, shared, include_deferred=include_deferred)
    surveyed = Survey(project, git, forge, forge.target(number), history, tree, reader)
    surveyed.check_outsiders()
    return surveyed


def _closed_outside(epic: Epic) -> set[int]:
    return {blocker for leaf in epic.leaves.values() for blocker in leaf.closed_outside}
