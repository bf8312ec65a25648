"""What one issue says."""

from dataclasses import dataclass, field

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue, Size
from orchestrator.core.settings import LeafSettings
from orchestrator.planning.footprint import Footprint, Tree
from orchestrator.planning.references import Ref


@dataclass(frozen=True)
class Child:
    ref: Ref
    certain: bool


@dataclass(frozen=True)
class Edge:
    blocked: Ref
    blocker: Ref
    source: str


@dataclass
class Reading:
    children: list[Child] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read(issue: Issue, repo: str | None, is_epic: bool) -> Reading:
    children: list[Ref] = [*issue.children, *map(str.lower, issue.foreign_children)]
    blockers: list[Ref] = [*issue.blocked_by, *map(str.lower, issue.foreign_blockers)]
    return Reading([Child(ref, True) for ref in children], [Edge(issue.number, ref, "native link") for ref in blockers])


def size(issue: Issue, reading: Reading, settings: LeafSettings) -> Size | None:
    return settings.size or issue.size


def footprint(
    issue: Issue, reading: Reading, settings: LeafSettings, tree: Tree
) -> tuple[Footprint | None, list[str], list[str]]:
    entries = issue.files if settings.files is None else settings.files
    try:
        return (tree.footprint(entries), ["files: declared"], []) if entries else (None, [], [])
    except UsageError as error:
        raise UsageError(f"#{issue.number}: {error.message}", error.hint) from None
