"""The passages that speak of order and gave no edge for it. It errs towards finding one: the cost is a warning."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.planning.references import Ref
from orchestrator.planning.text.labels import BLOCKS, NEEDS, PHASE_WORD, is_sequence, topic_of
from orchestrator.planning.text.links import Links
from orchestrator.planning.text.marked import NOTHING, REF
from orchestrator.planning.text.passages import Passage
from orchestrator.planning.text.statements import ARROW, chain, is_history, statements

_RELATION = rf"(?:{NEEDS}|{BLOCKS}|after(?:wards)?|before(?:hand)?|once|until|prerequisites?)"
_POSITION = r"(?:first|last|finally|then|next|start here|(?:at|for) the (?:very )?(?:start|end))"
_WORK = rf"(?:{PHASE_WORD}|issue|task|ticket|item|child|children|one|other|rest|above|below|previous|first|last)s?"

# Each of these is tried on the sentences of one kind of passage.
_NAMING_ANOTHER_ISSUE = re.compile(
    rf"\b(?:{_RELATION}|{_POSITION}|order|sequen\w+|follow(?:s|ed by)|precedes?|ahead of|prior to|on top of|based on"
    r"|(?:feed|unlock|enable|gate|assume|extend|wait|need|(?:re)?use|foundation)s?|used (?:for|by|in)"
    rf"|pending|on hold|in place|ha(?:s|ve) to)\b|{ARROW}|↓|^\W*{REF} ?: ?{REF}",
    re.IGNORECASE,
)
_IN_AN_EPIC = re.compile(
    r"\b(?:in (?:this|that|the (?:listed|given|following|same)) order|in order(?! to| for)|in sequence"
    r"|sequential(?:ly)?|serial(?:ly)?|one (?:after (?:the other|another)|at a time|by one)|top (?:to bottom|down)"
    r"|(?:land|merge|done|go|goe|come|ship)(?:s|e?d)? (?:first|last|before|after)"
    rf"|{_RELATION} (?:[\w-]+ ){{0,3}}(?:{_WORK}|lands?|landed|merged|is done|are done))\b",
    re.IGNORECASE,
)
_BESIDE_CHILDREN = re.compile(
    rf"(?:^|[(\[,:—–]| -)\W*(?:{_RELATION}\b|(?:{_POSITION}|blocker)(?= ?(?:$|[,:)\]])))", re.IGNORECASE
)
_ANYWHERE = re.compile(r"^\W*(?:blocked (?:by|on)|depends on|wait(?:s|ing) (?:for|on))\b", re.IGNORECASE)
_NOTHING_NEEDED = re.compile(rf"{NOTHING.pattern}|(?:(?!{REF})\W)*$", re.IGNORECASE)
_NO_ORDER = re.compile(
    r"\b(?:any|no (?:\w+ )?|not? in )\s?order\b|\bnone\b|\bno (?:\w+ )?dependenc|\bindependent|\bany ?time"
    r"|\bclose[sd]? (?:this|the epic|when|once)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class UnreadOrder:
    text: str
    refs: tuple[Ref, ...]
    """The issues that it leaves unordered. With none, no link from elsewhere can make up for it."""


def unread_order(links: Links, *, quotations: bool) -> list[UnreadOrder]:
    """With `quotations`, those are looked at too."""
    outline = links.outline
    linked = {end for edge in links.edges for end in (edge.blocked, edge.blocker)}
    found = []
    unordered: dict[str, list[Passage]] = defaultdict(list)
    for passage in outline.marked:
        if passage.topic == "untouched" or (passage.kind == "quotation" and not quotations):
            continue
        if unread := _unread_code(links, passage) if passage.kind == "code" else _unread_words(links, passage):
            found.append(unread)
        elif _is_left_out(links, passage, linked):
            unordered[passage.label if passage.topic in ("order", "needs") else ""].append(passage)
    for label, passages in unordered.items():
        text = " … ".join(filter(None, [label, *(passage.text for passage in passages)]))
        marked_texts = (outline.marked[passage] for passage in passages)
        found.append(UnreadOrder(text, tuple(ref for marked in marked_texts for ref in marked.refs(marked.text))))
    return [*found, *_unread_charts(links, linked), *_unordered_phases(links)]


def _unread_words(links: Links, passage: Passage) -> UnreadOrder | None:
    outline = links.outline
    marked = outline.marked[passage]
    if _is_only_a_label(links, passage) or (passage.topic == "needs" and _NOTHING_NEEDED.match(marked.text)):
        return None
    owners = {*links.owners(passage), *outline.listing.get(passage, ())}
    explained = {outline.number, *owners, *links.explained.get(passage, ())}
    patterns = [] if passage in links.explained else _patterns(outline.children, passage, owners)
    text = f"{passage.label} {marked.text}" if (passage.kind, passage.topic) == ("value", "needs") else marked.text
    for sentence in re.split(r"[.;] ", text):
        if _NO_ORDER.search(sentence) or is_history(sentence):
            continue
        others = tuple(ref for ref in marked.refs(sentence) if ref not in explained)
        if (others and _NAMING_ANOTHER_ISSUE.search(sentence)) or any(each.search(sentence) for each in patterns):
            return UnreadOrder(passage.text, others)
    return None


def _patterns(children: set[Ref], passage: Passage, owners: set[Ref]) -> list[re.Pattern[str]]:
    """The words that speak of order here, even with no reference beside them."""
    if not children:
        return [_ANYWHERE]
    if passage.leads_a_list or not children.isdisjoint(owners):
        return [_ANYWHERE, _IN_AN_EPIC, _BESIDE_CHILDREN]
    return [_ANYWHERE, _IN_AN_EPIC]


def _is_only_a_label(links: Links, passage: Passage) -> bool:
    """`Blocked by` and `Tasks (in order)` are judged by what stands under them."""
    if links.outline.marked[passage].mentions():
        return False
    gave_order = passage.leads_a_list and is_sequence(passage.text) and any(edge.implied for edge in links.edges)
    return gave_order or topic_of(passage.text) in ("needs", "blocks", "order")


def _unread_code(links: Links, passage: Passage) -> UnreadOrder | None:
    """Code is mostly a log or an example. It counts if it would have ordered issues as text, or stands in a plan."""
    outline = links.outline
    marked = outline.marked[passage]
    refs = tuple(ref for ref in marked.mentions() if ref != outline.number)
    lines = marked.text.split("\n") if refs else []
    has_arrows = any(map(chain, lines))
    has_words = any(said.verb in ("needs", "blocks") for line in lines for said in statements(line))
    children = len(outline.children.intersection(refs))
    is_plan = children > 1 and passage.topic in ("order", "needs", "work")
    is_meant = children > 0 or passage.topic in ("order", "needs")
    return UnreadOrder(passage.text, refs) if has_arrows or is_plan or (has_words and is_meant) else None


def _is_left_out(links: Links, passage: Passage, linked: set[Ref]) -> bool:
    """Whether it stands where an order is given, and one of its children has no edge."""
    outline = links.outline
    marked = outline.marked[passage]
    repeats_in_numbers = passage.is_numbered and passage not in outline.listing and passage.topic != "aside"
    if passage.topic not in ("order", "needs") and not repeats_in_numbers:
        return False
    if passage.is_cited or passage.phase or passage in links.explained or _NO_ORDER.search(marked.text):
        return False
    if passage.topic == "order" and not marked.mentions():
        return bool(outline.children) and bool(re.search(ARROW, marked.text))
    return not linked.issuperset(outline.children.intersection(marked.refs(marked.text)))


def _unread_charts(links: Links, linked: set[Ref]) -> Iterator[UnreadOrder]:
    for passage, chart in links.outline.charts.items():
        is_read = passage in links.explained and (passage.kind == "mermaid" or linked.issuperset(chart.issues))
        if chart.arrows and not is_read and (chart.issues or passage.topic in ("order", "needs")):
            yield UnreadOrder(passage.text, ())


def _unordered_phases(links: Links) -> Iterator[UnreadOrder]:
    """The phases after the first that have no edge to or from another phase."""
    phases = links.groups.phases
    phase_of = {ref: name for name, refs in phases.items() for ref in refs}
    ends = ({phase_of.get(edge.blocked), phase_of.get(edge.blocker)} for edge in links.edges)
    ordered = {name for pair in ends if len(pair - {None}) == 2 for name in pair}
    if unordered := [name for name in list(phases)[1:] if name not in ordered]:
        refs = tuple(ref for name in unordered for ref in phases[name])
        yield UnreadOrder(" … ".join(map(str.capitalize, phases)), refs)
