"""The ways in which people say, on any forge, that a pull request must not be merged yet. Pure."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from orchestrator.forge.protocol import Standing

_DO_NOT_MERGE = r"(?:do[\W_]*not|don['\u2019]?t)[\W_]*merge"
_BRAKE = re.compile(rf"(?<![a-z0-9])(?:{_DO_NOT_MERGE}|dnm|wip|work[\W_]+in[\W_]+progress)(?![a-z0-9])", re.IGNORECASE)
# Emphasis and emoji may come first. A quotation is somebody else's word.
_OPENS_WITH_BRAKE = re.compile(rf"(?::\w+:|[^\w>]|_)*?(?:please[\s,]+)?{_DO_NOT_MERGE}(?![a-z0-9])", re.IGNORECASE)
_OPENING_CHARS = 80
_THREADS = "threads-"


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
