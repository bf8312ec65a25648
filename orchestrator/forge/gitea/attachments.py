"""Fetches an issue's attachments. Gitea lists them with each post, and shows one that no text names below its post."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from orchestrator.forge.attachments import NOT_ATTACHED, NotFetched
from orchestrator.forge.downloading import download
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.rest import Json

_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|webp|svg)$", re.IGNORECASE)


def attachment(client: Client, number: int, address: str, most_bytes: int) -> bytes:
    for asset in _assets(client, number) if "attachments/" in address else ():
        if f"attachments/{asset['uuid']}" in address:
            url = f"{client.site}/attachments/{quote(asset['uuid'], safe='')}"
            return download(url, most_bytes, client.settings.write_gap_s, client.sign)
    raise NotFetched(NOT_ATTACHED)


def unplaced(post: Json) -> list[str]:
    """The addresses of its pictures that its text does not name."""
    assets = [asset for asset in post.get("assets") or [] if asset["uuid"] not in post["body"]]
    return [f"/attachments/{asset['uuid']}" for asset in assets if _PICTURE.search(asset["name"])]


def _assets(client: Client, number: int) -> Iterator[Json]:
    if not (issue := client.find(f"/issues/{number}")):
        return
    for post in [issue, *client.get(f"/issues/{number}/comments")]:
        yield from post["assets"] or []
    for post in _review_posts(client, number) if issue["pull_request"] else ():
        if "attachments/" in post["body"]:
            with suppress(ForgeRefused):
                yield from client.get(f"/issues/comments/{post['id']}/assets") or []


def _review_posts(client: Client, number: int) -> Iterator[Json]:
    """They list no attachment themselves. Only the timeline has the comment that holds a review's text."""
    yield from (event for event in client.get(f"/issues/{number}/timeline") or [] if event["type"] == "review")
    for review in client.pages(f"/pulls/{number}/reviews"):
        if review["comments_count"]:
            yield from client.get(f"/pulls/{number}/reviews/{review['id']}/comments")
