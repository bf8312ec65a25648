"""Makes text from models and issues safe to post, or to put in a commit message."""

import re

from orchestrator.core.issues import Draft, mark, sealed
from orchestrator.core.secrets.redaction import one_line, printable, redact

# A zero-width space follows each match. Escapes would not do: they show in code and in commit messages, and we
# cannot know whether the text will end up inside a code block.
_LIVE = re.compile(
    r"""
      (?<![a-z0-9])@(?=[a-z0-9*_`\\])                          # a mention
    | &(?=\#\w+;|[a-z]+;)                                      # an entity, which could spell any of these
    | <(?=[a-z/!?])                                            # HTML, and so our marks
    | !(?=\[)                                                  # an image, which a reader's browser would fetch
    | (?m:^)[ ]{0,3}/(?=orchestrator\b)                        # a command, should a person paste our text
    | orchestrator(?=-\w+\s*:)                                 # a trailer
    | \[(?=(?:skip|no)[ -](?:ci|actions)\]|(?:ci|actions)[ -]skip\]) | skip(?=-checks\s*:)
    | (?<![a-z])(?:cl(?=ose)|f(?=ix)|re(?=solve))             # a closing keyword before a reference
      (?=[a-z]{2,6}[\W_]{0,200}?(?:\#\d|gh-\d|https?://|[\w.-]{1,100}/[\w.-]{1,100}\#\d))
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CUT = "\n\n[… cut to fit …]\n\n"
# GitHub's own limit.
_TITLE_CHARS = 256
# Half of a body.
_FOOTPRINT_CHARS = 30000


def inert(text: str) -> str:
    """The text, redacted. It cannot mention, close an issue, skip CI, open HTML, or forge a mark or trailer."""
    return _LIVE.sub("\\g<0>\u200b", printable(redact(text)))


def fit(text: str, limit: int = 60000) -> str:
    """At most `limit` characters: GitHub refuses a body over 65,536. The middle goes, so that trailers stay."""
    if len(text) <= limit:
        return text
    room = limit - len(_CUT)
    if room < 4 * len(_CUT) or "\n" not in text:
        return text[: limit - 1] + "…"
    return text[: room - room // 4] + _CUT + text[-(room // 4) :]


def safe_title(text: str, most_bytes: int | None = None) -> str:
    return fit(inert(one_line(text)), _TITLE_CHARS).encode()[:most_bytes].decode(errors="ignore").strip()


def safe_body(text: str, *ending: str) -> str:
    """Text that is harmless and fits, followed by lines of our own that must stay as they are."""
    tail = "\n".join(ending)
    return f"{fit(inert(text).strip(), 60000 - len(tail))}\n\n{tail}".strip()


def post_body(text: str, key: str) -> str:
    """Of a comment or a review. A key may list hundreds of things."""
    return sealed(fit(inert(text).strip(), 60000 - len(key)), key)


def issue_body(draft: Draft) -> str:
    """With its marks. A forge has no field for a footprint, so that goes where planning reads it."""
    files = ["## Files", "", *(f"- `{inert(one_line(path))}`" for path in draft.files), ""] if draft.files else []
    # A part of a footprint would mislead. With none, the leaf is scouted.
    files = files if len("\n".join(files)) <= _FOOTPRINT_CHARS else []
    return safe_body(draft.body, *files, *map(mark, (draft.key, *draft.also)))


def issue_labels(draft: Draft) -> list[str]:
    """A forge has no field for a size either."""
    sizes = {"small": ["size:S"], "large": ["size:L"], None: []}
    return [*draft.labels, *sizes[draft.size]]


def says_it_closes(text: str, number: int) -> bool:
    """Whether a pull request's text has a closing keyword for this issue."""
    return bool(re.search(rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#{number}\b", text, re.IGNORECASE))
