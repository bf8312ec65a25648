"""Our comments on issues and pull requests. Each bears a mark and is looked for before every try."""

import re
import threading
from contextlib import suppress

from orchestrator.core.comments import short_digest
from orchestrator.core.issues import is_our_post, marks
from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.pulls.adapter import Adapter, ThreadAdapter
from orchestrator.forge.pulls.requests import answer_key, name_of
from orchestrator.forge.pulls.values import Conversation, Thread
from orchestrator.forge.text import post_body


class Comments:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._lock = threading.Lock()

    def put(self, number: int, key: str, text: str) -> None:
        """Post a comment, or edit in place the one that has this key. One with a person's words is left as it is."""
        body = post_body(text, key)

        def attempt() -> None:
            ours = self._adapter.own_comments(number)
            comment = next((id_ for id_, shown in ours.items() if key in marks(shown) and is_our_post(shown)), None)
            if comment is None:
                self._adapter.add_comment(number, body)
            elif ours[comment] != body:
                self._adapter.edit_comment(number, comment, body)

        with self._lock:
            self._adapter.retrying(attempt)

    def answer(self, number: int, request: str, text: str) -> None:
        """A reply in each thread, a new request for review, and last the comment, which alone answers all."""
        with suppress(ForgeRefused):
            self._adapter.retrying(lambda: self._reply_in_threads(number, request, text))
        with suppress(ForgeRefused, Unanswered):
            self._ask_again(number, request)
        self.put(number, answer_key(request), text)

    def _reply_in_threads(self, number: int, request: str, text: str) -> None:
        if not isinstance(self._adapter, ThreadAdapter):
            return
        key, names = f"thread:{short_digest(request)}", set(request.split("/"))
        for thread in self._read(number).threads:
            is_answered = any(post.is_ours and key in marks(post.text) for post in thread.posts)
            if not is_answered and names.intersection(map(name_of, thread.posts)):
                self._adapter.reply_in_thread(number, thread.posts[0].id, post_body(part_for(thread, text), key))

    def _ask_again(self, number: int, request: str) -> None:
        """Not those who approve, since asking them again may void that."""
        said, names = self._read(number), set(request.split("/"))
        posts = [*(review.post for review in said.reviews), *said.remarks]
        askers = {post.author for post in posts if name_of(post) in names and not post.is_ours}
        approvers = {author for author, review in said.stands.items() if review.opinion == "approves"}
        if people := sorted(askers - approvers):
            self._adapter.request_review(number, people)

    def _read(self, number: int) -> Conversation:
        return self._adapter.conversations([], [number]).get(number, Conversation())


def part_for(thread: Thread, text: str) -> str:
    """The paragraphs that start with the thread's place, else all of the text."""
    start = re.compile(rf"[\s*`-]*{re.escape(thread.place)}(?![\d-])")
    return "\n\n".join(filter(start.match, re.split(r"\n\s*\n", text))) or text
