"""People's pull requests, for `review`: reading one, and leaving a review on it that only comments."""

from collections.abc import Callable, Collection
from dataclasses import replace

from orchestrator.core.issues import marks
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.values import Conversation, PersonsPull, Remark
from orchestrator.forge.pulls.words import talk
from orchestrator.forge.talk import Posted
from orchestrator.forge.text import post_body


class Reviews:
    """Blocking."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.read, self.open_pulls = adapter.persons_pull, adapter.open_pulls

    def fetch(self, pull: PersonsPull) -> str:
        """Have its commits. Returns the head of its base."""
        remote = self._adapter.remote
        remote.fetch(f"refs/pull/{pull.number}/head", pull.tip)
        return remote.base_commit(pull.base)

    def talks(self, numbers: Collection[int]) -> dict[int, list[Posted]]:
        found = self._adapter.conversations([], sorted(numbers)) if numbers else {}
        return {number: talk({number: conversation}) for number, conversation in found.items()}

    def post(self, pull: PersonsPull, key: str, body: Callable[[Collection[str]], str], remarks: list[Remark]) -> bool:
        """Whether it was new. `body` gets the keys of the remarks that have a line, now or in an earlier review."""

        def attempt() -> bool:
            posted = self._our_keys(pull.number)
            if key in posted:
                return False
            new = [remark for remark in remarks if remark.key not in posted]
            marked = [replace(remark, text=post_body(remark.text, remark.key)) for remark in new]
            try:
                self._adapter.submit_review(pull, post_body(body(posted | {each.key for each in new}), key), marked)
            except ForgeRefused as error:
                # The forge's own diff may lack a line of ours, as in a file that it takes for renamed.
                if error.status != 422 or not marked:
                    raise
                self._adapter.submit_review(pull, post_body(body(posted), key), [])
            return True

        return self._adapter.retrying(attempt)

    def _our_keys(self, number: int) -> set[str]:
        said = self._adapter.conversations([], [number]).get(number, Conversation())
        posts = [*(review.post for review in said.reviews), *said.remarks]
        return {key for post in posts if post.is_ours for key in marks(post.text)}
