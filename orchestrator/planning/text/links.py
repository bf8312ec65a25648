"""The edges that an issue's passages give, and the references that give none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.planning.references import Ref
from orchestrator.planning.text.groups import Groups
from orchestrator.planning.text.marked import REF, RUN, leading, listed
from orchestrator.planning.text.outline import Outline, refuse_past_limit
from orchestrator.planning.text.passages import Passage
from orchestrator.planning.text.statements import THIS, Statement, chain, opening, sentences, statements

# Under Dependencies, `#3: #1, #2` and `#3 (mail): #1` say what #3 needs.
_COLON_FOR_NEEDS = re.compile(rf"^(\W*{RUN})(?: \([^()]*\))? ?: ?(?={RUN}\W*$)")
_NO_BLOCKER = re.compile(
    r"\b(?:not (?:a |an |strictly )?(?:hard )?(?:block|requir|depend|needed)|no longer|non-?blocking|nice to have"
    r"|is (?:only )?related|for (?:context|reference))|[(—–,-] ?(?:optional|related|soft)(?: only)?(?: ?$|[),])",
    re.IGNORECASE,
)
_AT_ANY_TIME = re.compile(r"independent|any ?time", re.IGNORECASE)


@dataclass(frozen=True)
class Edge:
    blocked: Ref
    blocker: Ref
    source: str
    implied: bool = False
    """Whether a layout or a word such as `first` gave it, so that it gives way to an edge that names both ends."""


class Links:
    def __init__(self, outline: Outline, native: Sequence[Ref]) -> None:
        self.outline = outline
        self.edges: list[Edge] = []
        self.about: dict[Ref, list[Passage]] = defaultdict(list)
        """The passages about this issue, and those about each issue that it lists."""
        self.explained: dict[Passage, set[Ref]] = defaultdict(set)
        """For each passage that gave an edge or denied one, the issues at its ends."""
        self._placed = {outline.number, *outline.children}
        self._mentions = {passage: marked.mentions() for passage, marked in outline.marked.items()}
        self._steps = {
            passage: refs
            for passage in outline.marked
            if (passage.phase or passage.step)
            if (refs := [ref for ref in outline.would_list(passage) if ref in outline.children])
        }
        """The children that each passage of a phase or of an ordered list stands for."""
        self.groups = Groups(outline.listing | self._steps | {Passage(): list(native)})
        for passage in outline.marked:
            if not passage.is_cited:
                self._read(passage)
        self._read_sequences()
        self._read_charts()

    def unplaced(self, *, quotations: bool) -> list[Ref]:
        """The references that are neither a child nor an end of an edge."""
        skipped = ("code",) if quotations else ("code", "quotation")
        refs = [ref for passage, named in self._mentions.items() if passage.kind not in skipped for ref in named]
        refs += [ref for chart in self.outline.charts.values() for ref in chart.issues]
        return [ref for ref in dict.fromkeys(refs) if ref not in self._placed]

    def owners(self, passage: Passage) -> list[Ref]:
        """Whom a passage is about: the issues of its entry, else those of its phase, else this issue."""
        owners = self.outline.owners(passage)
        if owners is None:
            return self.groups.phases.get(passage.phase) or [self.outline.number]
        return owners

    def _read(self, passage: Passage) -> None:
        outline = self.outline
        marked, owners = outline.marked[passage], self.owners(passage)
        for owner in owners:
            self.about[owner].append(passage)
        ledger_row = outline.ledger_row(passage)
        if ledger_row:
            owners = ledger_row
            marked.text = _COLON_FOR_NEEDS.sub(r"\1 depends on ", marked.text)
        own_children = [owner for owner in owners if owner in outline.children]
        if outline.children and passage.topic != "untouched":
            self.groups.name(marked, own_children, passage.phase)
            later, earlier = self.groups.at_an_end(marked, own_children, passage.phase)
            self._link(passage, later, earlier, f'"{passage.text[:60]}"', implied=True)
        if not re.search(REF, marked.text):
            return
        if passage.topic == "parent" and passage.kind == "value":
            self._placed.update(marked.refs(leading(marked.text)))
        names_its_subject = bool(ledger_row) or (passage.kind == "heading" and bool(own_children))
        for statement in self._statements(passage, names_its_subject):
            subjects = marked.refs(statement.subject) if statement.subject else owners
            objects = (
                (own_children or [outline.number]) if statement.objects == THIS else marked.refs(statement.objects)
            )
            if statement.verb == "needs":
                self._link(passage, subjects, objects, f'"{statement.words}"')
            elif statement.verb == "blocks":
                self._link(passage, objects, subjects, f'"{statement.words}"')
            elif statement.verb != "children":
                self._placed.update(objects)
            if statement.verb == "denied":
                self.explained[passage].update(subjects, objects)

    def _statements(self, passage: Passage, names_its_subject: bool) -> list[Statement]:
        """What its sentences say, by their words and by their arrows, and what its label says of the first one."""
        outline = self.outline
        marked = outline.marked[passage]
        remarks_are_about_owner = passage.topic == "parent" or (passage.is_entry and passage in outline.listing)
        is_announced = passage.topic in ("needs", "blocks") and not names_its_subject
        found = []
        for place, (sentence, about) in enumerate(sentences(marked.text)):
            said = statements(sentence, "" if remarks_are_about_owner else about, is_value=passage.kind == "value")
            is_among_children = bool(outline.children) and outline.children.issuperset(marked.refs(sentence))
            is_only_arrows = passage.topic != "aside" and not re.search(r"\w", sentence)
            if passage.topic in ("needs", "order") or is_among_children or is_only_arrows:
                said += chain(sentence)
            if place == 0 and is_announced and not _NO_BLOCKER.search(marked.text):
                said += _announced(passage, sentence, said)
            found += said
        return found

    def _read_sequences(self) -> None:
        """Under Order, each numbered item waits for the one before it, and so does each phase."""
        lists: dict[int, dict[int, list[Passage]]] = defaultdict(lambda: defaultdict(list))
        phases: dict[str, list[Passage]] = defaultdict(list)
        for passage in self._steps:
            if passage.step:
                list_id, place = passage.step
                lists[list_id][place].append(passage)
            if passage.phase and passage.topic == "order":
                phases[passage.phase].append(passage)
        for items in lists.values():
            self._read_sequence([items[place] for place in sorted(items)])
        self._read_sequence(list(phases.values()))

    def _read_sequence(self, items: list[list[Passage]]) -> None:
        """An item of one issue may say that it runs at any time, or beside the item before it."""
        steps: list[list[Passage]] = []
        for item in items:
            remark = item[0].text if len(item) == len(self._steps[item[0]]) == 1 else ""
            if steps and "parallel" in remark.lower():
                steps[-1] += item
            elif not (steps and _AT_ANY_TIME.search(remark)):
                steps.append(list(item))
        for earlier, later in pairwise(steps):
            blockers = [ref for passage in earlier for ref in self._steps[passage]]
            for passage in earlier:
                self.explained[passage].update(blockers)
            for passage in later:
                self._link(passage, self._steps[passage], blockers, "the listed order", implied=True)

    def _read_charts(self) -> None:
        for passage, chart in self.outline.charts.items():
            is_drawn = passage.kind == "diagram"
            # Outside Order and Dependencies, a drawn tree may only show what belongs to what.
            if is_drawn and passage.topic not in ("order", "needs") and not re.search("[→←↓>▶►▼]", passage.text):
                continue
            for blocked, blockers in chart.arrows:
                self._link(passage, blocked, blockers, "diagram" if is_drawn else "Mermaid graph", implied=is_drawn)

    def _link(
        self, passage: Passage, blocked: Sequence[Ref], blockers: Sequence[Ref], words: str, *, implied: bool = False
    ) -> None:
        if not blocked or not blockers:
            return
        number = self.outline.number
        refuse_past_limit(len(self.edges) + len(blocked) * len(blockers))
        self.edges += [Edge(a, b, f"{words} in #{number}", implied) for a in blocked for b in blockers if a != b]
        self._placed.update(blocked, blockers)
        epic_waits_for_child = list(blocked) == [number] and self.outline.children.issuperset(blockers)
        if not epic_waits_for_child:
            self.explained[passage].update(blocked, blockers)


def _announced(passage: Passage, sentence: str, said: list[Statement]) -> list[Statement]:
    """What the label, heading or column says of the references that the sentence itself does not speak for."""
    if said and passage.kind != "value" and not passage.is_entry and not leading(sentence):
        return []
    if any(each.subject and each.verb != "blocks" for each in said) and passage.label.lower().startswith("depend"):
        return []  # `Dependencies: #2 needs #1` describes a graph.
    spoken_for = "".join(each.objects for each in said)
    spoken_for += "".join(each.subject for each in said if each.objects == THIS or each.words == "→")
    marks = [mark for mark in listed(opening(sentence), labelled=True) if mark not in spoken_for]
    return [Statement("", "needs" if passage.topic == "needs" else "blocks", "".join(marks), passage.label)]
