"""What waits for what: native links, issue text and settings added up, and checked for cycles.

An edge to or from an umbrella applies to its leaves. A blocker that cannot be shown to be done makes a leaf wait.
"""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import LeafSettings
from orchestrator.planning.family import MAX_ISSUES, Family, Fetch
from orchestrator.planning.references import Ref, name, parse
from orchestrator.planning.text.links import Edge


class Graph:
    def __init__(
        self,
        family: Family,
        overrides: Mapping[int, LeafSettings],
        fetch: Fetch,
        completed: Callable[[Collection[str]], set[str]],
        *,
        refuses_cycles: bool,
    ) -> None:
        self.family = family
        self.warnings: list[str] = []
        self._blockers: dict[int, dict[Ref, list[str]]] = defaultdict(dict)
        """For each member, its blockers, and for each of those, who says so."""
        self._dropped: dict[int, set[Ref]] = defaultdict(set)
        self._needs: dict[frozenset[int], frozenset[int]] = {}
        self._in_cycle: dict[int, str] = {}
        self._read_issues()
        self._apply(overrides)
        self._find_cycles(refuses_cycles)
        self._after = {n: self._take_ordering_edges(n) for n in family.work}
        self.loose_tasks = _loose_tasks(family)
        self._look_outside(fetch, completed)
        self._warn_of_unread()

    def blocked_by(self, leaf: int) -> tuple[int, ...]:
        return tuple(sorted(self._after[leaf].union(ref for ref in self._blockers[leaf] if isinstance(ref, int))))

    def after(self, leaf: int) -> frozenset[int]:
        return self._after[leaf]

    def needs(self, leaf: int) -> frozenset[int]:
        leaves = self.family.leaves
        members = frozenset(ref for _, ref in self._edges(leaf) if isinstance(ref, int) and ref in leaves)
        if members not in self._needs:
            self._needs[members] = frozenset[int]().union(*(leaves[n] for n in members))
        return self._needs[members]

    def outside(self, leaf: int) -> tuple[str, ...]:
        reasons = [f"is under #{n}, which is closed as not planned" for n in self.family.given_up(leaf)]
        if self.family.is_tracker(leaf):
            reasons.append("looks like a tracker, and lists no issues: list them, close it, or reword it as a task")
        if leaf in self._in_cycle:
            reasons.append(f"waits in a dependency cycle: {self._in_cycle[leaf]}")
        reasons += [f"waits for {name(ref)}, which {why}" for _, ref in self._edges(leaf) if (why := self._unmet(ref))]
        return tuple(dict.fromkeys(reasons))

    def closed_outside(self, leaf: int) -> tuple[int, ...]:
        family = self.family
        outside = {ref for _, ref in self._edges(leaf) if isinstance(ref, int) and ref not in family.leaves}
        issues = [family.issues[ref] for ref in sorted(outside) if ref in family.issues]
        return tuple(issue.number for issue in issues if issue.state == "closed" and not issue.is_pull_request)

    def sources(self, leaf: int) -> list[str]:
        ordered = [f"after #{n}, whether or not that lands: they share a file" for n in sorted(self._after[leaf])]
        blocked = []
        for holder, ref in self._edges(leaf):
            through = "" if holder == leaf else f", through #{holder}"
            blocked.append(f"blocked by {name(ref)}{through}: {'; '.join(self._blockers[holder][ref])}")
        dropped = sorted(f"not blocked by {name(ref)}: settings" for ref in self._dropped[leaf])
        return ordered + blocked + dropped

    def _edges(self, leaf: int) -> list[tuple[int, Ref]]:
        """Its own blockers and those of its umbrellas, each with the issue that has it."""
        holders = (leaf, *sorted(self.family.ancestors[leaf]))
        return [(n, ref) for n in holders for ref in self._blockers[n] if ref not in self._dropped[leaf]]

    def _add(self, blocked: Ref, blocker: Ref, source: str) -> None:
        family = self.family
        if not isinstance(blocked, int) or blocked not in family.ancestors:
            return
        root = family.issues[family.epic]
        # The follow-up of a single issue is filed under it, and does need its work.
        above = {blocked, *family.ancestors[blocked], None if root.deferred else root.parent}
        if blocker in above or (isinstance(blocker, int) and blocked in family.ancestors.get(blocker, ())):
            return  # Between a parent and its own child, an edge only repeats that they are related.
        issue = family.issues.get(blocker) if isinstance(blocker, int) else None
        if issue and issue.deferred and blocker not in family.ancestors and blocked in family.umbrellas:
            return  # A follow-up keeps nothing from closing.
        sources = self._blockers[blocked].setdefault(blocker, [])
        if source not in sources:
            sources.append(source)

    def _read_issues(self) -> None:
        ancestors = self.family.ancestors
        implied = []
        for author, reading in self.family.readings.items():
            for edge in reading.edges:
                ends = (edge.blocked, edge.blocker)
                has_a_say = author in ends or any(isinstance(n, int) and author in ancestors.get(n, ()) for n in ends)
                if has_a_say and edge.implied:
                    implied.append(edge)
                elif has_a_say:
                    self._add(edge.blocked, edge.blocker, edge.source)
                else:
                    said = f"#{author} says that {name(edge.blocked)} waits for {name(edge.blocker)}"
                    self.warnings.append(f"{said}; neither is below it, so that is no edge")
        if implied:
            self._add_implied(implied)

    def _add_implied(self, edges: list[Edge]) -> None:
        """Add each implied edge that contradicts no other, and warn of the rest."""
        import networkx as nx

        waits: nx.DiGraph[Ref] = nx.DiGraph((n, ref) for n, refs in self._blockers.items() for ref in refs)
        for edge in edges:
            waits.add_nodes_from([edge.blocked, edge.blocker])
            if nx.has_path(waits, edge.blocker, edge.blocked):
                said = f"{edge.source} puts {name(edge.blocked)} after {name(edge.blocker)}"
                self.warnings.append(f"{said}; other edges say the opposite, and they count")
            else:
                waits.add_edge(edge.blocked, edge.blocker)
                self._add(edge.blocked, edge.blocker, edge.source)

    def _has_edges(self, author: int, refs: Collection[Ref]) -> bool:
        """Whether edges from elsewhere, such as native links, already order all these issues."""
        if author in self.family.umbrellas:
            ordered = {end for n, blockers in self._blockers.items() if blockers for end in (n, *blockers)}
        else:
            ordered = {*self._blockers[author], *(n for n, theirs in self._blockers.items() if author in theirs)}
        return bool(refs) and {*ordered, *self._dropped[author], *self.family.ancestors[author]}.issuperset(refs)

    def _is_related(self, n: int, ref: Ref) -> bool:
        """Whether one is above the other or waits for it, or the settings drop such an edge."""
        family = self.family
        known = (family.ancestors[n], self._blockers[n], self._dropped[n], [family.issues[n].parent])
        if any(ref in refs for refs in known):
            return True
        return isinstance(ref, int) and (n in family.ancestors.get(ref, ()) or n in self._blockers.get(ref, ()))

    def _warn_of_unread(self) -> None:
        family = self.family
        for n in sorted(n for n in family.ancestors if family.issues[n].state == "open"):
            unplaced = [name(ref) for ref in family.readings[n].unplaced if not self._is_related(n, ref)]
            if unplaced:
                self.warnings.append(f"#{n} mentions {', '.join(unplaced)}: read as neither child nor blocker")
            for unread in family.readings[n].unread_order:
                if not self._has_edges(n, unread.refs):
                    quoted = textwrap.shorten(unread.text, 200, placeholder=" …")
                    self.warnings.append(f'#{n} speaks of order, but this gives no edge: "{quoted}"')
            for box in family.readings[n].loose_boxes if n in family.umbrellas else ():
                self.warnings.append(f'#{n} has a checkbox without an issue, which nothing will do: "{box[:80]}"')

    def _apply(self, overrides: Mapping[int, LeafSettings]) -> None:
        members = self.family.ancestors
        for n, settings in overrides.items():
            for text in settings.not_blocked_by if n in members else ():
                ref = parse(text, self.family.repo)
                if ref is None:
                    hint = 'Write 12, "#12" or "owner/repo#12".'
                    raise UsageError(f"not_blocked_by of #{n} in the settings has {text!r}, which is no issue", hint)
                self._dropped[n].add(ref)
                self._blockers[n].pop(ref, None)
            for other in settings.blocks:
                self._blockers[n].pop(other, None)
        for n, settings in overrides.items():
            for other in settings.blocked_by:
                self._add(n, other, "settings")
            for other in settings.blocks:
                self._add(other, n, "settings")

    def _take_ordering_edges(self, leaf: int) -> frozenset[int]:
        """Remove the links that bear our mark and that nobody else states. Returns the leaves among their ends."""
        blockers, family = self._blockers[leaf], self.family
        marked = {n for n in family.issues[leaf].only_after if blockers.get(n) == ["native link"]}
        for n in marked:
            del blockers[n]
        return frozenset[int]().union(*(family.leaves.get(n, ()) for n in marked))

    def _find_cycles(self, refuses: bool) -> None:
        """Each member has a start (-n) and an end (n), and an edge leads from a moment to one that it waits for."""
        family = self.family
        waits: dict[int, list[int]] = {}
        umbrellas = set(family.umbrellas)
        for n in sorted(family.ancestors):
            if n in umbrellas:
                waits[n] = family.children[n]
            else:
                waits[n] = [-n]
                waits[-n] = [ref for _, ref in self._edges(n) if isinstance(ref, int) and ref in family.leaves]
        try:
            TopologicalSorter(waits).prepare()
        except CycleError:
            self._name_cycles(waits, refuses)

    def _name_cycles(self, waits: Mapping[int, list[int]], refuses: bool) -> None:
        # Few epics need networkx, and it is slow to import.
        import networkx as nx

        family = self.family
        umbrellas = set(family.umbrellas)
        moments: nx.DiGraph[int] = nx.DiGraph((n, other) for n in waits for other in waits[n])
        for knot in [knot for knot in nx.strongly_connected_components(moments) if len(knot) > 1]:
            for n in sorted(n for n in knot if n > 0 and n not in umbrellas and family.issues[n].state != "open"):
                self.warnings.append(f"#{n} is in a dependency cycle, which does no harm because it is closed")
                self._dropped[n].update(ref for ref in moments.succ[-n] if ref in knot)
                moments.remove_edge(n, -n)
            for cycle in (part for part in nx.strongly_connected_components(moments.subgraph(knot)) if len(part) > 1):
                path = [n for n, *_ in nx.find_cycle(moments.subgraph(cycle), sorted(cycle, key=abs)) if n > 0]
                first = path.index(min(path))
                arrows = " → ".join(f"#{n}" for n in (*path[first:], *path[: first + 1]))
                message = f"epic {family.epic} has a dependency cycle: {arrows}"
                if refuses:
                    hint = f'Remove one of these "blocked by" links, then run `orchestrator plan epic-{family.epic}`.'
                    raise UsageError(message, hint)
                self.warnings.append(f"{message}; its leaves wait until one of these links is removed")
                for n in (n for n in cycle if n > 0 and n not in umbrellas):
                    self._in_cycle[n] = arrows
                    self._dropped[n].update(ref for ref in moments.succ[-n] if ref in cycle)

    def _look_outside(self, fetch: Fetch, completed: Callable[[Collection[str]], set[str]]) -> None:
        family = self.family
        refs = {ref for n in family.work if family.issues[n].state == "open" for _, ref in self._edges(n)}
        unknown = sorted(ref for ref in refs if isinstance(ref, int) and ref not in family.issues)
        foreign = {ref for ref in refs if isinstance(ref, str)}.union(*family.foreign.values())
        if len(unknown) + len(foreign) > MAX_ISSUES:
            message = f"epic {family.epic} refers to more than {MAX_ISSUES} issues outside it"
            raise UsageError(message, "Run its parts as epics.")
        if unknown:
            family.issues.update(fetch(unknown))
        self._completed = {ref.lower() for ref in completed(sorted(foreign))} if foreign else set()
        self.elsewhere: dict[int, tuple[str, ...]] = {}
        """For each umbrella, the open issues below it that are in other repositories."""
        for n in family.umbrellas:
            own = [ref for ref in family.foreign[n] if ref.lower() not in self._completed]
            self.warnings += [f"#{n} lists {ref}, which is in another repository and does not run here" for ref in own]
            below = (ref for child in family.children[n] for ref in self.elsewhere.get(child, ()))
            self.elsewhere[n] = tuple(sorted({*own, *below}))
        for n, blockers in sorted(self._blockers.items()):
            for ref in (ref for ref in blockers if ref in refs and ref not in family.leaves):
                if why := self._unmet(ref):
                    self.warnings.append(f"#{n} waits for {name(ref)}, which {why}")

    def _unmet(self, ref: Ref) -> str:
        """Why a blocker will not be done even when all the leaves of this epic are, or nothing."""
        if isinstance(ref, str):
            return "" if ref.lower() in self._completed else "is in another repository and not known to be completed"
        issue = self.family.issues.get(ref)
        if issue is None:
            return "does not exist"
        if ref in self.family.leaves and ref not in self.elsewhere:
            return ""
        if issue.state == "not_planned":
            return "was closed without being merged" if issue.is_pull_request else "is closed as not planned"
        if issue.state == "closed":
            return ""
        if self.loose_tasks.get(ref):
            return "has unticked tasks with no issue"
        if ref in self.elsewhere:
            return f"has {', '.join(self.elsewhere[ref])} open in another repository" if self.elsewhere[ref] else ""
        return "is an open pull request" if issue.is_pull_request else "is open and outside this epic"


def _loose_tasks(family: Family) -> dict[int, tuple[str, ...]]:
    """For each umbrella that is open, the unticked tasks with no issue in it and below it."""
    found: dict[int, tuple[str, ...]] = {}
    for n in family.umbrellas:
        own = [f'#{n} "{box[:80]}"' for box in family.readings[n].loose_boxes]
        below = [task for child in family.children[n] for task in found.get(child, ())]
        found[n] = tuple(dict.fromkeys([*own, *below])) if family.issues[n].state == "open" else ()
    return found
