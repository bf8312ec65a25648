"""An epic as work: its leaves, what each needs and touches, and the umbrellas that close with them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import TopologicalSorter

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue, IssueState, Size
from orchestrator.core.settings import LeafSettings
from orchestrator.planning.footprint import Footprint, Tree
from orchestrator.planning.references import URL_REPO, is_this_repo

_EPIC = re.compile(
    r"(?:epic-|#|(?P<repo>[\w.-]+(?:/[\w.-]+)+)#)?(?P<number>[0-9]{1,9})"
    rf"|{URL_REPO}/issues/(?P<url_number>[0-9]{{1,9}})/?(?:[?#]\S*)?",
    re.IGNORECASE,
)


class IssueRefused(UsageError):
    """The text of one issue is past a limit, or makes no sense."""

    def __init__(self, number: int, cause: UsageError) -> None:
        super().__init__(f"#{number}: {cause.message}", cause.hint)
        self.number = number


@dataclass(frozen=True)
class Leaf:
    id: int
    title: str
    size: Size = "small"
    size_declared: bool = False
    state: IssueState = "open"
    parent: int = 0
    trusted: bool = True
    blocked_by: tuple[int, ...] = ()
    """Its own declared blockers in this repository, in or out of the epic."""
    needs: frozenset[int] = frozenset()
    """The leaves of this epic that must be done first, through umbrellas too."""
    outside: tuple[str, ...] = ()
    """Why it waits on things that no run of this epic can change."""
    footprint: Footprint | None = None
    """None if it names no file."""
    sources: tuple[str, ...] = ()
    """Where each edge came from."""
    files_source: str = ""
    identity: str = ""
    closed_outside: tuple[int, ...] = ()
    """Its blockers outside the epic that are closed as completed."""
    after: frozenset[int] = frozenset()
    """The leaves that go first if they run at all. One that fails does not hold it back."""
    cancelled: bool = False
    """Whether the epic, or an umbrella above it, is closed as not planned. `outside` says which."""


@dataclass(frozen=True)
class Umbrella:
    id: int
    state: IssueState
    parent: int | None
    leaves: frozenset[int]
    """All the leaves below it."""
    open_elsewhere: tuple[str, ...] = ()
    """Open issues below it that we cannot run. While there is one, it must not be closed."""
    loose_tasks: tuple[str, ...] = ()
    """Unticked tasks with no issue, in it or in an open umbrella below it. They too keep it open."""


@dataclass(frozen=True)
class Epic:
    number: int
    title: str
    leaves: dict[int, Leaf]
    umbrellas: dict[int, Umbrella]
    """The epic too, unless it is a single issue and so its own leaf. Children come before their parents."""
    warnings: tuple[str, ...] = ()
    cancelled: str = ""
    """`closed as not planned` or `deleted`, if it is."""
    unreserved: frozenset[str] = frozenset()
    """Files, such as a changelog, that leaves may change side by side."""

    def is_below(self, number: int, umbrella: int) -> bool:
        below = self.umbrellas[number].leaves if number in self.umbrellas else {number}
        return umbrella in self.umbrellas and below <= self.umbrellas[umbrella].leaves

    @cached_property
    def needs_first(self) -> tuple[int, ...]:
        """The leaves, each after those that it needs."""
        # A set of needs is a node of its own, so an edge between two umbrellas costs their sum, not their product.
        sorter: TopologicalSorter[int | frozenset[int]] = TopologicalSorter()
        for needs in {leaf.needs for leaf in self.leaves.values()}:
            sorter.add(needs, *needs)
        for leaf in self.leaves.values():
            sorter.add(leaf.id, leaf.needs)
        return tuple(node for node in sorter.static_order() if isinstance(node, int))


def parse_epic(text: str, repo: str | None) -> int:
    """The number in `epic-1662`, `1662`, `#1662`, `owner/repo#1662` or the issue's URL."""
    found = _EPIC.fullmatch(text.strip())
    number = int(found["number"] or found["url_number"]) if found else 0
    if not found or not number:
        raise UsageError(f"{text!r} names no epic", "Write epic-1662, 1662, #1662, owner/repo#1662 or the issue's URL.")
    named = found["repo"] or found["url_repo"]
    if named and not repo:
        hint = f'Write epic-{number}, or set `repo = "{named}"` under [forge].'
        raise UsageError(f"cannot tell whether {named} is this repository", hint)
    if named and repo and not is_this_repo(named, repo):
        raise UsageError(f"epic {number} is in {named}, and this repository is {repo}", f"Run in a clone of {named}.")
    return number


