"""Reads the waiting pull requests within GitHub's limits, however many they are.

GitHub charges a query by the lists that it could return. A *glance* has none, so 100 of them cost one point. A pull
request is read whole when its glance has changed, and otherwise in turn: a resolved thread, say, shows in no glance.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import Literal

from orchestrator.core.secrets.redaction import one_line
from orchestrator.forge.github import conversation
from orchestrator.forge.github.ci import CiReader
from orchestrator.forge.github.client import Client, Paged, literal
from orchestrator.forge.github.people import People
from orchestrator.forge.pulls.values import Look, MergeState, Pull, PullDetails, Removal
from orchestrator.forge.remote import TokenRemote
from orchestrator.forge.rest import Json

PULL = "id number url title body state isDraft isCrossRepository baseRefName headRefName headRefOid mergeCommit { oid }"
NOT_READY = "[not ready] "
"""Starts the title where the repository's plan has no drafts."""
# One whole pull request is 0.2 points and 1,700 nodes. So many are read in each look, and still cost one point.
_IN_TURN = 5
_AT_ONCE = 25
_SIGNS = ("updatedAt", "state", "headRefOid", "baseRefName", "isInMergeQueue", "statusCheckRollup")
_GLANCE = "number updatedAt state headRefOid baseRefName isInMergeQueue mergeable mergeStateStatus reviewDecision"
_EVENTS = (
    "timelineItems(last: 2 itemTypes: [PULL_REQUEST_COMMIT HEAD_REF_FORCE_PUSHED_EVENT REMOVED_FROM_MERGE_QUEUE_EVENT])"
    " { nodes { __typename ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } } }"
    " readied: timelineItems(last: 1 itemTypes: [READY_FOR_REVIEW_EVENT])"
    " { nodes { ... on ReadyForReviewEvent { id } } }"
)
_QUEUED = Paged("MergeQueue", "entries", "pullRequest { headRefName isCrossRepository }")
_MERGE_STATES: dict[str, MergeState] = {"CLEAN": "clean", "UNSTABLE": "unstable", "BLOCKED": "blocked"}
_REVIEW_STATES: dict[str, Literal["approved", "lacking", "objected"]] = {
    "APPROVED": "approved",
    "REVIEW_REQUIRED": "lacking",
    "CHANGES_REQUESTED": "objected",
}


def pull_of(node: Json) -> Pull:
    return Pull(
        number=node["number"],
        url=node["url"],
        title=node["title"].removeprefix(NOT_READY),
        body=node["body"],
        state=node["state"].lower(),
        draft=node["isDraft"] or node["title"].startswith(NOT_READY),
        base=node["baseRefName"],
        tip=node["headRefOid"],
        merge_commit=node["mergeCommit"]["oid"] if node["state"] == "MERGED" and node["mergeCommit"] else "",
        branch="" if node["isCrossRepository"] else node["headRefName"],
        id=node["id"],
    )


