"""Fetches an issue's attachments. A token cannot read a private one, but the rendered issue has a signed link to it."""

import html
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from orchestrator.forge.address import is_private
from orchestrator.forge.attachments import NOT_ATTACHED, NotFetched
from orchestrator.forge.downloading import download
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client

_RENDERED = {"Accept": "application/vnd.github.full+json"}
_UPLOAD_HOSTS = ("private-user-images.githubusercontent.com", "user-images.githubusercontent.com")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SOURCE = re.compile(r'<img\b[^<>]*? src="([^"]+)"')


def attachment(client: Client, number: int, address: str, most_bytes: int) -> bytes:
    names = _UUID.findall(address) if _is_on_site(client, address) else []
    try:
        for link in _shown_pictures(client, number) if names else ():
            if _is_on_site(client, link) and names[-1] in urlsplit(link).path:
                return download(link, most_bytes, client.settings.write_gap_s)
    except ForgeRefused as error:
        raise NotFetched(error.message) from None
    raise NotFetched(NOT_ATTACHED)


def _shown_pictures(client: Client, number: int) -> Iterator[str]:
    issue = client.read(f"/issues/{number}", _RENDERED).data
    yield from _sources(issue)
    of_a_pull = [f"/pulls/{number}/comments", f"/pulls/{number}/reviews"] if "pull_request" in issue else []
    for route in (f"/issues/{number}/comments", *of_a_pull):
        for post in client.pages(route, headers=_RENDERED):
            yield from _sources(post)


def _sources(post: dict[str, str]) -> list[str]:
    return [html.unescape(source) for source in _SOURCE.findall(post.get("body_html") or "")]


def _is_on_site(client: Client, url: str) -> bool:
    """GitHub Enterprise Server may keep uploads on a subdomain."""
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return False
    return is_private(url) and host in (client.host, f"media.{client.host}", *_UPLOAD_HOSTS)
