"""Answers a request: a reply in each thread, a new request for review, and last the comment that settles it."""

import re
from contextlib import suppress

from orchestrator.core.comments import short_digest
from orchestrator.core.issues import marks
from orchestrator.forge.failures import ForgeRefused, Unanswered, retrying
from orchestrator.forge.pulls.adapter import Adapter, ThreadAdapter
from orchestrator.forge.pulls.comments import Comments
from orchestrator.forge.pulls.requests import answer_key, name_of
from orchestrator.forge.pulls.values import Conversation, Thread
from orchestrator.forge.text import post_body


class Answering:
    def __init__(self, adapter: Adapter, comments: Comments, write_gap_s: float) -> None:
        self._adapter, self._comments, self._write_gap_s = adapter, comments, write_gap_s

    def answer(self, number: int, request: str, text: str) -> None:
        # Without these the comment still answers all.
        with suppress(ForgeRefused):
            retrying(lambda: self._reply_in_threads(number, request, text), self._write_gap_s)
        with suppress(ForgeRefused, Unanswered):
            if people := _to_ask_again(self._read(number), request):
                self._adapter.request_review(number, people)
        self._comments.put(number, answer_key(request), text)

    def _read(self, number: int) -> Conversation:
        return self._adapter.conversations([], [number]).get(number, Conversation())

    def _reply_in_threads(self, number: int, request: str, text: str) -> None:
        if not isinstance(self._adapter, ThreadAdapter):
            return
        key = f"thread:{short_digest(request)}"
        for thread in _threads_in(self._read(number), request):
            if not any(post.is_ours and key in marks(post.text) for post in thread.posts):
                self._adapter.reply_in_thread(number, thread.posts[0].id, post_body(part_for(thread, text), key))


def part_for(thread: Thread, text: str) -> str:
    """The paragraphs that start with the thread's place, else all of the text."""
    start = re.compile(rf"[\s*`-]*{re.escape(thread.place)}(?![\d-])")
    return "\n\n".join(filter(start.match, re.split(r"\n\s*\n", text))) or text


def _threads_in(conversation: Conversation, request: str) -> list[Thread]:
    names = set(request.split("/"))
    return [thread for thread in conversation.threads if names.intersection(map(name_of, thread.posts))]


def _to_ask_again(conversation: Conversation, request: str) -> list[str]:
    """Not those who approve, since asking them again may void that."""
    names = set(request.split("/"))
    reviews = sorted(conversation.reviews, key=lambda review: review.post.id)
    opinions = {review.post.author: review.opinion for review in reviews if review.takes_a_stand}
    remarks = [post for thread in conversation.threads for post in thread.posts]
    posts = [post for post in [*(review.post for review in reviews), *remarks] if name_of(post) in names]
    return sorted({post.author for post in posts if not post.is_ours and opinions.get(post.author) != "approves"})
