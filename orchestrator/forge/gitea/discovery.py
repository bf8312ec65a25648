"""Whether a git remote is on a Gitea server, for `init`."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

import requests

from orchestrator.forge.address import parse_remote
from orchestrator.forge.gitea.client import TOKEN

_HOSTS = re.compile(r"gitea|forgejo|^codeberg\.org$")


def gitea_api(remote_url: str | None, *, has_its_folder: bool) -> str | None:
    """The API's address, if the host's name or the repository's files say so, or else the server itself.

    The server is asked only if the user has a Gitea token, and is not sent that token.
    """
    address = parse_remote(remote_url)
    if not (remote_url and address.repo):
        return None
    site = f"https://{address.host}"
    if not address.by_ssh:
        parts = urlsplit(remote_url)
        folder = parts.path.rstrip("/").rsplit("/", 2)[0]
        site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{folder}"
    api_url = f"{site}/api/v1"
    is_evident = has_its_folder or _HOSTS.search(address.host)
    return api_url if is_evident or (os.environ.get(TOKEN) and _answers_as_gitea(api_url)) else None


def _answers_as_gitea(api_url: str) -> bool:
    with suppress(requests.RequestException):
        reply = requests.get(f"{api_url}/settings/api", timeout=10, allow_redirects=False)
        return "max_response_items" in reply.text or "Only signed in user is allowed to call APIs" in reply.text
    return False
