"""What one issue says: its native links, with what its text adds to them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue, Size
from orchestrator.core.settings import LeafSettings
from orchestrator.planning.epic import IssueRefused
from orchestrator.planning.footprint import Footprint, Tree
from orchestrator.planning.references import Ref
from orchestrator.planning.text.links import Edge, Links
from orchestrator.planning.text.outline import Outline
from orchestrator.planning.text.passages import Passage, passages
from orchestrator.planning.text.paths import named_files
from orchestrator.planning.text.sizes import size_in, size_labelled
from orchestrator.planning.text.unread import UnreadOrder, unread_order
from orchestrator.planning.trackers import is_called_tracker

# Four times what GitHub accepts, which leaves a local epic room to list 2,000 issues with their titles.
MAX_BODY_CHARS = 262_144


@dataclass(frozen=True)
class Child:
    ref: Ref
    certain: bool
    """Whether it is called a child, and not merely listed."""


@dataclass(frozen=True)
class ParsedIssue:
    children: list[Child]
    edges: list[Edge]
    about: Mapping[Ref, list[Passage]]
    """Its passages, by the issue that each is about."""
    unplaced: list[Ref]
    """References that are neither a child nor an end of an edge."""
    loose_boxes: list[str]
    unread_order: list[UnreadOrder]
    is_tracker: bool
    """Whether it is called one, or is little more than references."""


def read(issue: Issue, repo: str | None, is_epic: bool) -> ParsedIssue:
    with _naming(issue):
        if len(issue.body) > MAX_BODY_CHARS:
            raise UsageError(f"its body is longer than {MAX_BODY_CHARS} characters", "Move logs and data to a file.")
        # In an issue that we filed, every quotation is a model's words, whatever it looks like.
        by_people = not issue.keys
        native: list[Ref] = [*issue.children, *map(str.lower, issue.foreign_children)]
        is_called = is_called_tracker(issue)
        is_declared = bool(native) or is_called
        tracks = is_epic or is_declared
        found = passages(issue.body, issue.title, alerts=by_people, tracks=tracks)
        outline = Outline(issue.number, found, repo, tracks=tracks, native=native, is_called_tracker=is_called)
        if is_epic and not is_declared and outline.lists_only_in_passing():
            found = passages(issue.body, issue.title, alerts=by_people, tracks=False)
            outline = Outline(issue.number, found, repo, tracks=False, native=native)
        links = Links(outline, native)
        unread = unread_order(links, quotations=by_people)
    children = {ref: Child(ref, True) for ref in native}
    for passage, refs in outline.listing.items():
        for ref in refs:
            if ref != issue.number:
                children.setdefault(ref, Child(ref, certain=passage.topic == "children"))
    blockers: list[Ref] = [*issue.blocked_by, *map(str.lower, issue.foreign_blockers)]
    edges = [*(Edge(issue.number, ref, "native link") for ref in blockers), *links.edges]
    unplaced = links.unplaced(quotations=by_people)
    is_tracker = is_called or outline.is_mostly_references()
    boxes = outline.loose_boxes()
    return ParsedIssue(list(children.values()), edges, links.about, unplaced, boxes, unread, is_tracker)


def size(issue: Issue, said: Sequence[Passage], settings: LeafSettings) -> Size | None:
    """`said` is what its own text says about it, then what its umbrellas' texts do."""
    written = size_in(passage.text for passage in said if passage.topic == "size")
    return settings.size or issue.size or size_labelled(issue.labels) or written


def footprint(
    issue: Issue, said: Sequence[Passage], settings: LeafSettings, tree: Tree, repo: str | None
) -> tuple[Footprint | None, str, list[str]]:
    """The footprint, where it came from, and warnings."""
    with _naming(issue):
        if settings.files is not None:
            return (tree.footprint(settings.files), "the settings", []) if settings.files else (None, "", [])
        named = named_files([*said, Passage(issue.title)], tree, repo, listed_only=bool(issue.files))
        entries = dict.fromkeys(issue.files, "the front matter") | named.entries
        doubts = [f"#{issue.number}: {doubt}" for doubt in named.doubts]
        return tree.footprint(entries) if entries else None, " and ".join(dict.fromkeys(entries.values())), doubts


@contextmanager
def _naming(issue: Issue) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise IssueRefused(issue.number, error) from None
