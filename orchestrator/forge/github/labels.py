"""Reads who labelled issues, a hundred in one request."""

from collections.abc import Collection

from orchestrator.forge.backlog import is_named
from orchestrator.forge.github.client import Client, Paged
from orchestrator.forge.github.people import People, author
from orchestrator.forge.labels import Labelling, is_unedited_since
from orchestrator.forge.rest import Json

_LABELS = Paged("Issue", "labels", "name")
_EVENTS = Paged(
    "Issue",
    "timelineItems",
    "__typename ... on LabeledEvent { createdAt label { name } actor { __typename login } }"
    " ... on RenamedTitleEvent { createdAt }",
    "itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]",
)
_ISSUE = f"__typename ... on Issue {{ number title body state lastEditedAt {_LABELS} {_EVENTS} }}"


def labellings(client: Client, people: People, numbers: Collection[int], label: str) -> dict[int, Labelling]:
    if not numbers:
        return {}
    fields = [f"i{number}: issueOrPullRequest(number: {number}) {{ ...Labelled }}" for number in sorted(numbers)]
    fragment = f"fragment Labelled on IssueOrPullRequest {{ {_ISSUE} }}"
    reply = client.batched(fields, "nameWithOwner", ("NOT_FOUND",), fragment)
    found = {}
    for node in filter(None, (reply[f"i{number}"] for number in numbers)):
        if node["__typename"] == "Issue" and is_named(label, *(each["name"] for each in client.whole(_LABELS, node))):
            found[node["number"]] = _labelling(people, node, client.whole(_EVENTS, node), label)
    return found


def _labelling(people: People, node: Json, events: list[Json], label: str) -> Labelling:
    is_open = node["state"] == "OPEN"
    labelled = [each for each in events if each["__typename"] == "LabeledEvent"]
    ours = [each for each in labelled if is_named(label, each["label"]["name"])]
    if not ours:
        return Labelling("", False, is_open)
    post = {"author": ours[-1]["actor"]}
    people.ask_about([post])
    edits = [each["createdAt"] for each in events if each["__typename"] == "RenamedTitleEvent"]
    is_unchanged = is_unedited_since(ours[-1]["createdAt"], filter(None, [node["lastEditedAt"], *edits]))
    text = (node["title"], node["body"]) if is_unchanged else None
    return Labelling(author(post).login, people.trusts(post), is_open, text)
