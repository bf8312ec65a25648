"""Reads an epic, its forge and its target. Nothing here writes or calls a model."""

from dataclasses import dataclass

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.engine.journal import Journal
from orchestrator.forge.protocol import Forge, Target
from orchestrator.forge.select import open_forge
from orchestrator.leaf.record import LeafRecord
from orchestrator.planning.epic import Epic, load_epic, parse_epic
from orchestrator.planning.footprint import Tree
from orchestrator.runs import reconcile
from orchestrator.runs.store import Leaves
from orchestrator.steps.history import History, Landing
from orchestrator.workspace.git import Git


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

    def reread(self) -> Epic:
        """The epic as the forge has it now, without deferred issues."""
        return _load(self.project, self.forge, self.tree, self.epic.number, include_deferred=False)

    def landings(self) -> dict[int, Landing]:
        """What is on the target now."""
        return self.history.landings(self.target.head())

    def rows(self, journal: Journal) -> dict[int, LeafRecord]:
        """The leaves as a run would find them, each waiting one with its reason."""
        leaves = Leaves(journal, self.epic.number)
        known = leaves.all()
        rows = reconcile.reconcile(self.epic, known, self.landings(), known)
        return {
            n: row for n, row in reconcile.explained(self.epic, rows, leaves.leases_elsewhere()).items() if row.member
        }

    def leaf(self, text: str | int) -> int:
        """The number of one of this epic's leaves."""
        number = int(name) if (name := str(text).removeprefix("#")).isdecimal() else None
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
    return Survey(project, git, forge, forge.target(number), History(git), tree, loaded)


def _load(project: Project, forge: Forge, tree: Tree, number: int, include_deferred: bool) -> Epic:
    return load_epic(
        number,
        fetch=forge.issues,
        completed=forge.completed,
        tree=tree,
        repo=forge.repo,
        overrides=project.settings.leaves,
        include_deferred=include_deferred,
    )
