"""Whose posts count, and their order. Pure."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from orchestrator.core.issues import Comment, marks
from orchestrator.forge.pulls.values import Conversation, Post
from orchestrator.forge.talk import Posted


def heard(posts: Iterable[Post]) -> tuple[Post, ...]:
    """Those of trusted people. The person whose token we use is one, so only a mark tells our own posts."""
    return tuple(post for post in posts if post.trusted and not post.hidden and not marks(post.text))


def talk(conversations: Mapping[int, Conversation]) -> list[Posted]:
    """Forges keep whole seconds, and within one the ids tell the order. Each kind of post has ids of its own."""
    found: list[tuple[Post, int, str]] = []
    for number, conversation in conversations.items():
        found += [(post, number, "") for post in conversation.comments]
        found += [(review.post, number, "review-") for review in conversation.reviews]
        found += [(post, number, "remark-") for thread in conversation.threads for post in thread.posts]
    found.sort(key=lambda each: (_seconds(each[0]), each[0].id))
    return [
        Posted(number, Comment(post.author, post.text, f"{kind}{post.id}"), post.edited)
        for post, number, kind in found
        if post.trusted and (marks(post.text) or not post.hidden)
    ]


def _seconds(post: Post) -> float:
    return datetime.fromisoformat(post.at).timestamp() if post.at else 0
