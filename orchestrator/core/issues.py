"""Issues as every forge presents them."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Literal

Size = Literal["small", "large"]
IssueState = Literal["open", "closed", "not_planned"]

_MARK = re.compile(r"^<!-- orchestrator:([\w:./-]+) -->\r?$", re.MULTILINE)
_SEAL = re.compile(r"<!-- orchestrator-text:(\w+) -->\r?")
# As projects write it: `bug`, `type: bug`, `kind/bug`, `C-bug`, `Bug 🐛`. `not a bug` and `debug` are none.
_BUG = re.compile(
    r"(?!not?\b|non\b)\W*(\w+\W+)?(bugs?|bug-?fix|bug report|defect|regression)\W*(:\w+:)?", re.IGNORECASE
)


def mark(key: str) -> str:
    """The hidden line by which we know our own issue or comment again."""
    return f"<!-- orchestrator:{key} -->"


def marks(body: str) -> list[str]:
    """The keys of all the marks in a body."""
    return _MARK.findall(body)


def sealed(text: str, key: str) -> str:
    """A comment of ours: its text, a hidden digest of that, and its mark."""
    return f"{text}\n\n<!-- orchestrator-text:{_short_digest(text)} -->\n{mark(key)}"


def is_our_post(body: str) -> bool:
    """Whether a comment has only our words. A person may paste one of ours into theirs, or write into ours.

    Its account does not tell, since a person lends us their token. A released version's posts have no digest.
    """
    rest, _, last = body.rstrip().rpartition("\n")
    text, _, line = rest.rpartition("\n")
    seal = _SEAL.fullmatch(line)
    return bool(marks(last)) and (not seal or seal[1] == _short_digest(text))


def titled(title: str, body: str) -> str:
    """An issue's whole text. A body that opens with the title, as its heading, does not get it again."""
    if body.lstrip().partition("\n")[0].lstrip("#").strip() == title.strip():
        return body
    return f"{title}\n\n{body}"


def order_key(leaf_key: str, earlier: int) -> str:
    """The key of the mark that says: this leaf's link to `earlier` only orders the two."""
    return f"{leaf_key}:after:{earlier}"


def is_same_issue(identity: str, other: str, *, same_epic: bool) -> bool:
    """Whether two identities with one number are one issue. A person may have edited its title or its body."""
    title, _, body = identity.partition("-")
    other_title, _, other_body = other.partition("-")
    return title == other_title or (same_epic and body == other_body)


def _short_digest(text: str) -> str:
    """Ticking a box or rewrapping a line does not change it."""
    words = re.sub(r"\[[xX]\]", "[ ]", text).split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:8]


@dataclass(frozen=True)
class Comment:
    author: str
    body: str
    id: str = field(default="", compare=False)
    """It outlasts an edit. A comment without one commands nothing."""


@dataclass(frozen=True)
class Issue:
    """One issue with its native links. What its text says is read by `planning`."""

    number: int
    title: str
    body: str = ""
    state: IssueState = "open"
    parent: int | None = None
    children: tuple[int, ...] = ()
    blocked_by: tuple[int, ...] = ()
    foreign_blockers: tuple[str, ...] = ()
    """Native blockers in other repositories that are not known to be completed, as `owner/repo#N`."""
    foreign_children: tuple[str, ...] = ()
    """Open native children in other repositories, as `owner/repo#N`."""
    files: tuple[str, ...] = ()
    size: Size | None = None
    labels: tuple[str, ...] = ()
    is_pull_request: bool = False
    trusted: bool = True
    """Whether its author may instruct an agent."""
    url: str = ""
    type: str = ""
    """Such as `Bug` or `Task`, where the forge has types."""
    keys: tuple[str, ...] | None = None
    """The keys that we filed it under, or `()` for a person's issue. With None, `Forge.filed` is asked."""

    @property
    def is_bug(self) -> bool:
        return any(_BUG.fullmatch(name.strip()) for name in (self.type, *self.labels))

    @property
    def identity(self) -> str:
        """Tells it from another issue with its number: local files and forks use numbers again."""
        return f"{_short_digest(self.title)}-{_short_digest(_MARK.sub('', self.body))}"

    @property
    def only_after(self) -> frozenset[int]:
        """The blockers that an audit linked only because of a shared file."""
        found = (re.fullmatch(r"audit:leaf:\w+:after:(\d+)", key) for key in self.keys or ())
        return frozenset(int(key[1]) for key in found if key)

    @property
    def deferred(self) -> bool:
        """Whether this is a follow-up that we filed, which is no leaf and keeps nothing from closing."""
        return any(key.startswith("deferred:") for key in self.keys or ())


@dataclass(frozen=True)
class Brief:
    """An issue as it stands just before work on it starts or lands."""

    issue: Issue
    comments: tuple[Comment, ...] = ()
    """Only those of people who may instruct an agent."""
    taken: str = ""
    """Why it is someone else's work (an assignee, an open pull request), or nothing."""
    notes: tuple[str, ...] = ()
    """The text of each comment that `Forge.comment` posted, as us or as one of those people."""


@dataclass(frozen=True)
class Draft:
    """An issue to file. Filing one `key` twice gives one issue."""

    key: str
    title: str
    body: str
    parent: int | None = None
    blocked_by: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    size: Size | None = None
    also: tuple[str, ...] = ()
    """Further keys by which `Forge.filed` finds it."""
    labels: tuple[str, ...] = ()
