"""An epic's words for several of its children: `phase 2`, `children 2 and 3`, `everything else`, a heading's name.

Each becomes a reference like any other, so one grammar reads `after #4` and `after wave 1`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from orchestrator.planning.references import Ref
from orchestrator.planning.text.labels import BLOCKS, NEEDS, PHASE_ID, PHASE_WORD, phase_of
from orchestrator.planning.text.marked import DONE, REF, RUN, Marked
from orchestrator.planning.text.passages import Passage

_ID = rf"{PHASE_ID}\b"
_GROUP = re.compile(
    rf"\b(?P<word>{PHASE_WORD}|child(?:ren)?|task|item|sub-?issue)s? (?P<ids>{_ID}(?:(?:, | and | & | ?[-–+] ?){_ID})*)"
    rf"|\b(?:the )?(?:previous|preceding|prior) (?P<previous>{PHASE_WORD}|one|task|issue)\b"
    r"|\b(?:everything|all(?: of)?(?: the)?(?: \w+)?|the) (?P<side>above|below)\b"
    r"|\b(?P<rest>(?:every|any)thing(?: else)?|all(?: the)? others?(?: issues| tasks| children| work)?"
    r"|the (?:rest|others)|all of (?:these|them))"
    r"(?= ?(?:$|[,.;:)]|(?:is|are|has|have|depends?|needs?|waits?|can|builds?|comes?|lands?)\b))",
    re.IGNORECASE,
)
_CUE = rf"(?:{NEEDS}|{BLOCKS}|after|before|once|until)"
_HEADING_AS_OBJECT = re.compile(
    rf"(?P<cue>\b{_CUE}:? )(?:the )?(?P<name>\w+(?: \w+){{0,3}}?)(?= ?(?:$|[,.;)]|{DONE}))", re.IGNORECASE
)
# In `#4 Modal blocks everything`, the words are the title, and name no group.
_TITLE = re.compile(rf"\W*{REF} (?!{_CUE}|is |must )\w(?:(?! - )[^(\[,.;:—–])*", re.IGNORECASE)

_DO = r"(?:do|land|merge|finish|ship|tackle|implement)"
_GOES = rf"(?:(?:must|should|has to|needs to|to) )?(?:go(?:es)?(?: in)?|comes?|{DONE})"
_END = r"(?P<end>first|last)(?= ?(?:$|[,.;:!)—–]|because|since|so ))"
_NAMED_AT_AN_END = (
    re.compile(rf"\b{_DO} (?P<who>{RUN}) {_END}", re.IGNORECASE),
    re.compile(rf"(?P<who>{RUN}) {_GOES} {_END}", re.IGNORECASE),
    re.compile(rf"(?:^|[,.;:(—–] ?)(?P<who>{RUN}) {_END}", re.IGNORECASE),
    re.compile(rf"\b(?P<end>start|begin) with (?P<who>{RUN})", re.IGNORECASE),
)
_ITSELF_AT_AN_END = (
    re.compile(rf"(?:^{REF}?|[^\w -]| -) ?(?:{_DO}(?: this| it)?(?: one)?|(?:this (?:one )?)?{_GOES}) {_END}", re.I),
    re.compile(rf"(?:[(\[—–]| -|^{REF}) ?(?P<end>first|last|start(?= here))(?: here)?(?:[)\]]|[.!]?$)", re.IGNORECASE),
)
_DENIED = re.compile(r"(?:\b(?:not|no|never)\b|n['’]t)[^,.;:(—–]*$", re.IGNORECASE)


class Groups:
    def __init__(self, listed: Mapping[Passage, list[Ref]]) -> None:
        """`listed` has the children that each passage lists, in the order of the text."""
        self.children = list(dict.fromkeys(ref for refs in listed.values() for ref in refs))
        self.phases: dict[str, list[Ref]] = defaultdict(list)
        self._by_heading: dict[str, list[Ref]] = defaultdict(list)
        for passage, refs in listed.items():
            if passage.phase:
                self.phases[passage.phase] += refs
            if passage.parent and (name := re.search(r"\w+(?: \w+)*", passage.parent.text)):
                self._by_heading[name[0].lower()] += refs if passage.parent.kind == "heading" else []

    def name(self, marked: Marked, owners: list[Ref], phase: str) -> None:
        """Put references in place of the names of groups. `owners` are the children that the text is about."""
        speakers = [*owners, *marked.refs(marked.text)]

        def mark(found: re.Match[str]) -> str:
            refs = self._meant(found, owners, speakers, phase)
            return marked.add(refs) if refs else found[0]

        def mark_heading(found: re.Match[str]) -> str:
            refs = self._by_heading.get(found["name"].lower(), [])
            return found["cue"] + marked.add(refs) if refs and set(refs).isdisjoint(owners) else found[0]

        title = _TITLE.match(marked.text) if owners else None
        start = title.end() if title else 0
        marked.text = marked.text[:start] + _HEADING_AS_OBJECT.sub(mark_heading, _GROUP.sub(mark, marked.text[start:]))

    def at_an_end(self, marked: Marked, owners: list[Ref], phase: str) -> tuple[list[Ref], list[Ref]]:
        """What `do this one first` or `#4 lands last` says, as (blocked, blockers). In a phase, it is about that."""
        patterns = _ITSELF_AT_AN_END if owners else _NAMED_AT_AN_END
        found = next(filter(None, (pattern.search(marked.text) for pattern in patterns)), None)
        if not found or (not owners and _DENIED.search(marked.text[: found.start("who")][-100:])):
            return [], []
        who = owners or [ref for ref in marked.refs(found["who"]) if ref in self.children]
        beside = [ref for ref in self.phases.get(phase, ()) if ref not in who]
        others = beside or [ref for ref in self.children if ref not in who]
        return (who, others) if found["end"].lower() == "last" else (others, who)

    def _meant(self, found: re.Match[str], owners: list[Ref], speakers: list[Ref], phase: str) -> list[Ref]:
        if found["rest"]:
            return [ref for ref in self.children if ref not in speakers]
        if found["word"]:
            return [ref for id_ in _ids(found["ids"]) for ref in self._numbered(found["word"], id_)]
        if found["previous"] and re.fullmatch(PHASE_WORD, found["previous"], re.IGNORECASE):
            names = list(self.phases)
            return self.phases[names[names.index(phase) - 1]] if phase in names[1:] else []
        earlier = self.children[: self.children.index(owners[0])] if owners else []
        if found["previous"]:
            return earlier[-1:]
        later = self.children[self.children.index(owners[-1]) + 1 :] if owners else []
        return earlier if found["side"].lower() == "above" else later

    def _numbered(self, word: str, id_: str) -> list[Ref]:
        """A phase, or the child at that place in the list. Where no step is a phase, `step 2` is a place too."""
        phase = phase_of(f"{word} {id_}")
        if phase and (self.phases or word.lower() != "step"):
            return self.phases.get(phase, [])
        return self.children[int(id_) - 1 : int(id_)] if id_.isdecimal() else []


def _ids(text: str) -> list[str]:
    """`1, 3–5` is 1, 3, 4 and 5."""

    def spelled_out(span: re.Match[str]) -> str:
        return " ".join(map(str, range(int(span[1]), int(span[2]) + 1)))

    words = re.findall(r"\w+", re.sub(r"\b(\d{1,2}) ?[-–] ?(\d{1,2})\b", spelled_out, text))
    return [word for word in words if word != "and"]
