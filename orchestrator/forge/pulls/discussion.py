"""What people's words on a pull request come to: a brake, a request for changes, or a wait for them. Pure."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from orchestrator.core.issues import marks
from orchestrator.forge.protocol import Standing
from orchestrator.forge.pulls.values import Conversation, Post, Review, Thread

_DO_NOT_MERGE = r"(?:do[\W_]*not|don['\u2019]?t)[\W_]*merge"
_BRAKE = re.compile(rf"(?<![a-z0-9])(?:{_DO_NOT_MERGE}|dnm|wip|work[\W_]+in[\W_]+progress)(?![a-z0-9])", re.IGNORECASE)
# Emphasis and emoji may come first. A quotation is somebody else's word.
_OPENS_WITH_BRAKE = re.compile(rf"(?::\w+:|[^\w>]|_)*?(?:please[\s,]+)?{_DO_NOT_MERGE}(?![a-z0-9])", re.IGNORECASE)
_OPENING_CHARS = 80
_THREADS = "threads-"
_ANSWER = "answer:"


@dataclass(frozen=True)
class Discussion:
    brake: str
    """What holds the pull request and how it is lifted, or nothing."""
    request: Standing | None
    """The first that we have not answered."""
    awaited: str
    """What a reviewer must still do, or nothing."""
    approvals: int
    """Those that count for the branch's rules."""
    open_threads: int
    """Whoever wrote them, since a rule may want them all resolved."""


def answer_key(request: str) -> str:
    """The key of our comment that answers a request."""
    return f"{_ANSWER}{request}"


def discuss(conversation: Conversation, title: str, our_title: str) -> Discussion:
    keys = [key for post in conversation.comments if post.is_ours for key in marks(post.text)]
    answered = {key.removeprefix(_ANSWER) for key in keys if key.startswith(_ANSWER)}
    reviews = sorted(conversation.reviews, key=lambda review: review.post.id)
    latest = {review.post.author: review for review in reviews if review.opinion != "comments"}.values()
    approving = [review for review in latest if review.opinion == "approves"]
    objections = [review for review in latest if review.opinion == "objects" and (review.counts or review.post.trusted)]
    unresolved = [thread for thread in conversation.threads if not thread.resolved]
    threads = [replace(thread, posts=heard) for thread in unresolved if (heard := _heard(thread.posts))]

    # A request for changes holds the pull request anyway, and is to be worked on.
    remarking = [review.post for review in reviews if review.opinion == "comments" or review in approving]
    posts = [post for post in _heard([*conversation.comments, *remarking]) if not marks(post.text)]
    unanswered = [review for review in objections if str(review.post.id) not in answered]
    return Discussion(
        brake=brake(title, our_title, conversation.labels, posts),
        request=_change_request(unanswered, conversation.threads) or thread_request(threads, answered),
        awaited=_awaited(objections, threads, {review.post.author for review in approving}),
        approvals=sum(review.counts for review in approving),
        open_threads=len(unresolved),
    )


def brake(title: str, our_title: str, labels: Iterable[str], comments: Iterable[Post]) -> str:
    """Words that our own title has are no brake."""
    if len(_BRAKE.findall(title)) > len(_BRAKE.findall(our_title)):
        return f'is held by "{_BRAKE.findall(title)[0]}" in its title, until that is taken out'
    if label := next(filter(_BRAKE.search, labels), None):
        return f"is held by its label `{label}`, until that is removed"
    for comment in comments:
        if _OPENS_WITH_BRAKE.match(comment.text.strip()[:_OPENING_CHARS]):
            return f'is held by {comment.author}\'s "do not merge", until that comment is edited, hidden or deleted'
    return ""


def thread_request(threads: Sequence[Thread], answered: Collection[str]) -> Standing | None:
    """One request for all threads with a remark that is newer than our last answer."""
    ends = [request.removeprefix(_THREADS) for request in answered if request.startswith(_THREADS)]
    answered_up_to = max((int(end) for end in ends if end.isdigit()), default=0)

    def is_new(post: Post) -> bool:
        return post.id > answered_up_to and str(post.review) not in answered

    if not (fresh := [thread for thread in threads if any(map(is_new, thread.posts))]):
        return None
    lines = [f"{thread.place}: {post.author}: {post.text}" for thread in fresh for post in thread.posts]
    newest = max(post.id for thread in fresh for post in thread.posts)
    return Standing("requested", "\n\n".join(["These review threads are unresolved.", *lines]), f"{_THREADS}{newest}")


def _heard(posts: Iterable[Post]) -> tuple[Post, ...]:
    return tuple(post for post in posts if post.trusted and not post.hidden)


def _change_request(unanswered: Sequence[Review], threads: Sequence[Thread]) -> Standing | None:
    if not unanswered:
        return None
    review = unanswered[0].post
    parts = [f"{review.author} asks for changes.", review.text]
    parts += [f"{thread.place}: {post.text}" for thread in threads for post in thread.posts if post.review == review.id]
    return Standing("requested", "\n\n".join(filter(None, parts)), str(review.id))


def _awaited(objections: Sequence[Review], threads: Iterable[Thread], approvers: Collection[str]) -> str:
    """Once a thread is answered, its author's approval is as good as resolving it."""
    if objections:
        return f"waits for {', '.join(review.post.author for review in objections)} to look again"
    for thread in threads:
        if thread.posts[0].author not in approvers:
            return f"waits for {thread.posts[0].author} to resolve the thread at {thread.place}"
    return ""
