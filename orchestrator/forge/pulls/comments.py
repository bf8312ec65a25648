"""Our comments on issues and pull requests. Each bears a mark and is looked for before every try."""

import threading

from orchestrator.core.issues import is_our_post, marks
from orchestrator.forge.failures import retrying
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.text import post_body


class Comments:
    def __init__(self, adapter: Adapter, write_gap_s: float) -> None:
        self._adapter, self._write_gap_s = adapter, write_gap_s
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
            retrying(attempt, self._write_gap_s)
