"""The children and the edges that an issue's passages give, and the references that give neither."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.core.errors import UsageError
from orchestrator.planning.references import Ref
from orchestrator.planning.text.diagram import read_diagram
from orchestrator.planning.text.groups import Groups
from orchestrator.planning.text.marked import REF, RUN, Marked, leading, listed, titled
from orchestrator.planning.text.mermaid import read_chart
from orchestrator.planning.text.passages import Passage
from orchestrator.planning.text.statements import THIS, Statement, chain, opening, sentences, statements
from orchestrator.planning.text.unread import speaks_of_order

# Ten edges for each issue of the largest epic. Two ranges in one sentence multiply, so a short text could ask for more.
MAX_LINKS = 20_000

_ENTRIES = ("bullet", "checkbox", "row", "heading")
# A task list often follows the opening paragraphs with no heading of its own.
_PREFACE = re.compile(r"\W*(?:background|context|motivation)\W*$", re.IGNORECASE)
_DISOWNED = re.compile(
    r"[(—–:,-] ?(?:not (?:part of|in) this epic|no longer (?:in|part of)|out of scope|tracked (?:elsewhere|separately)"
    r"|(?:dropped|cancell?ed|won't do)(?: ?$|[),]))",
    re.IGNORECASE,
)
_CHARTS = {"mermaid": read_chart, "diagram": read_diagram}
# Under Dependencies, `#3: #1, #2` says what #3 needs.
_LEDGER_ROW = re.compile(rf"^(\W*{RUN}) ?: ?(?={RUN}\W*$)")
_NO_BLOCKER = re.compile(
    r"\b(?:not (?:a |an |strictly )?(?:hard )?(?:block|requir|depend|needed)|no longer|non-?blocking|nice to have"
    r"|is (?:only )?related|for (?:context|reference))|[(—–,-] ?(?:optional|related|soft)(?: only)?(?: ?$|[),])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Child:
    ref: Ref
    certain: bool
    """Whether it is called a child, and not merely listed."""


@dataclass(frozen=True)
class Edge:
    blocked: Ref
    blocker: Ref
    source: str
    implied: bool = False
    """Whether a layout or a word such as `first` gave it, so that it gives way to an edge that names both ends."""


@dataclass(frozen=True)
class UnreadOrder:
    """A passage that speaks of order and gave no edge."""

    text: str
    refs: tuple[Ref, ...]


class Links:
    def __init__(
        self, number: int, found: Sequence[Passage], repo: str | None, *, tracks: bool, native: Sequence[Ref]
    ) -> None:
        """`tracks`: the issue is known to be an epic or an umbrella. `native` are its native children."""
        self._number, self._tracks = number, tracks
        self.children: list[Child] = []
        self.edges: list[Edge] = []
        self.about: dict[Ref, list[Passage]] = defaultdict(list)
        """The passages about this issue, and those about each issue that it lists."""
        self._marked = {
            passage: Marked(passage.text, repo, bare_numbers=passage.topic in ("needs", "blocks", "children"))
            for passage in found
            if passage.kind not in _CHARTS
        }
        self._charts = {p: _CHARTS[p.kind](p.text, repo) for p in found if p.kind in _CHARTS}
        self._placed: set[Ref] = {number}
        self._own = {p: self._entry(p) for p in self._marked if p.kind in _ENTRIES}
        self._listing: dict[Passage, list[Ref]] = {}
        self._headed: dict[Passage | None, list[Ref]] = defaultdict(list)
        """The children that are listed under each heading or item."""
        self._find_children(alone=not native)
        self._kin = {*native, *(child.ref for child in self.children)}
        named = {p: self._marked[p].refs(self._named(p)) for p in self._marked if p.phase or p.step}
        self._steps = {p: [ref for ref in refs if ref in self._kin] for p, refs in named.items()}
        """The children that each passage of a phase or of an ordered list stands for."""
        listed_first = self._listing | {p: refs for p, refs in self._steps.items() if refs}
        self._groups = Groups(listed_first | {Passage(): list(native)})
        self._mentions = {passage: marked.mentions() for passage, marked in self._marked.items()}
        self._understood: set[Passage] = set()
        """The passages that gave an edge, or denied one."""
        for passage in self._marked:
            if passage.kind != "quotation":
                self._read(passage)
        self._read_sequences()
        for passage, (_, arrows) in self._charts.items():
            # Elsewhere, a drawn tree may only show what belongs to what.
            if passage.kind == "mermaid" or passage.topic in ("order", "needs") or re.search("[→←↓>▶►▼]", passage.text):
                for blocked, blockers in arrows:
                    words = "Mermaid graph" if passage.kind == "mermaid" else "diagram"
                    self._link(passage, blocked, blockers, words, implied=passage.kind == "diagram")
        self._placed.update(child.ref for child in self.children)

    def unread_order(self, *, quotations: bool) -> list[UnreadOrder]:
        found = []
        linked = {end for edge in self.edges for end in (edge.blocked, edge.blocker)}
        for passage, marked in self._marked.items():
            is_skipped = passage.topic == "untouched" or (passage.kind == "quotation" and not quotations)
            if is_skipped or passage in self._understood or (passage.kind == "heading" and self._kin & linked):
                continue
            own = {self._number, *self._owners(passage), *self._listing.get(passage, ())}
            others = tuple(ref for ref in marked.refs(marked.text) if ref not in own)
            is_left_out = passage.topic == "order" and not linked.issuperset(others) and not self._kin & linked
            if is_left_out or speaks_of_order(marked.text, names_others=bool(others), in_epic=bool(self._kin)):
                found.append(UnreadOrder(passage.text, others))
        for passage, (issues, arrows) in self._charts.items():
            is_whole = passage in self._understood and (passage.kind == "mermaid" or linked.issuperset(issues))
            if arrows and not is_whole and (issues or passage.topic in ("order", "needs")):
                found.append(UnreadOrder(passage.text, ()))
        if len(self._groups.phases) > 1 and not self._kin & linked:
            phases = " … ".join(map(str.capitalize, self._groups.phases))
            found.append(UnreadOrder(phases, tuple(self._groups.children)))
        return found

    def unplaced(self, *, quotations: bool) -> list[Ref]:
        refs = [ref for p, named in self._mentions.items() if quotations or p.kind != "quotation" for ref in named]
        refs += [ref for issues, _ in self._charts.values() for ref in issues]
        return [ref for ref in dict.fromkeys(refs) if ref not in self._placed]

    def loose_boxes(self) -> list[str]:
        """The tasks that have an unticked checkbox and no issue."""
        boxes = (p for p, own in self._own.items() if p.kind == "checkbox" and not own and p not in self._headed)
        tasks = (box for box in boxes if box.topic in ("", "children", "work") and not box.ticked)
        return [task.text for task in tasks if re.match(r"\W*\w", task.text) and not self._is_under_child(task)]

    def _is_under_child(self, passage: Passage) -> bool:
        """A box under a child's line or heading is on that child's own checklist."""
        return passage.parent is not None and (passage.parent in self._listing or self._is_under_child(passage.parent))

    def _entry(self, passage: Passage) -> str:
        """The references that a list item, a row or a heading stands for."""
        text = self._marked[passage].text
        return leading(text) or titled(text)

    def _find_children(self, alone: bool) -> None:
        """A leaf taken for an umbrella would be closed with its work undone, so a leaf needs plainer evidence."""
        tasks = [p for p in self._own if p.kind != "heading" and p.topic in ("", "children", "work")]
        mostly_issues = 2 * sum(bool(self._own[p]) for p in tasks) > len(tasks)
        sure: dict[Passage, list[Ref]] = {}
        possible: dict[Passage, list[Ref]] = {}
        for passage, marked in self._marked.items():
            is_in_ledger = passage.topic == "needs" and bool(passage.phase) and passage.kind in _ENTRIES
            if self._tracks and (is_in_ledger or (passage.kind == "checkbox" and _PREFACE.match(passage.label))):
                possible[passage] = marked.refs(self._named(passage))
            if passage.topic not in ("", "children", "work", "order") or not (marks := self._named(passage)):
                continue
            if passage.kind == "checkbox" and passage.topic != "order":
                is_sure = self._tracks or mostly_issues or bool(leading(marked.text))
            elif passage.topic == "children":
                is_sure = self._tracks or mostly_issues or passage.kind == "value"
            else:
                is_sure = self._tracks and passage.topic == "work"
            if is_sure or self._tracks:
                (sure if is_sure else possible)[passage] = marked.refs(marks)
                self._refuse_past(len(sure) + len(possible))
        for passage, (issues, _) in self._charts.items():
            if passage.topic == "children":
                sure[passage] = issues
            elif self._tracks and passage.topic not in ("aside", "untouched"):
                possible[passage] = issues
        for passage, refs in (sure or (possible if alone else {})).items():
            self._listing[passage] = refs
            self._headed[passage.parent] += refs
            self.children += [Child(ref, passage.topic == "children") for ref in refs if ref != self._number]
            self._refuse_past(len(self.children))

    def _named(self, passage: Passage) -> str:
        """The references that a passage would list as children."""
        text, parent = self._marked[passage].text, passage.parent
        is_remark = parent and parent.kind != "heading" and self._own.get(parent) and passage.kind != "checkbox"
        if passage.kind == "quotation" or _DISOWNED.search(text):
            return ""
        if is_remark and parent and (passage.kind, parent.kind) != ("bullet", "bullet"):
            return ""
        first = sentences(text)[0][0]
        if passage.kind in _ENTRIES and (passage.topic != "order" or not chain(first)):
            return self._own[passage]
        if passage.topic and chain(first) and leading(first):
            return "".join(re.findall(REF, first))
        if passage.kind == "value" or (passage.topic in ("children", "work") and leading(first)):
            return listed(opening(first), labelled=True)
        told = (found for sentence, _ in sentences(text) for found in statements(sentence))
        return "".join(found.objects for found in told if found.verb == "children" and not found.subject)

    def _owners(self, passage: Passage) -> list[Ref]:
        """Whom a passage is about: the issue of the item, row or heading that it is part of, else this one."""
        if passage.kind == "heading" and not self._own[passage] and passage in self._headed:
            return self._headed[passage]  # `Phase 2 (after #1)` speaks for its list.
        at: Passage | None = passage
        while at:
            if self._own.get(at) and (at in self._listing or at.kind != "heading"):
                # Under `Blocked by`, the item's issue is the object. In a leaf, `Undo this (#4)` is still its own task.
                is_object = at is passage and at.topic in ("needs", "blocks") and not self._opens_with_child(at)
                if not is_object and (at in self._listing or at.kind == "row" or leading(self._marked[at].text)):
                    return self._marked[at].refs(self._own[at])
            elif at.kind == "row" or (at.kind == "checkbox" and self.children and at.topic != "needs"):
                return []
            at = at.parent
        return self._groups.phases.get(passage.phase) or [self._number]

    def _opens_with_child(self, passage: Passage) -> bool:
        """Whether it is a row of an epic's own ledger: an epic cannot wait for its child, so the row is about that."""
        marked, above = self._marked[passage], passage.parent
        is_about_another = above is not None and bool(self._own.get(above))
        opens_with_child = not self._kin.isdisjoint(marked.refs(leading(marked.text)))
        in_dependencies = passage.topic in ("needs", "order") and passage.kind != "value"
        return in_dependencies and opens_with_child and not is_about_another

    def _read_sequences(self) -> None:
        """Under Order, each numbered item waits for the one before it, and so does each phase."""
        sequences: dict[object, dict[object, list[Passage]]] = defaultdict(lambda: defaultdict(list))
        for passage in (passage for passage, refs in self._steps.items() if refs):
            if passage.step:
                sequences[passage.step[0]][passage.step[1]].append(passage)
            if passage.phase and passage.topic == "order":
                sequences["phases"][passage.phase].append(passage)
        for steps in sequences.values():
            for earlier, later in pairwise(steps.values()):
                blockers = [ref for passage in earlier for ref in self._steps[passage]]
                for passage in later:
                    if re.search(r"(?i)parallel|independent|any ?time", passage.text) and not self._steps[passage][1:]:
                        continue
                    self._link(passage, self._steps[passage], blockers, "the listed order", implied=True)
                self._understood.update(earlier)

    def _read(self, passage: Passage) -> None:
        marked, owners = self._marked[passage], self._owners(passage)
        for owner in owners:
            self.about[owner].append(passage)
        is_ledger_row = self._opens_with_child(passage)
        if is_ledger_row:
            owners = marked.refs(leading(marked.text))
            marked.text = _LEDGER_ROW.sub(r"\1 depends on ", marked.text)
        if self._kin and passage.topic != "untouched":
            children = [owner for owner in owners if owner in self._kin]
            self._groups.name(marked, children, passage.phase)
            later, earlier = self._groups.at_an_end(marked, children, passage.phase)
            self._link(passage, later, earlier, f'"{passage.text[:60]}"', implied=True)
        if not re.search(REF, marked.text):
            return
        if passage.topic == "parent" and passage.kind == "value":
            self._placed.update(marked.refs(leading(marked.text)))
        for place, (sentence, about) in enumerate(sentences(marked.text)):
            if passage.topic == "parent" or (passage.kind in _ENTRIES and passage in self._listing):
                about = ""
            said = statements(sentence, about, is_value=passage.kind == "value")
            is_among_children = bool(self._kin) and self._kin.issuperset(marked.refs(sentence))
            is_only_arrows = not re.search(r"\w", sentence)
            if passage.topic in ("needs", "order", "children", "work") or is_among_children or is_only_arrows:
                said += chain(sentence)
            names_its_subject = is_ledger_row or (passage.kind == "heading" and bool(passage.phase))
            is_announced = place == 0 and passage.topic in ("needs", "blocks") and not names_its_subject
            if is_announced and not _NO_BLOCKER.search(marked.text):
                said += self._announced(passage, sentence, said)
            for statement in said:
                subjects = marked.refs(statement.subject) if statement.subject else owners
                objects = marked.refs(statement.objects) if statement.objects != THIS else [self._number]
                if statement.verb in ("needs", "blocks"):
                    blocked, blockers = (subjects, objects) if statement.verb == "needs" else (objects, subjects)
                    self._link(passage, blocked, blockers, f'"{statement.words}"')
                elif statement.verb != "children":
                    self._understood.update([passage] if statement.verb == "denied" else [])
                    self._placed.update(objects)

    def _announced(self, passage: Passage, sentence: str, said: list[Statement]) -> list[Statement]:
        """What the label, heading or column says of the references that the sentence itself does not speak for."""
        spoken_for = "".join(s.objects + (s.subject if s.objects == THIS or s.words == "→" else "") for s in said)
        if passage.kind != "value" and not leading(sentence) and passage.kind not in _ENTRIES and said:
            return []
        if any(s.subject and s.verb != "blocks" for s in said) and passage.label.lower().startswith("depend"):
            return []  # `Dependencies: #2 needs #1` describes a graph.
        marks = [mark for mark in listed(opening(sentence), labelled=True) if mark not in spoken_for]
        return [Statement("", "needs" if passage.topic == "needs" else "blocks", "".join(marks), passage.label)]

    def _link(
        self, passage: Passage, blocked: Sequence[Ref], blockers: Sequence[Ref], words: str, *, implied: bool = False
    ) -> None:
        self._refuse_past(len(self.edges) + len(blocked) * len(blockers))
        self.edges += [Edge(a, b, f"{words} in #{self._number}", implied) for a in blocked for b in blockers if a != b]
        if blocked and blockers:
            self._placed.update(blocked, blockers)
        # An epic that waits for its own child says nothing.
        if blocked and blockers and not (list(blocked) == [self._number] and self._kin.issuperset(blockers)):
            self._understood.add(passage)

    def _refuse_past(self, count: int) -> None:
        if count > MAX_LINKS:
            raise UsageError(f"its text gives more than {MAX_LINKS} links", "Put the issues under umbrellas.")
