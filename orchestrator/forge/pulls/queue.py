"""Why a forge's merge queue dropped a pull request, and whether it may go back in.

A drop is reported until the leaf is proposed again, by a repair or by `replay`. That answers it.
"""

from contextlib import suppress

from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.memo import Memos
from orchestrator.forge.pulls.adapter import Adapter, QueueAdapter
from orchestrator.forge.pulls.values import PullDetails, Removal


def final_drop(memos: Memos, branch: str, details: PullDetails) -> Removal | None:
    """A person took this commit out, or it failed there twice."""
    if details.in_queue or not details.removals:
        return None
    last, memo = details.removals[-1], memos.read(branch)
    if memo.get("taken_out"):
        memos.update(branch, taken_out=False, drop_answered=last.id)
        return None
    unanswered = [removal for removal in details.removals if removal.id != memo.get("drop_answered")]
    if last not in unanswered or not (last.by_person or len(unanswered) == 2):
        return None
    memos.update(branch, drop_reported=last.id)
    return last


def answer_drop(memos: Memos, branch: str) -> None:
    if reported := memos.read(branch).get("drop_reported"):
        memos.update(branch, drop_answered=reported, drop_reported=None)


def take_out(adapter: Adapter, memos: Memos, branch: str, details: PullDetails) -> None:
    """That is not held against it. It may have been merged meanwhile."""
    pull = details.pull
    if not details.in_queue or not isinstance(adapter, QueueAdapter):
        return

    def attempt() -> None:
        try:
            adapter.dequeue(pull)
        except Unanswered:
            # If that was stored, the forge shows it like a person's removal.
            now = adapter.look(pull.base, [pull.number], afresh=True).pulls.get(pull.number)
            if now and now.in_queue:
                raise

    with suppress(ForgeRefused):
        adapter.retrying(attempt)
        memos.update(branch, taken_out=True)
