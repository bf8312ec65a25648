"""Fetches an issue's attachments. Gitea lists them with each post, and shows one that no text names below its post."""

import re
from urllib.parse import quote

from orchestrator.forge.attachments import NOT_ATTACHED, NotFetched
from orchestrator.forge.downloading import download
from orchestrator.forge.gitea.client import Client, Json

_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|webp|svg)$", re.IGNORECASE)


def attachment(client: Client, number: int, address: str, most_bytes: int) -> bytes:
    for post in _posts(client, number) if "attachments/" in address else ():
        for asset in post["assets"] or []:
            if f"attachments/{asset['uuid']}" in address:
                url = f"{client.site}/attachments/{quote(asset['uuid'], safe='')}"
                return download(url, most_bytes, client.settings.write_gap_s, client.sign)
    raise NotFetched(NOT_ATTACHED)


def unplaced(post: Json) -> list[str]:
    """The addresses of its pictures that its text does not name."""
    assets = [asset for asset in post.get("assets") or [] if asset["uuid"] not in post["body"]]
    return [f"/attachments/{asset['uuid']}" for asset in assets if _PICTURE.search(asset["name"])]


def _posts(client: Client, number: int) -> list[Json]:
    issue = client.find(f"/issues/{number}")
    return [issue, *client.get(f"/issues/{number}/comments")] if issue else []
