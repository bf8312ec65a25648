"""What the sentences of one passage say about order: who waits for whom, and who is said not to."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, cast

from orchestrator.planning.text.labels import BLOCKS, NEEDS, PARENT
from orchestrator.planning.text.marked import AND, DONE, REF, RUN, leading, listed, marks_in

THIS = "this"
"""The issue whose text is being read."""

ARROW = r"(?:[→⟶⇒➜←⇐]|-{1,2}>|=>|<-{1,2})"

Verb = Literal["needs", "blocks", "children", "denied", "parent"]


@dataclass(frozen=True)
class Statement:
    subject: str
    """Marks of references, `THIS`, or nothing for whichever issue the passage is about."""
    verb: Verb
    objects: str
    words: str


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CUE = _pattern(
    rf"(?<![a-zà-ÿ-])(?:(?P<needs>{NEEDS}|(?:dependenc(?:y|ies)|deps?|depends|blockers?|prereq(?:uisite)?s?"
    r"|依存|前提|前置)(?= ?:))"
    rf"|(?P<blocks>{BLOCKS})|(?P<parent>{PARENT})"
    r"|(?P<after>after|once|when|as soon as|apr[èe]s|une fois(?: que)?|despu[ée]s de(?: que)?|tras|nach(?:dem)?|sobald)"
    r"|(?P<until>until|till|without)|(?P<before>before|prior to|ahead of|avant|antes de)"
    r"|(?P<children>(?:split|broken down|divided) into|consists of|tracks"
    r"|(?:children|child issues|sub-?issues|sub-?tasks)(?: are|(?= ?:)))"
    r"|(?P<aside>relate[ds](?: to)?|see also|supersedes|duplicates?|conflicts with|independent of|parallel (?:with|to))"
    r")(?![a-zà-ÿ])"
)
# Where the reference comes first, or an insert hides a `not`, the sentence is reworded before it is read.
_TURNED = {
    _pattern(
        rf"({RUN}) ?(?:に|には)(?:依存|ブロックされ)(?:しない|しません|していない|していません|ていない)"
    ): r" not blocked by \1;",
    _pattern(rf"({RUN}) ?を ?ブロック"): r" blocks \1;",
    _pattern(rf"被 ?({RUN}) ?(?:阻塞|阻挡)"): r" blocked by \1;",
    _pattern(
        rf"({RUN}) ?(?:に依存|に(?:よって)?ブロックされ|[のが]?(?:完了|マージ)(?:後|待ち|してから)"
        r"|の後|が前提|(?:完成|合并)之?后|之后)"
    ): (r" depends on \1;"),
    _pattern(
        rf"({RUN}) (?:(?:must|should|ha(?:s|ve) to|needs? to) (?:{DONE}|go in|come) "
        rf"(?:first|before(?! {REF})(?: this)?)"
        rf"|(?:is|are) (?:an? |the )?(?:hard )?(?:prerequisite|blocker|dependenc(?:y|ie))s?\b(?! (?:for|of|to) {REF})"
        r"|(?:is|are) (?:required|needed) first|muss (?:zuerst|vorher))"
    ): r" depends on \1;",
    _pattern(rf"\b(?:land|merge|finish|complete|do) ({RUN}) (?:first|before this)\b"): r" depends on \1;",
    _pattern(r"\bnot, \w+(?: \w+)?,"): "not",
    _pattern(rf"\bsetzt ({RUN}) voraus"): r" depends on \1;",
}
_SENTENCE_END = _pattern(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bcf)[.!?](?: |$)|。")
_BRACKETS = re.compile(rf"({REF} ?)?\((?!{RUN}\))([^()]*)\)")
_QUOTED = re.compile(
    r'"[^"]{0,300}"|“[^”]{0,300}”|«[^»]{0,300}»|„[^“]{0,300}“|「[^」]{0,300}」|(?<!\w)\'[^\']{0,300}\'(?!\w)'
)
_CLAUSE = _pattern(r"[,;:—–]|\b(?:but|and|so|because|mais|pero|aber)\b")
_NOT = _pattern(r"(?:\b(?:not|no|never|cannot|nor|neither|nothing|pas|plus|nicht|ya no)\b|n['’]t\b|[不未]再?)")
_DOUBT = _pattern(
    r"\b(?:was|were|previously|formerly|originally|used to|may|might|soft|optionally|possibly|if)\W*(?:\w+ )?$"
    rf"|^ ?(?:should|does|could|would) (?:{REF}|this|it|we)"
)
_EXAMPLE = _pattern(r"\b(?:e\.g|for example|such as|says?|writes?|reads?|prints?|shows?)\W*$")
_PAST = _pattern(
    r"\b(?:was|were|had|did|didn|ago|yesterday|since|went|got|ran|reported"
    r"|broke|broken|began|became|appeared|started (?!only|after|once|until|before)"
    r"|introduced|noticed|found|saw|seen|happen\w*|regress\w*|wrong|fail\w*|crash\w*|no longer|stopped|left)\b"
)
_PLANS = _pattern(
    r"\b(?:start|begin|do|done|land|merge|ship|only|must|should|schedule|come|go|goe|pick|work(?=\w* on)"
    r"|implement|tackle|wait"
    r"|hold|blocked|proceed|faire|commencer|hacer|empezar|erst|beginnen)(?:s|d|ed)?\b"
)
_FINISHED = _pattern(rf"{REF}\)? {DONE}")
_SUBJECT = _pattern(
    rf"({RUN})(?P<which>,? (?:which|that))?(?: (?:is|are|an?|also|both|all|still|now|only|must|should|will|can|cannot"
    r"|can't|does|do|not|has to|needs to|be|land|merged?|start|comes?|goes|go|done)){0,4} ?$"
)
# In `Part of #9 (blocked by #4)`, it is not #9 that waits.
_NO_SUBJECT = _pattern(r"\b(?:of|from|to|epic|parent|closes|fixes|resolves):? $")
_ITSELF = _pattern(r"(?:^|\b(?:this|it|issue|task|work|one|we|is|also|and|but|which|hard|currently)|[,;:—–-])\W*$")
_THIS = _pattern(r" this(?: (?:issue|one|task|work|ticket))?(?: ?$|[,;]| being\b| to\b| can\b)")
_STEP_END = re.compile(rf"({ARROW}|(?<=[ ,])(?:then|followed by)(?= ))")
# After an arrow, a step names its issue within a few words, and not as in `then again in #4`.
_STEP = _pattern(rf"(?:\W*?\w++){{0,4}}(?<!\bin)(?<!\band)(?<!\bfrom)(?<!\bsee)\W*?{REF}")
_ENDED = _pattern(rf"{REF}\)? \w+ed\b")
_STATES_A_FACT = _pattern(r", .*\b(?:is|are)\b")


def sentences(text: str) -> list[tuple[str, str]]:
    """Each sentence without its remarks in brackets, then those, each with the reference that it follows."""
    text = _QUOTED.sub(lambda quoted: "quote" if _CUE.search(quoted[0]) else quoted[0], text)
    remarks = [
        (found[2], "" if _NO_SUBJECT.search(text, max(0, found.start() - 12), found.start()) else found[1] or "")
        for found in _BRACKETS.finditer(text)
    ]
    pieces = [(_BRACKETS.sub(lambda found: found[1] or "", text), ""), *remarks]
    return [(" ".join(part.split()), about.strip()) for piece, about in pieces for part in _SENTENCE_END.split(piece)]


def opening(sentence: str) -> str:
    """The part of a sentence that its label or heading speaks for: up to a phrase that says something else."""
    for cue, following in pairwise([*_CUE.finditer(sentence), None]):
        if cue and re.search(REF, sentence[cue.end() : following.start() if following else None]):
            return sentence[: cue.start()]
    return sentence


def statements(sentence: str, about: str = "", *, is_value: bool = False) -> list[Statement]:
    """`about` is the subject where the sentence gives none. What opens a value belongs to its label."""
    for pattern, turned in _TURNED.items():
        sentence = pattern.sub(turned, sentence)
    cues = list(_CUE.finditer(sentence))
    if not cues:
        return []
    gaps = [sentence[: cues[0].start()], *(sentence[a.end() : b.start()] for a, b in pairwise(cues))]
    gaps.append(sentence[cues[-1].end() :])
    subjects = [about or ("" if is_value else leading(gaps[0]))]
    for place in range(len(cues)):
        subject = ""
        if not gaps[place + 1].lstrip().startswith(":"):
            subject, gaps[place] = _subject(gaps[place], shared=place > 0)
        subjects.append(subject or ("" if re.search(r"(?i)\bthis\b", gaps[place][-40:]) else subjects[-1]))
    found = []
    for cue, subject, after in zip(cues, subjects[1:], gaps[1:], strict=True):
        before = sentence[max(0, cue.start() - 120) : cue.start()]
        labelled = after.lstrip().startswith(":")
        objects = THIS if subject and _THIS.match(after) else listed(after.lstrip(" :"), labelled=labelled)
        verb = _verb(cue.lastgroup or "", before, after) if objects else None
        # `The price depends on the currency (#4)` is about prices.
        if verb and (labelled or leading(after) or subject or _ITSELF.search(before)):
            found.append(Statement(subject, verb, objects, cue[0]))
    return found


def chain(sentence: str) -> list[Statement]:
    """`#1 → #2, #3 → #4`: each step waits for the one that its arrow comes from."""
    found = []
    for clause in sentence.split(";"):
        first, *rest = _STEP_END.split(clause)
        left = marks_in(first)
        for arrow, step in zip(rest[::2], rest[1::2], strict=True):
            right = marks_in(step) if _STEP.match(step) and not _CUE.match(step.lstrip()) else ""
            if left and right:
                later, earlier = (left, right) if arrow[0] in "←⇐<" else (right, left)
                found.append(Statement(later, "needs", earlier, "→"))
            left = right
    return found


def is_history(sentence: str) -> bool:
    """Whether it tells what happened, and plans nothing."""
    return bool(_PAST.search(sentence)) and not _PLANS.search(_PAST.sub("", sentence))


def _subject(gap: str, *, shared: bool) -> tuple[str, str]:
    """The references just before a cue, and the gap without them if the cue before may `share` it."""
    start = max(0, len(gap) - 300)
    found = _SUBJECT.search(gap, start)
    if not found:
        return "", gap
    if not shared:
        return "" if _NO_SUBJECT.search(gap, start, found.start()) else found[1], gap
    if found["which"]:
        return found[1][-1], gap
    if re.search(REF, gap[: found.start()]):
        return found[1], gap[: found.start()]
    *earlier, last = re.split(r";|, and" if re.search(r";|, and", found[1]) else AND, found[1])
    return (last, gap[: found.end(1) - len(last)]) if earlier else ("", gap)


def _verb(cue: str, before: str, after: str) -> Verb | None:
    clause = _CLAUSE.split(before)[-1]
    negated = bool(_NOT.search(" ".join(clause.split()[-5:])))
    if cue == "aside" or _EXAMPLE.search(before):
        return None
    if cue in ("parent", "children"):
        return None if negated else cast(Verb, cue)
    if cue in ("needs", "blocks"):
        if negated:
            return "denied"
        return None if _DOUBT.search(clause) else cast(Verb, cue)
    return _timing_verb(cue, before, clause, after, negated)


def _timing_verb(cue: str, before: str, clause: str, after: str, negated: bool) -> Verb | None:
    """`After`, `until` and `before` also tell history, so they count only in a sentence that plans."""
    plans = _PLANS.search(before) or _FINISHED.search(after) or not re.search(r"\w", clause)
    if not plans or _PAST.search(clause) or _PAST.search(after[:120]):
        return None
    if not _PLANS.search(before) and _tells_what_is(clause, after):
        return None
    if cue == "after":
        return "denied" if re.search(r"(?i)\b(?:need|have to)\b", clause) and negated else "needs"
    if cue == "until":
        return "needs" if negated or re.search(r"(?i)\b(?:wait|hold|blocked|postpone|defer|pause)", clause) else None
    if re.search(r"(?i)\b(?:can|may|could|need|have to)\b(?!['’]t| not)", clause):
        return None
    return "needs" if negated else "blocks"


def _tells_what_is(clause: str, after: str) -> bool:
    """`It ran once #4 closed` and `After #4, totals are wrong` report. `Once #4 lands, …` and `After #4` plan."""
    if _ENDED.search(after):
        return bool(re.search(r"\w", clause)) or ("," in after and not _PLANS.search(after.partition(",")[2]))
    return not _FINISHED.search(after) and bool(_STATES_A_FACT.search(after)) and not _PLANS.search(after)
