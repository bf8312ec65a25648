"""Requests to Gitea, one at a time. Nothing here sends a write twice, and the token follows no redirect."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import requests

from orchestrator.core.errors import Paused, UsageError
from orchestrator.core.secrets.redaction import learn_secret, one_line, redact
from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.address import is_private, parse_remote
from orchestrator.forge.failures import RESUME, ForgeRefused, Unanswered, retrying

T = TypeVar("T")
Json = dict[str, Any]

TOKEN = "GITEA_TOKEN"
SCOPES = "write:repository, write:issue and read:user"
_API = "/api/v1"
# A merge is answered only once it is made.
_TIMEOUT_S = 120


@dataclass(frozen=True)
class Reply:
    data: Any
    total: int
    """The length of the whole list, if it gives one."""
    at: datetime
    """By the server's clock."""


class Client:
    """A path is below the repository's own route, unless it starts with `//`: then it is below the API's root."""

    def __init__(self, settings: ForgeSettings, remote_url: str | None) -> None:
        if not (repo := settings.repo or parse_remote(remote_url).repo):
            message = f"the remote `{settings.remote}` names no Gitea repository"
            raise UsageError(message, 'Set `repo = "owner/name"` under [forge].')
        # A guess could send the token of one site to another.
        if not is_private(settings.api_url or ""):
            raise UsageError(
                "[forge] api_url must be an https:// address with no user or password in it",
                f'For Gitea it looks like "https://gitea.example.com{_API}".',
            )
        self.settings, self.repo = settings, repo
        self.site = (settings.api_url or "").rstrip("/").removesuffix(_API)
        self._session, self._lock = requests.Session(), threading.Lock()

    def token(self) -> str:
        if not (token := os.environ.get(TOKEN, "").strip()):
            hint = f"Make one at {self.site}/user/settings/applications with the scopes {SCOPES}, and set {TOKEN}."
            raise UsageError(f"there is no token for {self.site}", hint)
        # The HTTP library would quote such a value in its error.
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{TOKEN} holds characters that no token has", "Copy the token again.")
        learn_secret(token)
        return token

    @cached_property
    def login(self) -> str:
        return str(self.get("//user")["login"])

    def repository(self) -> Json:
        if not (found := self.find("")):
            message = f"{self.site} has no repository {self.repo}, or {TOKEN} cannot see it"
            raise UsageError(message, "Check [forge] repo, api_url and the token.")
        return found

    def get(self, path: str, **query: object) -> Any:
        return self.first_page(path, **query).data

    def first_page(self, path: str, **query: object) -> Reply:
        return self.retrying(lambda: self._send("GET", path, query))

    def find(self, path: str) -> Json | None:
        try:
            return dict(self.get(path))
        except ForgeRefused as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, key: str = "", **query: object) -> Iterator[Json]:
        """Every item of a list, which is the reply or its `key`.

        Some lists have no count, and others drop hidden items from a page, so both must say that it has ended.
        """
        for page in count(1):
            reply = self.first_page(path, **query, page=page, limit=self._page_size)
            items = (reply.data[key] if key else reply.data) or []
            yield from items
            if len(items) < self._page_size and page * self._page_size >= reply.total:
                return

    def write(self, verb: str, path: str, **body: object) -> Any:
        """Sent once. Call it inside `retrying`, after a look at whether it is still needed."""
        return self._send(verb, path, {}, body).data

    def retrying(self, attempt: Callable[[], T]) -> T:
        return retrying(attempt, self.settings.write_gap_s)

    @cached_property
    def _page_size(self) -> int:
        """Gitea cuts a longer page without saying so."""
        return min(50, int(self.get("//settings/api")["max_response_items"]))

    def _send(self, verb: str, path: str, query: Json, body: Json | None = None) -> Reply:
        route = path[1:] if path.startswith("//") else f"/repos/{self.repo}{path}"
        try:
            with self._lock:
                reply = self._session.request(
                    verb,
                    f"{self.site}{_API}{route}",
                    params=query,
                    json=body,
                    auth=self.sign,
                    timeout=_TIMEOUT_S,
                    allow_redirects=False,
                )
            is_json = reply.content and "json" in reply.headers.get("content-type", "")
            data = reply.json() if is_json else None
        except requests.exceptions.SSLError:
            hint = "If your own authority signed it, name that one's file in REQUESTS_CA_BUNDLE."
            raise UsageError(f"the certificate of {self.site} is not trusted", hint) from None
        except requests.RequestException as error:
            raise Unanswered(f"cannot reach {self.site}: {type(error).__name__}", RESUME) from None
        self._raise_unless_ok(f"{verb} {route}", reply, data)
        if verb == "GET" and not is_json:
            raise UsageError(f"{self.site}{_API} does not answer as Gitea's API does", "Check [forge] api_url.")
        date = reply.headers.get("date")
        at = parsedate_to_datetime(date) if date else datetime.now(UTC)
        return Reply(data, int(reply.headers.get("x-total-count", 0)), at)

    def sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """A plain header would lose to a password in `~/.netrc`."""
        request.headers["Authorization"] = f"token {self.token()}"
        return request

    def _raise_unless_ok(self, what: str, reply: requests.Response, data: Any) -> None:
        status = reply.status_code
        if status < 300:
            return
        words = data.get("message") if isinstance(data, dict) else None
        said = one_line(redact(words or f"status {status}"))[:500]
        if status >= 500:
            raise Unanswered(f"Gitea answers {what} with status {status}", RESUME)
        if status == 429:
            raise Paused(f"{self.site} limits the rate of our requests", RESUME)
        if status == 401:
            raise UsageError(f"Gitea does not accept {TOKEN}: {said}", "Renew it, then run this again.")
        if status == 403 and "scope" in said:
            raise UsageError(f"{TOKEN} may not {what}: {said}", f"Make a token with the scopes {SCOPES}.")
        if status < 400:
            message = f"Gitea redirects {what} to {reply.headers.get('location')}"
            raise UsageError(message, "Check [forge] api_url. If the repository was renamed, set [forge] repo.")
        raise ForgeRefused("Gitea", what, status, said)
