"""What trusted people have written on a pull request, and we have not answered, as one request for an agent. Pure.

The mark of our answer says what it answers. It is a stored format: `answer:` and then, with `/` between them,

    12           the review with this id, which asked for changes
    threads-34   every remark in a thread, up to this id
    56-9f3a…     the post with this id, as long as its text has this digest
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.core.comments import needs_reading, prose, short_digest
from orchestrator.core.issues import is_our_post, marks
from orchestrator.forge.protocol import Standing
from orchestrator.forge.pulls.values import Conversation, Post, Thread
from orchestrator.forge.pulls.words import heard

_ANSWER = "answer:"
_THREADS = "threads-"


@dataclass(frozen=True)
class _Answered:
    parts: Collection[str]
    remarks_up_to: int
    posts: Collection[str]
    """The ids of those whose text is known."""

    def is_edited(self, post: Post) -> bool:
        return str(post.id) in self.posts and name_of(post) not in self.parts

    def has_objection(self, post: Post) -> bool:
        return str(post.id) in self.parts and not self.is_edited(post)

    def has_review(self, post: Post) -> bool:
        """It may have been an objection or an approval when we answered it."""
        return self.has_objection(post) or name_of(post) in self.parts

    def has_remark(self, post: Post) -> bool:
        if str(post.id) in self.posts:
            return not self.is_edited(post)
        # A released version did not name each remark. Gitea files a later reply under the thread's first review.
        is_of_released_answer = str(post.review) in self.parts and str(post.review) not in self.posts
        return post.id <= self.remarks_up_to or is_of_released_answer


def answer_key(request: str) -> str:
    """The key of our comment that answers a request."""
    return f"{_ANSWER}{request}"


def name_of(post: Post) -> str:
    return f"{post.id}-{short_digest(prose(post.text).split())}"


def request(conversation: Conversation, objections: Sequence[Post]) -> Standing | None:
    """`objections` are the reviews that ask for changes, and still stand."""
    answered = _answered(conversation)
    objecting = [post for post in objections if not answered.has_objection(post)]
    reviews = {post.id for post in objecting}
    texts, parts = [], []
    for post in objecting:
        texts += [f"{post.author} asks for changes.", prose(post.text)]
        parts += [str(post.id), name_of(post)]
    for thread in conversation.threads:
        # A review that the forge counts is a writer's, whatever this token may know of them.
        known = heard(thread.posts)
        posts = [post for post in thread.posts if post in known or post.review in reviews]
        new = [post for post in posts if not answered.has_remark(post) and needs_reading(post.text)]
        if new and not thread.is_withdrawn:
            texts += [_remark(thread, post, posts, reviews) for post in thread.posts]
            if thread.resolved:
                texts.append(f"{thread.place}: (this thread is marked as resolved, so it may need no change)")
            parts += map(name_of, new)
    remarking = [review.post for review in conversation.reviews if review.opinion in ("comments", "approves")]
    for post in heard([*conversation.comments, *remarking]):
        if name_of(post) not in answered.parts and needs_reading(post.text):
            texts.append(f"{post.author} comments on the pull request:\n{prose(post.text)}")
            parts.append(name_of(post))
    former = [review.post for review in conversation.reviews if review.opinion not in ("comments", "approves")]
    for post in heard(former):
        if post not in objections and not answered.has_review(post) and needs_reading(post.text):
            texts.append(f"{post.author} wrote, in a review that was since dismissed or replaced:\n{prose(post.text)}")
            parts.append(name_of(post))
    return Standing("requested", "\n\n".join(filter(None, texts)), "/".join(parts)) if parts else None


def _remark(thread: Thread, post: Post, readable: Collection[Post], reviews: Collection[int]) -> str:
    if post.trusted and is_our_post(post.text):
        return f"{thread.place}: our earlier reply: {post.text.partition('<!-- orchestrator')[0].strip()}"
    if post not in readable:
        return f"{thread.place}: (a remark by {post.author} is left out)"
    if post.review in reviews and len(thread.posts) == 1:
        return f"{thread.place}: {prose(post.text)}"
    return f"{thread.place}: {post.author}: {prose(post.text)}"


def _answered(conversation: Conversation) -> _Answered:
    keys = [key for post in conversation.comments if post.trusted for key in marks(post.text)]
    parts = {part for key in keys if key.startswith(_ANSWER) for part in key.removeprefix(_ANSWER).split("/")}
    ends = [part.removeprefix(_THREADS) for part in parts if part.startswith(_THREADS)]
    posts = {part.partition("-")[0] for part in parts if "-" in part}
    return _Answered(parts, max((int(end) for end in ends if end.isdigit()), default=0), posts)
