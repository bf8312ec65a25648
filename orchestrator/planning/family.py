"""Who belongs to an epic: children followed down to leaves, with one fetch a level.

An issue may have several parents, but is never its own ancestor. An umbrella is closed without any work of its own,
so where it is doubtful whether a list names children, the issue stays a leaf and a warning says so.
An issue with no children is an epic of one leaf: itself, with no umbrella.
An outsider can edit their issue at any time, so its text names children only as far as someone has vouched for that.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue
from orchestrator.planning.reading import Child, ParsedIssue, read
from orchestrator.planning.text.passages import Passage

# Twice the largest epic that is measured, and ten times the largest that is run in the benchmarks.
MAX_ISSUES = 2000
# GitHub nests sub-issues eight levels deep.
MAX_DEPTH = 16

Fetch = Callable[[Collection[int]], Mapping[int, Issue]]
MayList = Callable[[Issue, int], bool]
"""Whether an outsider's text may name this child."""


@dataclass
class Family:
    epic: int
    repo: str | None
    issues: dict[int, Issue] = field(default_factory=dict)
    """Every issue that was fetched, members or not."""
    children: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    parents: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    readings: dict[int, ParsedIssue] = field(default_factory=dict)
    foreign: dict[int, list[str]] = field(default_factory=dict)
    """Children in other repositories, by parent."""
    umbrellas: list[int] = field(default_factory=list)
    """Children before parents."""
    leaves: dict[int, frozenset[int]] = field(default_factory=dict)
    """The leaves at or below each member."""
    ancestors: dict[int, frozenset[int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    former_umbrellas: Collection[int] = ()
    """The issues that had children earlier in this run."""

    @property
    def work(self) -> list[int]:
        """All the leaves."""
        return sorted(self.leaves.keys() - set(self.umbrellas))

    def link(self, parent: int, child: int) -> None:
        if parent not in self.parents[child]:
            self.parents[child].add(parent)
            self.children[parent].append(child)

    def is_at_or_above(self, upper: int, lower: int) -> bool:
        level = {lower}
        while level and upper not in level:
            level = {parent for number in level for parent in self.parents[number]}
        return bool(level)

    def parent(self, number: int) -> int:
        """Of several parents the native one, else the nearest. A single issue stands in for the parent it lacks."""
        if not self.parents[number]:
            return self.epic
        native = self.issues[number].parent
        return max(self.parents[number], key=lambda n: (n == native, len(self.ancestors[n]), -n))

    def given_up(self, number: int) -> list[int]:
        """The umbrellas above it that are closed as not planned."""
        return [n for n in sorted(self.ancestors[number]) if self.issues[n].state == "not_planned"]

    def is_tracker(self, number: int) -> bool:
        """Whether it stands for other issues, so that no author may be paid for it."""
        return number in self.former_umbrellas or (self.readings[number].is_tracker and not self.issues[number].keys)

    def said_about(self, number: int) -> list[Passage]:
        """Its own passages, then the labelled ones that its umbrellas have for it, such as the cells of its row."""
        above = (p for n in sorted(self.ancestors[number]) for p in self.readings[n].about.get(number, ()))
        return [*self.readings[number].about.get(number, ()), *(p for p in above if p.topic in ("files", "size"))]


def find_family(
    number: int,
    fetch: Fetch,
    repo: str | None,
    takes_in: Callable[[int], bool],
    former_umbrellas: Collection[int],
    may_list: MayList,
) -> Family:
    """`takes_in` tells which of our follow-up issues count as leaves."""
    family = Family(number, repo, dict(fetch([number])), former_umbrellas=former_umbrellas)
    if number not in family.issues:
        raise UsageError(f"epic {number} does not exist" + (f" in {repo}" if repo else ""), "Check its number.")
    if family.issues[number].is_pull_request:
        raise UsageError(f"#{number} is a pull request, not an epic", "Name the issue that lists the work.")
    follow_ups = _descend(family, fetch, takes_in, may_list)
    if _is_single(family):
        _arrange_single(family, [child for _, child in follow_ups])
        return family
    for parent, child in follow_ups:
        # A follow-up never makes an umbrella of a leaf, or of another follow-up: it goes beside it.
        while parent != number and not (family.children[parent] or family.foreign[parent]):
            parent = min(family.parents[parent])
        family.link(parent, child)
    _arrange(family)
    if not family.leaves[number] and number not in former_umbrellas:
        hint = "Give it sub-issues, or list them in its body as `- [ ] #12` under a heading `## Tasks`."
        why = ", and looks like a tracker, so it is not run as one task" if family.readings[number].is_tracker else ""
        raise UsageError(f"epic {number} has no leaves{why}", " ".join([hint, *(f"{w}." for w in family.warnings[:3])]))
    return family


def _is_single(family: Family) -> bool:
    """Whether the epic is a plain issue. Follow-ups that we filed under it do not change that."""
    listed = [child.ref for child in family.readings[family.epic].children]
    follow_ups = {number for number, issue in family.issues.items() if issue.deferred}
    tracks = family.is_tracker(family.epic) or family.readings[family.epic].is_tracker
    return not tracks and all(ref in follow_ups for ref in listed)


def _arrange_single(family: Family, follow_ups: list[int]) -> None:
    """The issue is read again as a leaf, and its follow-ups stand beside it."""
    issue = replace(family.issues[family.epic], children=())
    family.readings[family.epic] = read(issue, family.repo, is_epic=False)
    for number in (family.epic, *follow_ups):
        family.ancestors[number] = frozenset()
        family.leaves[number] = frozenset([number])


def _descend(family: Family, fetch: Fetch, takes_in: Callable[[int], bool], may_list: MayList) -> list[tuple[int, int]]:
    """Link each level to the next. Returns the deferred issues, each with its parent, which are not linked yet."""
    follow_ups = []
    level, asked, met = [family.epic], {family.epic}, {family.epic}
    for _ in range(MAX_DEPTH + 1):
        listed = [(parent, child) for parent in level for child in _children(family, parent, fetch, may_list)]
        wanted = {child.ref for _, child in listed if isinstance(child.ref, int)} - asked
        asked |= wanted
        if len(asked) > MAX_ISSUES:
            raise UsageError(f"epic {family.epic} has more than {MAX_ISSUES} issues", "Run its parts as epics.")
        if wanted:
            family.issues.update(fetch(sorted(wanted)))
        level = []
        for parent, child in listed:
            if isinstance(child.ref, str):
                family.foreign[parent].append(child.ref)
            elif objection := _objection(family, parent, child.ref, child.certain):
                family.warnings.append(f"#{parent} lists #{child.ref}, which {objection}")
            elif not family.issues[child.ref].deferred or takes_in(child.ref):
                if family.issues[child.ref].deferred:
                    follow_ups.append((parent, child.ref))
                else:
                    family.link(parent, child.ref)
                if child.ref not in met:
                    met.add(child.ref)
                    level.append(child.ref)
        if not level:
            return follow_ups
    raise UsageError(f"epic {family.epic} is nested more than {MAX_DEPTH} levels deep", "Run its parts as epics.")


def _children(family: Family, number: int, fetch: Fetch, may_list: MayList) -> list[Child]:
    issue = family.issues[number]
    reading = family.readings[number] = read(issue, family.repo, is_epic=number == family.epic)
    family.foreign[number] = []
    if issue.deferred and number != family.epic:
        return []
    if issue.trusted:
        return reading.children
    listed = {child.ref for child in reading.children if isinstance(child.ref, int)} - set(issue.children)
    refused = {child for child in listed if not may_list(issue, child)}
    if 0 < len(refused) <= MAX_ISSUES:
        # Where a forge has no sub-issues, we list our own follow-ups there.
        refused -= {child for child, found in fetch(refused).items() if found.deferred}
    if refused:
        names = ", ".join(f"#{child}" for child in sorted(refused))
        family.warnings.append(
            f"#{number} is by someone without write access, so its text does not bring {names} into the epic;"
            " list that in a trusted person's issue instead"
        )
        family.readings[number] = replace(reading, children=[c for c in reading.children if c.ref not in refused])
    return family.readings[number].children


def _objection(family: Family, parent: int, number: int, certain: bool) -> str:
    """Why an issue that `parent` lists is not its child, or nothing."""
    issue = family.issues.get(number)
    if issue is None:
        return "does not exist"
    if issue.is_pull_request:
        return "is a pull request"
    if number == family.issues[family.epic].parent or family.is_at_or_above(number, parent):
        return "is above it, so it is no child"
    if not certain and parent != family.epic and issue.parent not in (None, parent):
        return f"is a child of #{issue.parent} instead"
    return ""


def _arrange(family: Family) -> None:
    above = {family.epic: set[int]()} | dict(sorted(family.parents.items()))
    downwards = list(TopologicalSorter(above).static_order())
    for n in downwards:
        family.ancestors[n] = frozenset(above[n]).union(*(family.ancestors[p] for p in above[n]))
    for n in reversed(downwards):
        if family.children[n] or family.foreign[n] or n == family.epic:
            family.umbrellas.append(n)
            family.leaves[n] = frozenset[int]().union(*(family.leaves[child] for child in family.children[n]))
            if family.issues[n].state == "closed" and any(family.issues[c].state == "open" for c in family.leaves[n]):
                family.warnings.append(f"#{n} is closed, but has open leaves, and they still run")
        else:
            family.leaves[n] = frozenset([n])
        further_up = set[int]().union(*(family.ancestors[parent] for parent in above[n]))
        if len(parents := above[n] - further_up) > 1:
            family.warnings.append(f"#{n} is under {' and '.join(f'#{p}' for p in sorted(parents))}; it runs once")
