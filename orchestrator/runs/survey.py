"""Reads an epic, its forge and its target. Nothing here writes or calls a model."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.protocol import Forge, Target
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import Landing, LeafRecord
from orchestrator.planning.epic import Epic, load_epic, parse_epic
from orchestrator.planning.footprint import Tree
from orchestrator.runs import waiting
from orchestrator.runs.landings import Landings
from orchestrator.runs.store import Records, Store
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
    epic: Epic

    def __post_init__(self) -> None:
        self._landings = Landings(self.project, self.git, self.forge, self.history)

    def reread(self) -> Epic:
        """The epic as the forge has it now, without deferred issues."""
        return _load(self.project, self.forge, self.tree, self.epic.number, include_deferred=False)

    def refresh(self, numbers: Collection[int]) -> None:
        """Read afresh whether these leaves and umbrellas are open."""
        if not numbers:
            return
        leaves, umbrellas = dict(self.epic.leaves), dict(self.epic.umbrellas)
        for number, issue in self.forge.issues(numbers).items():
            if number in leaves:
                leaves[number] = replace(leaves[number], state=issue.state)
            elif number in umbrellas:
                umbrellas[number] = replace(umbrellas[number], state=issue.state)
        self.epic = replace(self.epic, leaves=leaves, umbrellas=umbrellas)

    def landings(self, head: str | None = None, records: Records | None = None) -> dict[int, Landing]:
        """What has become of each leaf that we have landed. The records must have been read before the head."""
        return self._landings.of_leaves(self.epic, head or self.target.head(), records or {})

    def unheld_outsiders(self, head: str, leaves: Collection[int]) -> set[int]:
        """These leaves' blockers outside the epic that we have closed, though the target lacks their work."""
        blockers = {blocker for number in leaves for blocker in self.epic.leaves[number].closed_outside}
        return self._landings.unheld(head, blockers) if blockers else set()

    def check_outsiders(self, head: str | None = None) -> None:
        """Have each leaf wait that has such a blocker."""
        leaves = [number for number, leaf in self.epic.leaves.items() if leaf.closed_outside]
        if not leaves or not (unheld := self.unheld_outsiders(head or self.target.head(), leaves)):
            return
        changed = dict(self.epic.leaves)
        for leaf in (changed[number] for number in leaves):
            lacking = sorted(unheld.intersection(leaf.closed_outside))
            reasons = [f"waits for #{n}, which is closed, but {self.target.name} lacks its work" for n in lacking]
            changed[leaf.id] = replace(leaf, outside=tuple(dict.fromkeys([*leaf.outside, *reasons])))
        self.epic = replace(self.epic, leaves=changed)

    def rows(self, journal: Journal) -> dict[int, LeafRecord]:
        """The leaves as a run would find them, each waiting one with its reason."""
        store = Store(journal, self.epic.number)
        known = store.all()
        landings = self.landings(None, known)
        records = {}
        for number, leaf in self.epic.leaves.items():
            record = known.get(number) or LeafRecord(self.epic.number, number)
            records[number] = reconcile(record, Sighting(leaf, landings.get(number))).record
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
    tree = Tree(git.files(forge.target(None).head()))
    loaded = _load(project, forge, tree, number, include_deferred)
    surveyed = Survey(project, git, forge, forge.target(number), History(git), tree, loaded)
    surveyed.check_outsiders()
    return surveyed


def _load(project: Project, forge: Forge, tree: Tree, number: int, include_deferred: bool) -> Epic:
    return load_epic(
        number,
        fetch=lambda numbers: issues_with_keys(forge, numbers),
        completed=forge.completed,
        tree=tree,
        repo=forge.repo,
        overrides=project.settings.leaves,
        include_deferred=include_deferred,
    )
