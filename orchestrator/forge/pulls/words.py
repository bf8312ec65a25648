"""Whose posts count, and their order. Pure.

A comment that is hidden counts like any other: no forge says who hid it.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime

from orchestrator.core.issues import Comment, is_our_post
from orchestrator.forge.pulls.values import Conversation, Post
from orchestrator.forge.talk import Posted


def heard(posts: Iterable[Post]) -> tuple[Post, ...]:
    """Those of trusted people. The person whose token we use is one, so only their text tells our own posts."""
    return tuple(post for post in posts if post.trusted and not is_our_post(post.text))


def talk(conversations: Mapping[int, Conversation]) -> list[Posted]:
    """Forges keep whole seconds, and within one the ids tell the order. Each kind of post has ids of its own."""
    found: list[tuple[Post, int, str]] = []
    for number, conversation in conversations.items():
        found += [(post, number, "") for post in conversation.comments]
        found += [(review.post, number, "review-") for review in conversation.reviews]
        found += [(post, number, "remark-") for post in conversation.remarks]
    found.sort(key=lambda each: (_seconds(each[0]), each[0].id))
    return [
        Posted(number, Comment(post.author, post.text, f"{kind}{post.id}"), post.edited)
        for post, number, kind in found
        if post.trusted
    ]


def _seconds(post: Post) -> float:
    return datetime.fromisoformat(post.at).timestamp() if post.at else 0
