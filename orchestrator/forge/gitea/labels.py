"""Reads who labelled issues, and whether they were edited since.

The API does not say when a body was edited. The page of an issue's history does, but it takes no token, so a label
vouches for a text only where anyone may read the repository.
"""

import json
import re
from collections.abc import Collection

from orchestrator.forge.attachments import NotFetched
from orchestrator.forge.backlog import is_named
from orchestrator.forge.downloading import download
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.conversation import labels
from orchestrator.forge.gitea.people import People
from orchestrator.forge.labels import Labelling, is_unedited_since
from orchestrator.forge.rest import Json

# The body of a label's event. It is empty when the label was taken off.
_PUT_ON = "1"
# Gitea keeps 20 versions of a text, the newest among them.
_HISTORY_BYTES = 2**20


def labellings(client: Client, people: People, numbers: Collection[int], label: str) -> dict[int, Labelling]:
    found = {}
    for number in sorted(numbers):
        post = client.find(f"/issues/{number}")
        if post and not post["pull_request"] and is_named(label, *labels(post)):
            found[number] = _labelling(client, people, post, label)
    if numbers and not found:
        client.about()  # A repository that is not there must not look like labels that were taken off.
    return found


def _labelling(client: Client, people: People, post: Json, label: str) -> Labelling:
    is_open = post["state"] == "open"
    # Asked for no page, this list is whole. Its pages come short where it hides an event.
    timeline = client.get(f"/issues/{post['number']}/timeline") or []
    put_on = [each for each in timeline if each["type"] == "label" and each["body"] == _PUT_ON and each["label"]]
    if not (ours := [each for each in put_on if is_named(label, each["label"]["name"])]):
        return Labelling("", False, is_open)
    edits = None if people.trusts(post) else _edits(client, post["number"])
    renames = [each["created_at"] for each in timeline if each["type"] == "change_title"]
    is_unchanged = edits is not None and is_unedited_since(ours[-1]["created_at"], [*edits, *renames])
    text = (post["title"], post["body"]) if is_unchanged else None
    return Labelling(people.author(ours[-1]).login, people.trusts(ours[-1]), is_open, text)


def _edits(client: Client, number: int) -> list[str] | None:
    """When each version of an edited body was written. None unless Gitea shows that."""
    url = f"{client.site}/{client.repo}/issues/{number}/content-history/list?comment_id=0"
    try:
        versions = json.loads(download(url, _HISTORY_BYTES, client.settings.write_gap_s))["results"] or []
        return [re.findall(r' datetime="([^"]+)"', version["name"])[-1] for version in versions]
    except (NotFetched, ValueError, LookupError):
        return None
