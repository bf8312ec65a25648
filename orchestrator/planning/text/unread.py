"""Whether a passage that gave no edge speaks of order. It errs towards yes: the cost is one warning."""

import re

from orchestrator.planning.text.labels import BLOCKS, NEEDS, PHASE_WORD
from orchestrator.planning.text.marked import REF
from orchestrator.planning.text.statements import is_history

_RELATION = (
    rf"\b(?:{NEEDS}|{BLOCKS}|after(?:wards)?|before(?:hand)?|once|until|then|follow(?:s|ed by)|precedes?|ahead of"
    r"|prior to|prerequisites?|on top of|based on|feeds?(?: into)?|unlocks?|enables?|uses?|used (?:for|by|in))\b"
    r"|[→←⟶⇒➜↓]|->|<-|=>"
)
_PLACE = r"\b(?:first|last|order|sequen\w+)\b"
_ABOUT_ISSUES = re.compile(rf"{_RELATION}|{_PLACE}", re.IGNORECASE)
_WITHOUT_NAMES = re.compile(
    r"\b(?:in (?:this|that|the (?:listed|given|following|same)) order|in order(?! to| for)|in sequence|sequentially"
    r"|one after (?:the other|another)|top to bottom"
    r"|(?:land|merge|done|go|goe|come|ship)(?:s|e?d)? (?:first|last|before|after)"
    rf"|(?:after|before|until|once|depends? on|blocked by|waits? for|builds on) (?:[\w-]+ ){{0,3}}"
    rf"(?:{PHASE_WORD}|issue|task|ticket|one|other|above|previous|lands?|landed|merged|is done|are done)s?)\b",
    re.IGNORECASE,
)
_NO_ORDER = re.compile(r"\b(?:any|no (?:\w+ )?|not? in )\s?order\b|\bnone\b|\bno (?:\w+ )?dependenc", re.IGNORECASE)


def speaks_of_order(text: str, *, names_others: bool, in_epic: bool) -> bool:
    """`text` has its references marked. `names_others`: one of them is not the issue that the passage is about."""
    for sentence in re.split(r"[.;] ", text):
        if _NO_ORDER.search(sentence) or is_history(sentence):
            continue
        if names_others and re.search(REF, sentence) and _ABOUT_ISSUES.search(sentence):
            return True
        if in_epic and _WITHOUT_NAMES.search(sentence):
            return True
    return False
