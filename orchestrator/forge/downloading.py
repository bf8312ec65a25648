"""Fetches an attachment from a hosted forge."""

from collections.abc import Callable

import requests

from orchestrator.forge.attachments import NotFetched
from orchestrator.forge.failures import Unanswered, retrying

_TIMEOUT_S = 30

Signer = Callable[[requests.PreparedRequest], requests.PreparedRequest]


def download(url: str, most_bytes: int, first_pause_s: float, sign: Signer = lambda request: request) -> bytes:
    """With no credential but what `sign` adds, not even one from `~/.netrc`. It follows no redirect."""

    def attempt() -> bytes:
        try:
            with requests.get(url, auth=sign, stream=True, timeout=_TIMEOUT_S, allow_redirects=False) as reply:
                if reply.status_code >= 500:
                    raise Unanswered(f"its server answers with status {reply.status_code}")
                if reply.status_code != 200:
                    raise NotFetched(f"its server answers with status {reply.status_code}")
                content = bytearray()
                for part in reply.iter_content(65536):
                    content += part
                    if len(content) >= most_bytes:
                        break
                return bytes(content[:most_bytes])
        except requests.RequestException as error:
            raise Unanswered(f"its server cannot be reached: {type(error).__name__}") from None

    try:
        return retrying(attempt, first_pause_s)
    except Unanswered as error:
        raise NotFetched(error.message) from None
