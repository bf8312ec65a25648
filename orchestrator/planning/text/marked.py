"""A passage with each reference, or range of them, shrunk to one character, and the lists that those form."""

import re
from collections.abc import Sequence

from orchestrator.core.errors import UsageError
from orchestrator.planning.references import REFERENCE, Ref, resolve
from orchestrator.planning.text.labels import PHASE_WORD

# GitHub gives a parent 100 sub-issues at most.
MAX_RANGE = 500
_DESCRIPTION_WORDS = 10

_FIRST = 0xF0000
REF = "[\U000f0000-\U0010ffff]"
"""Matches the private-use character that stands for a reference."""
AND = r"(?:[,;&+/、]|\b(?:and|or|plus|as well as|et|ou|y|e|o|und|oder|sowie)\b|および|及び|以及|[とや和与及])"
RUN = rf"(?<!{REF})(?<!{REF}[ ,])(?<!{REF}, ){REF}(?:(?: ?{AND}){{0,2}} ?{REF}){{0,200}}+"
"""Matches references with nothing but commas and `and` between them."""
DONE = (
    r"(?:(?:is|are|has|have|gets?|be|to|being)(?: been| be)? )?(?:(?:merge|close|complete|resolve)[sd]?|done|ready"
    r"|(?:land|finish|ship|deploy|implement|fix)(?:s|e?d|es|ped)?|in(?= ?(?:$|[,;]|first)))\b"
)

_RANGE_END = re.compile(
    r"(?:[-–—~〜]|\.\.\.?)#?(\d{1,9})\b(?![-.]\d)"
    r"|(?P<loose> ?(?:[-–—~〜](?= ?#\d++(?! (?!and )\w))|\.\.\.?|to|through|thru|à|bis|al?) ?)#(\d{1,9})\b"
)
_WORDED = re.compile(r"(?<!sub-)\b(issue|ticket) (?=[1-9]\d{0,8}\b)", re.IGNORECASE)
_NUMBERS = re.compile(rf"\[?#?\d{{1,9}}(?:(?: ?{AND})* ?(?<!\d)#?\d{{1,9}})*+\]?\.?")
NOTHING = re.compile(
    r"\W*(?:none|nothing|no|n/?a|nil|aucune?|rien|ningun[oa]|nada|keine?|nichts)\b|\W*(?:なし|無し|无|没有)", re.I
)
_ASIDE = re.compile(
    r"\b(?:see|cf|like|unlike|as|than|not|no|but|although|because|since|same|similar|related|noted|reported|described"
    r"|mentioned|discussed|found|introduced|context|voir|ver|siehe|e\.g)\b",
    re.IGNORECASE,
)
_NAMES_IT = re.compile(r"(?:^|\b(?:from|in|of|both|issues?|tickets?|prs?|de|du|von|aus)|[(:—–-]) ?$", re.IGNORECASE)
_OWN_CLAUSE = re.compile(
    rf" (?!{DONE})(?:is|was|are|were|will|can|may|has|had|does|builds?|follows?|comes|covers|tracks|only|then)\b", re.I
)
_LEADING = re.compile(rf"[\W_]{{0,12}}?(?:(?:issues?|tickets?) )?({RUN})", re.IGNORECASE)
_SET_OFF = re.compile(rf"(?:[(\[:—–→]|-|\btracked (?:in|by|as)) ?(?:issue:? )?({RUN})|({RUN})\W{{0,4}}(?:$|\()", re.I)
_AFTER_STEP_NAME = re.compile(
    rf"[\W_]{{0,12}}?(?:(?i:{PHASE_WORD}|task|item) ?)?"
    rf"(?:[A-Za-z]{{0,4}}-?\d[\w.-]{{0,5}}|[A-Z]|[a-z](?=\)))[.)\]]? ({RUN})"
)
_BARE_RUN = re.compile(rf"(?:((?:(?!{REF})[^:]){{1,60}})(?::| [—–-]) ?)?({RUN})\.?")
_POINTS_AT = re.compile(
    r"\b(?:in|from|by|of|to|on|at|see|like|as|with|for|prs?|cf|re|via|after|before|until|once|and|or|requires?|needs"
    r"|blocks|fix(?:es)?|close[sd]?|revert|review|merge|supersedes|related|context|ref|de|par|por|von)[ :.(]*$",
    re.IGNORECASE,
)


