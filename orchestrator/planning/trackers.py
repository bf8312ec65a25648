"""Whether an issue says that it stands for other issues. No author is ever paid for such a one."""

import re

from orchestrator.core.issues import Issue

_NAMED = re.compile(
    r"\W*(?:type\W+|kind\W+)?(?:epic|umbrella|tracking(?:[ -]issue)?|meta)(?:$|\s?[:\])]| [—–-] )"
    r"|(?:\w-)?tracking[ -]issue\b|.*[(\[](?:epic|umbrella|tracking)[)\]]$"
    r"|epic \d+\b|(?:epic|umbrella) (?:for|issue)\b"
    r"|(?:\S+ ){1,3}(?<!\ban )(?:epic|umbrella|tracking issue)$"
    r"|\W*(?:tracker|meta[ -]issue)(?:$|\])",
    re.IGNORECASE,
)
_NOUN = r"(?:(?:tracking|tracker|meta|umbrella|parent|epic)[ -]?(?:issue|ticket)|epic|umbrella)"
# `Tracking issue: #5` and `Tracking issue for this: #5` name a parent.
_SAID = re.compile(
    r"(?:^|[.!] )\W{0,12}(?:"
    rf"this(?: issue| ticket)? (?:is|serves as|acts as)(?: just| only)? (?:an?|the|our) (?:[\w-]+ )?(?:{_NOUN}|tracker)"
    r"(?=$|[.,:;]| (?:for|to|that|of|which|covering|tracking)\b)"
    rf"|(?:an? )?{_NOUN} (?:for|to track|tracking|covering) (?!this\b|[^.]{{0,80}}(?::| is) #\d+\W*$)"
    rf"|this (?:{_NOUN}|tracker) (?:tracks|covers|collects|groups|lists)\b"
    r"|this(?: issue| ticket)? (?:tracks|collects|groups)\b[^.]{0,80}\b(?:issues|tickets|sub-?tasks)\b)",
    re.IGNORECASE,
)
_OPENING_CHARS = 2000
_OPENING_LINES = 3


def is_called_tracker(issue: Issue) -> bool:
    """Whether its title, its type, a label or its opening lines call it an epic, an umbrella or a tracking issue."""
    if any(map(_NAMED.match, (issue.title, issue.type, *issue.labels))):
        return True
    # In an issue that we filed, the text is a model's.
    return not issue.keys and any(map(_SAID.search, _opening(issue.body)))


def _opening(body: str) -> list[str]:
    """The author's own first lines, without emphasis."""
    own = re.sub(r"(?s)<!--.*?(?:-->|\Z)|```.*|~~.*?~~", "", body)[:_OPENING_CHARS]
    lines = (re.sub(r"[*_]", "", line).strip() for line in own.splitlines() if not line.lstrip().startswith(">"))
    return list(filter(None, lines))[:_OPENING_LINES]
