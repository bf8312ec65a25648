"""What people's words on a pull request come to: a brake, a request for changes, or a wait for them. Pure."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from orchestrator.core.comments import without_reply
from orchestrator.forge.protocol import Standing
from orchestrator.forge.pulls.requests import request
from orchestrator.forge.pulls.values import Conversation, Post, Review, Thread
from orchestrator.forge.pulls.words import heard, talk

_DO_NOT_MERGE = r"(?:do[\W_]*not|don['\u2019]?t)[\W_]*merge"
_BRAKE = re.compile(rf"(?<![a-z0-9])(?:{_DO_NOT_MERGE}|dnm|wip|work[\W_]+in[\W_]+progress)(?![a-z0-9])", re.IGNORECASE)
# Emphasis and emoji may come first. A quotation is somebody else's word.
_OPENS_WITH_BRAKE = re.compile(rf"(?::\w+:|[^\w>]|_)*?(?:please[\s,]+)?{_DO_NOT_MERGE}(?![a-z0-9])", re.IGNORECASE)
_OPENING_CHARS = 80


@dataclass(frozen=True)
class Discussion:
    brake: str
    """What holds the pull request and how it is lifted, or nothing."""
    request: Standing | None
    """All that trusted people have written, and we have not answered."""
    awaited: str
    """What a reviewer must still do, or nothing."""
    approvals: int
    """Those that count for the branch's rules."""
    open_threads: int
    """Whoever wrote them, since a rule may want them all resolved."""
    commanded: bool
    """Whether a command has no reply yet."""
    others_threads: tuple[str, ...]
    """The unresolved ones in which no trusted person has written."""


def discuss(conversation: Conversation, title: str, our_title: str) -> Discussion:
    latest = conversation.stands.values()
    approving = [review for review in latest if review.opinion == "approves"]
    objections = [review for review in latest if review.opinion == "objects" and (review.counts or review.post.trusted)]
    unresolved = [thread for thread in conversation.threads if not thread.resolved]
    threads = [replace(thread, posts=posts) for thread in unresolved if (posts := heard(thread.posts))]

    # A request for changes holds the pull request anyway, and is to be worked on.
    remarking = [each.post for each in conversation.reviews if each.opinion == "comments" or each in approving]
    posts = heard([*conversation.comments, *remarking])
    said = [each.comment for each in talk({0: conversation})]
    others = [thread for thread in unresolved if thread.posts and not any(post.trusted for post in thread.posts)]
    return Discussion(
        brake=brake(title, our_title, conversation.labels, posts),
        request=request(conversation, [review.post for review in objections]),
        awaited=_awaited(objections, threads, {review.post.author for review in approving}),
        approvals=sum(review.counts for review in approving),
        open_threads=len(unresolved),
        commanded=bool(without_reply(said, (comment.body for comment in said))),
        others_threads=tuple(f"{thread.posts[0].author} at {thread.place}" for thread in others),
    )


def brake(title: str, our_title: str, labels: Iterable[str], comments: Iterable[Post]) -> str:
    """Words that our own title has are no brake."""
    if len(_BRAKE.findall(title)) > len(_BRAKE.findall(our_title)):
        return f'is held by "{_BRAKE.findall(title)[0]}" in its title, until that is taken out'
    if label := next(filter(_BRAKE.search, labels), None):
        return f"is held by its label `{label}`, until that is removed"
    for comment in comments:
        if _OPENS_WITH_BRAKE.match(comment.text.strip()[:_OPENING_CHARS]):
            return f'is held by {comment.author}\'s "do not merge", until that comment is edited or deleted'
    return ""


def _awaited(objections: Sequence[Review], threads: Iterable[Thread], approvers: Collection[str]) -> str:
    """Once a thread is answered, its author's approval is as good as resolving it."""
    if objections:
        return f"waits for {', '.join(review.post.author for review in objections)} to look again"
    for thread in threads:
        if thread.posts[0].author not in approvers:
            return f"waits for {thread.posts[0].author} to resolve the thread at {thread.place}"
    return ""
