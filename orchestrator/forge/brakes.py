"""The ways in which people say, on any forge, that a pull request must not be merged yet. Pure."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from orchestrator.core.issues import marks
from orchestrator.forge.protocol import Standing

_DO_NOT_MERGE = r"(?:do[\W_]*not|don['\u2019]?t)[\W_]*merge"
_BRAKE = re.compile(rf"(?<![a-z0-9])(?:{_DO_NOT_MERGE}|dnm|wip|work[\W_]+in[\W_]+progress)(?![a-z0-9])", re.IGNORECASE)
# Emphasis and emoji may come first. A quotation is somebody else's word.
_OPENS_WITH_BRAKE = re.compile(rf"(?::\w+:|[^\w>]|_)*?(?:please[\s,]+)?{_DO_NOT_MERGE}(?![a-z0-9])", re.IGNORECASE)
_OPENING_CHARS = 80
_THREADS = "threads-"
_ANSWER = "answer:"


@dataclass(frozen=True)
class Remark:
    """A comment by someone who may instruct an agent."""

    id: int
    """A later one has a greater id."""
    author: str
    text: str
    request: str = ""
    """The request for changes that it came with, if any."""


@dataclass(frozen=True)
class Thread:
    """An unresolved review thread."""

    place: str
    remarks: tuple[Remark, ...]


@dataclass(frozen=True)
class Discussion:
    brake: str
    request: Standing | None
    """The first that we have not answered."""
    awaited: str
    """What a reviewer must still do, or nothing."""
    approvals: int = 0
    """Those that count for a protected branch, where the forge gives no decision of its own."""
    open_threads: int = 0
    """Whoever wrote them, where a rule may want them all resolved."""


def answer_key(request: str) -> str:
    """The key of our comment that answers a request."""
    return f"{_ANSWER}{request}"


def answered_in(our_comments: Iterable[str]) -> set[str]:
    keys = [key for text in our_comments for key in marks(text)]
    return {key.removeprefix(_ANSWER) for key in keys if key.startswith(_ANSWER)}


def change_request(review: str, author: str, text: str, remarks: Iterable[str]) -> Standing:
    return Standing("requested", "\n\n".join(filter(None, [f"{author} asks for changes.", text, *remarks])), review)


def awaited(objectors: Sequence[str], threads: Iterable[Thread], approvers: Collection[str]) -> str:
    """Once a thread is answered, its author's approval is as good as resolving it."""
    if objectors:
        return f"waits for {', '.join(objectors)} to look again"
    thread = next((thread for thread in threads if thread.remarks[0].author not in approvers), None)
    return f"waits for {thread.remarks[0].author} to resolve the thread at {thread.place}" if thread else ""


def opens_with_brake(text: str) -> bool:
    return bool(_OPENS_WITH_BRAKE.match(text.strip()[:_OPENING_CHARS]))


def brake(title: str, our_title: str, labels: Iterable[str], comments: Iterable[Remark]) -> str:
    """What holds the pull request and how it is lifted, or nothing. Words that our own title has are no brake."""
    if len(_BRAKE.findall(title)) > len(_BRAKE.findall(our_title)):
        return f'is held by "{_BRAKE.findall(title)[0]}" in its title, until that is taken out'
    if label := next(filter(_BRAKE.search, labels), None):
        return f"is held by its label `{label}`, until that is removed"
    if comment := next((comment for comment in comments if opens_with_brake(comment.text)), None):
        return f'is held by {comment.author}\'s "do not merge", until that comment is edited, hidden or deleted'
    return ""


def thread_request(threads: Sequence[Thread], answered: Collection[str]) -> Standing | None:
    """One request for all threads with a remark that is newer than our last answer."""
    marks = [request.removeprefix(_THREADS) for request in answered if request.startswith(_THREADS)]
    answered_up_to = max((int(mark) for mark in marks if mark.isdigit()), default=0)

    def is_new(remark: Remark) -> bool:
        return remark.id > answered_up_to and remark.request not in answered

    if not (fresh := [thread for thread in threads if any(map(is_new, thread.remarks))]):
        return None
    lines = [f"{thread.place}: {remark.author}: {remark.text}" for thread in fresh for remark in thread.remarks]
    newest = max(remark.id for thread in fresh for remark in thread.remarks)
    return Standing("requested", "\n\n".join(["These review threads are unresolved.", *lines]), f"{_THREADS}{newest}")
