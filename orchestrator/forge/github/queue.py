"""Why GitHub's merge queue dropped a pull request, and whether it may go back in.

A drop is reported until the leaf is proposed again, by a repair or by `replay`. That answers it.
"""

from contextlib import suppress
from dataclasses import dataclass

from orchestrator.core.redaction import one_line
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, Json
from orchestrator.forge.memo import Memos

FIELDS = (
    "isInMergeQueue timelineItems(last: 2"
    " itemTypes: [PULL_REQUEST_COMMIT HEAD_REF_FORCE_PUSHED_EVENT REMOVED_FROM_MERGE_QUEUE_EVENT])"
    " { nodes { __typename ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } } }"
)


@dataclass(frozen=True)
class Drop:
    reason: str
    commit: str | None
    """What the queue had CI run on."""

    @property
    def by_person(self) -> bool:
        return self.reason.lower() == "manual"


class Queue:
    def __init__(self, client: Client, memos: Memos) -> None:
        self._client, self._memos = client, memos

    def final_drop(self, branch: str, pull: Json) -> Drop | None:
        """A person took this commit out, or it failed there twice."""
        events = [event if event and "reason" in event else None for event in pull["timelineItems"]["nodes"]]
        if not events or not (last := events[-1]):
            return None
        memo = self._memos.read(branch)
        if memo.get("taken_out"):
            self._memos.update(branch, taken_out=False, drop_answered=last["id"])
            return None
        unanswered = [event for event in events if event and event["id"] != memo.get("drop_answered")]
        drop = Drop(one_line(last["reason"] or "no reason given"), (last["beforeCommit"] or {}).get("oid"))
        if last not in unanswered or not (drop.by_person or len(unanswered) == 2):
            return None
        self._memos.update(branch, drop_reported=last["id"])
        return drop

    def answer_drop(self, branch: str) -> None:
        if reported := self._memos.read(branch).get("drop_reported"):
            self._memos.update(branch, drop_answered=reported, drop_reported=None)

    def take_out(self, branch: str, pull: Json) -> None:
        """For a brake, which the queue knows nothing of. It may have been merged meanwhile."""
        with suppress(ForgeRefused):
            self._client.mutate("dequeuePullRequest", id=pull["id"])
            self._memos.update(branch, taken_out=True)