class Poller:
    def __init__(self, client: Client, people: People, reader: CiReader, remote: TokenRemote) -> None:
        self._client, self._people, self._reader, self._remote = client, people, reader, remote
        self._fragment, self._glance = "", _GLANCE
        self._known: dict[int, tuple[list[object], PullDetails]] = {}
        """The signs of each when it was last read whole, and what was read. The one read longest ago is first."""

    def forget(self, number: int) -> None:
        self._known.pop(number, None)

    def look(self, target: str, numbers: Collection[int], *, afresh: bool) -> Look:
        if not self._fragment:
            self._learn_fields(self._remote.tip(target) or "HEAD")
        known = {number: each for number, each in dict(self._known).items() if number in numbers and not afresh}
        tips = {details.pull.tip: number for number, (_, details) in known.items()}
        due = self._reader.in_turn(tips)
        in_turn = [*(tips[commit] for commit in due), *(number for number in numbers if number not in known), *known]
        whole = list(dict.fromkeys(in_turn))[:_IN_TURN]
        found = self._ask(target, whole, [number for number in numbers if number not in whole], 100)
        glanced = {number: node for number in numbers if number not in whole and (node := found[f"p{number}"])}
        changed = [n for n, node in glanced.items() if n not in known or known[n][0] != _signs(node)]
        found |= self._ask(target, changed, [], _AT_ONCE)

        pulls = {n: replace(known[n][1], **_states(node)) for n, node in glanced.items() if n not in changed}
        for number in [*whole, *changed]:
            self.forget(number)
            if node := found[f"p{number}"]:
                pulls[number] = self._details(node, afresh=afresh or node["headRefOid"] in due)
                self._known[number] = _signs(node), pulls[number]
        head = self._remote.fetch(target, found["ref"]["target"]["oid"]) if found["ref"] else None
        entries = self._client.whole(_QUEUED, found["mergeQueue"]) if found["mergeQueue"] else []
        queued = [entry["pullRequest"] for entry in entries if entry["pullRequest"]]
        return Look(head, pulls, tuple(pull["headRefName"] for pull in queued if not pull["isCrossRepository"]))

    def try_query(self, target: str, head: str) -> None:
        """Ask what landing asks, of the newest pull request. Raises `UsageError` if the token may not."""
        self._learn_fields(head)
        newest = "pullRequests(last: 1) { nodes { ...Whole } }"
        self._client.repository(f"{_target_fields(target)} {newest}", fragments=self._fragment)

    def _ask(self, target: str, whole: list[int], glanced: list[int], at_once: int) -> Json:
        fields = [f"p{number}: pullRequest(number: {number}) {{ ...Whole }}" for number in whole]
        fields += [f"p{number}: pullRequest(number: {number}) {{ {self._glance} }}" for number in glanced]
        return self._client.batched(fields, _target_fields(target), ["NOT_FOUND"], self._fragment, at_once)

    def _learn_fields(self, any_commit: str) -> None:
        """They depend on what the token may see."""
        if self._reader.sees_checks(any_commit):
            self._glance = f"{_GLANCE} statusCheckRollup {{ state }}"
        commits = f"commits(last: 1) {{ nodes {{ commit {{ {self._reader.fields(any_commit)} }} }} }}"
        fields = f"{self._glance} {PULL} createdAt {conversation.FIELDS} {_EVENTS} {commits}"
        self._fragment = f"fragment Whole on PullRequest {{ {fields} }}"

    def _details(self, node: Json, *, afresh: bool) -> PullDetails:
        commit = node["commits"]["nodes"][-1]["commit"] if node["state"] == "OPEN" else {"oid": ""}
        last_first = reversed(node["timelineItems"]["nodes"])
        removals = [_removal(event) for event in takewhile(lambda event: event and "reason" in event, last_first)]
        return PullDetails(
            pull_of(node),
            conversation.read_conversation(self._client, self._people, node),
            self._reader.snapshot(commit, afresh=afresh) if commit["oid"] == node["headRefOid"] else None,
            opened_at=datetime.fromisoformat(node["createdAt"]).timestamp(),
            version=node["updatedAt"],
            readied="".join(event["id"] for event in node["readied"]["nodes"] if event),
            in_queue=node["isInMergeQueue"],
            removals=tuple(reversed(removals)),
            **_states(node),
        )


def _target_fields(name: str) -> str:
    head = f"ref(qualifiedName: {literal(f'refs/heads/{name}')}) {{ target {{ oid }} }}"
    return f"{head} mergeQueue(branch: {literal(name)}) {{ {_QUEUED} }}"


def _signs(node: Json) -> list[object]:
    return [node.get(name) for name in _SIGNS]


def _states(node: Json) -> Json:
    """They change for all pull requests whenever the target moves, so they come from the glance itself."""
    state = _MERGE_STATES.get(node["mergeStateStatus"], "clean")
    if node["mergeStateStatus"] == "BEHIND" or node["mergeable"] == "CONFLICTING":
        state = "outdated"
    elif "UNKNOWN" in (node["mergeable"], node["mergeStateStatus"]):
        state = "unknown"
    return {"merge_state": state, "review_state": _REVIEW_STATES.get(node["reviewDecision"])}


def _removal(event: Json) -> Removal:
    reason = one_line(event["reason"] or "no reason given")
    return Removal(event["id"], reason, reason.lower() == "manual", (event["beforeCommit"] or {}).get("oid", ""))