def load_epic(
    number: int,
    *,
    fetch: Callable[[Collection[int]], Mapping[int, Issue]],
    completed: Callable[[Collection[str]], set[str]],
    tree: Tree,
    repo: str | None,
    overrides: Mapping[int, LeafSettings],
    include_deferred: bool = False,
    earlier: Epic | None = None,
    former_umbrellas: Collection[int] = (),
    is_vouched: Callable[[Issue], bool] = lambda issue: False,
    last_members: Callable[[], Collection[int] | None] = lambda: None,
) -> Epic:
    """Read an epic with one `fetch` a level, one more for outside blockers, and at most one call of `completed`.

    Raises `UsageError` for an epic that is missing, empty, cyclic or past a limit. A run that is under way passes its
    `earlier` reading: then only a limit raises, a cycle holds its own leaves, and no new follow-up is taken in.
    `is_vouched` says whether a trusted person stands for the present text of an outsider's issue. Otherwise that text
    brings in only `last_members`, which the epic had for an earlier command.
    """
    # The grammar and markdown-it take longer to import than `status` takes to run.
    from orchestrator.planning.family import find_family
    from orchestrator.planning.graph import Graph
    from orchestrator.planning.reading import footprint, size

    def takes_in(follow_up: int) -> bool:
        return include_deferred and (earlier is None or follow_up in earlier.leaves)

    vouched, members = cache(is_vouched), cache(last_members)

    def may_list(outsiders: Issue, child: int) -> bool:
        if earlier:
            is_known = earlier.is_below(child, outsiders.number)
        elif (known := members()) is not None:
            is_known = child in known
        else:
            # Whoever first runs an outsider's epic stands for the list that it has then.
            is_known = outsiders.number == number
        return is_known or vouched(outsiders)

    if earlier and number not in fetch([number]):
        return Epic(number, earlier.title, {}, {}, cancelled="deleted")
    family = find_family(number, fetch, repo, takes_in, former_umbrellas, may_list)
    graph = Graph(family, overrides, fetch, completed, refuses_cycles=earlier is None)
    warnings = [*family.warnings, *graph.warnings]
    leaves = {}
    for n in family.work:
        issue, settings = family.issues[n], overrides.get(n, LeafSettings())
        said = family.said_about(n)
        try:
            files, source, doubts = footprint(issue, said, settings, tree, repo)
        except UsageError:
            if issue.state == "open":
                raise
            files, source, doubts = None, "", []
        warnings += doubts if issue.state == "open" else []
        declared = size(issue, said, settings)
        leaves[n] = Leaf(
            id=n,
            title=issue.title,
            size=declared or "small",
            size_declared=declared is not None,
            state=issue.state,
            parent=family.parent(n),
            trusted=issue.trusted,
            blocked_by=graph.blocked_by(n),
            needs=graph.needs(n),
            after=graph.after(n),
            outside=graph.outside(n) if issue.state == "open" else (),
            footprint=files,
            sources=tuple(graph.sources(n)),
            files_source=source,
            identity=issue.identity,
            cancelled=bool(family.given_up(n)),
            closed_outside=graph.closed_outside(n) if issue.state == "open" else (),
        )
    umbrellas = {
        n: Umbrella(
            id=n,
            state=family.issues[n].state,
            parent=None if n == number else family.parent(n),
            leaves=family.leaves[n],
            open_elsewhere=graph.elsewhere[n],
            loose_tasks=graph.loose_tasks[n],
        )
        for n in family.umbrellas
    }
    root = family.issues[number]
    cancelled = "closed as not planned" if root.state == "not_planned" and umbrellas else ""
    return Epic(number, root.title, leaves, umbrellas, tuple(dict.fromkeys(warnings)), cancelled, tree.unreserved)