class Marked:
    def __init__(self, text: str, repo: str | None, *, bare_numbers: bool = False) -> None:
        """With `bare_numbers`, a text that is only `12, 13` names issues too."""
        text = re.sub(r"`[^`]*`", "code", re.sub(REF, "", text))
        text = re.sub(r"https?://\S+", lambda url: url[0] if REFERENCE.match(url[0]) else "link", text)
        if bare_numbers and _NUMBERS.fullmatch(text):
            text = re.sub(r"#?0*(\d+)", r"#\1", text)
        text = _WORDED.sub(r"\1 #", text)
        self._refs: list[Sequence[Ref]] = []
        parts, end = [], 0
        for found in REFERENCE.finditer(text):
            if found.start() >= end:
                parts += [text[end : found.start()], chr(_FIRST + len(self._refs))]
                end = self._take(found, resolve(found, repo))
        self.text = "".join([*parts, text[end:]])

    def _take(self, found: re.Match[str], ref: Ref) -> int:
        more = _RANGE_END.match(found.string, found.end())
        if more and isinstance(ref, int):
            span = range(ref, int(more[1] or more[3]) + 1)
            if len(span) > 1 and (len(span) <= MAX_RANGE or not more["loose"]):
                self._refs.append(span)
                return more.end()
        self._refs.append([ref])
        return found.end()

    def add(self, refs: Sequence[Ref]) -> str:
        """A new mark that stands for these issues."""
        self._refs.append(refs)
        return chr(_FIRST + len(self._refs) - 1)

    def refs(self, text: str) -> list[Ref]:
        """What the marks in a piece of the text stand for."""
        groups = [self._refs[ord(mark) - _FIRST] for mark in re.findall(REF, text)]
        if wide := next((group for group in groups if isinstance(group, range) and len(group) > MAX_RANGE), None):
            message = f"the range #{wide[0]}–#{wide[-1]} has more than {MAX_RANGE} issues"
            raise UsageError(message, "Correct it, or write it as several ranges.")
        return [ref for group in groups for ref in group]

    def mentions(self) -> list[Ref]:
        """Every reference, and of a range its two ends."""
        return [ref for group in self._refs for ref in (group[0], group[-1])]


def marks_in(text: str) -> str:
    return "".join(re.findall(REF, text))


def leading(text: str) -> str:
    """The references that a text opens with."""
    found = _LEADING.match(text)
    return found[1] if found else ""


def titled(text: str) -> str:
    """The references that follow a name, as in `Cache prices (#12)` or `T1 #12`, and not `Undo the change from #12`."""
    if step := _AFTER_STEP_NAME.match(text):
        return step[1]
    for found in _SET_OFF.finditer(text):
        before = text[max(0, found.start() - 20) : found.start()]
        if found[0].lower().startswith("tracked") or not _POINTS_AT.search(before):
            return found[1] or found[2]
    return ""


def bare_run(text: str) -> str:
    """The references of a line that has only those and a label, such as `Mail: #4, #7`, and not `Found in: #4`."""
    found = _BARE_RUN.fullmatch(text)
    label = (found and found[1]) or ""
    return found[2] if found and not (_POINTS_AT.search(label) or _ASIDE.search(label)) else ""


def listed(text: str, *, labelled: bool) -> str:
    """The references that a phrase lists: `#1 for the schema and the client (#2)`, and not `#1, like #2`.

    After a label, any few words may describe a reference. In a sentence they must lead up to it: `the API from #1`.
    """
    if NOTHING.match(text):
        return ""
    gaps, marks, taken = re.split(REF, text), re.findall(REF, text), ""
    for gap, mark, after in zip(gaps, marks, gaps[1:], strict=False):
        *before_and, words = re.split(AND, gap[-200:], flags=re.IGNORECASE)
        if not taken:
            if not _opens_list(gap, words.strip(), labelled):
                break
        elif not before_and and gap.strip():
            if _ASIDE.search(words):
                break
            continue  # It is part of the description of the one before.
        elif not _describes(words.strip(), labelled) or _opens_clause(gap, after, len(taken)):
            break
        taken += mark
    return taken


def _opens_list(gap: str, words: str, labelled: bool) -> bool:
    """Whether the first reference counts. `words` are those of the `gap` before it that follow any `and`."""
    if not re.search(r"\w", gap):
        return True
    if labelled:
        return len(words.split()) <= _DESCRIPTION_WORDS and not _ASIDE.search(gap[-200:])
    return words == gap.strip() and _describes(words, labelled)


def _describes(words: str, labelled: bool) -> bool:
    """Whether the words before a reference only say what it is."""
    if not re.search(r"\w", words):
        return True
    is_short = len(words.split()) <= _DESCRIPTION_WORDS
    return is_short and not _ASIDE.search(words) and (labelled or bool(_NAMES_IT.search(words)))


def _opens_clause(gap: str, after: str, place: int) -> bool:
    """In `needs #1, and #2 sits on it`, the second reference is a subject: a list of two has no comma."""
    follows_comma_and = place == 1 and gap == ", and " and bool(re.match(rf" (?!{DONE})[a-z]+s\b", after))
    return follows_comma_and or bool(_OWN_CLAUSE.match(after))
