"""Reads who labelled issues. Gitea's API does not say when a body was edited, so a label vouches for no text."""

from collections.abc import Collection

from orchestrator.forge.backlog import is_named
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.conversation import labels
from orchestrator.forge.gitea.people import People
from orchestrator.forge.labels import Labelling

# The body of a label's event. It is empty when the label was taken off.
_PUT_ON = "1"


def labellings(client: Client, people: People, numbers: Collection[int], label: str) -> dict[int, Labelling]:
    found = {}
    for number in sorted(numbers):
        post = client.find(f"/issues/{number}")
        if not post or post["pull_request"] or not is_named(label, *labels(post)):
            continue
        is_open = post["state"] == "open"
        # Asked for no page, this list is whole. Its pages come short where it hides an event.
        timeline = client.get(f"/issues/{number}/timeline") or []
        put_on = [each for each in timeline if each["type"] == "label" and each["body"] == _PUT_ON and each["label"]]
        if ours := [each for each in put_on if is_named(label, each["label"]["name"])]:
            found[number] = Labelling(people.author(ours[-1]).login, people.trusts(ours[-1]), is_open)
        else:
            found[number] = Labelling("", False, is_open)
    if numbers and not found:
        client.repository()  # A repository that is not there must not look like labels that were taken off.
    return found
