"""Requests to Gitea, one at a time. The token follows no redirect."""

import os
import threading
from functools import cached_property
from urllib.parse import urlsplit

import requests

from orchestrator.core.errors import Paused, UsageError
from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.failures import RESUME, Unanswered
from orchestrator.forge.rest import Json, Reply, RestClient, usable_token

TOKEN = "GITEA_TOKEN"
SCOPES = "write:repository, write:issue and read:user"
_API = "/api/v1"
# A merge is answered only once it is made.
_TIMEOUT_S = 120


class Client(RestClient):
    forge = "Gitea"
    source = TOKEN
    _size_parameter = "limit"

    def __init__(self, settings: ForgeSettings, remote_url: str | None) -> None:
        # A guess at the address could send the token of one site to another.
        super().__init__(settings, remote_url, settings.api_url or "")
        self.site = self.api_url.removesuffix(_API)
        self._session, self._lock = requests.Session(), threading.Lock()

    def token(self) -> str:
        if not (token := os.environ.get(TOKEN, "").strip()):
            hint = f"Make one at {self.site}/user/settings/applications with the scopes {SCOPES}, and set {TOKEN}."
            raise UsageError(f"there is no token for {self.site}", hint)
        return usable_token(token, TOKEN)

    def may_get_token(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self.site.lower())[:2]

    def sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """A plain header would lose to a password in `~/.netrc`."""
        request.headers["Authorization"] = f"token {self.token()}"
        return request

    @cached_property
    def login(self) -> str:
        return str(self.get("//user")["login"])

    @cached_property
    def _page_size(self) -> int:
        """Gitea cuts a longer page without saying so."""
        return min(50, int(self.get("//settings/api")["max_response_items"]))

    def _exchange(self, verb: str, route: str, body: Json | None, headers: Json | None) -> Reply:
        url = f"{self.site}{_API}{route}"
        try:
            with self._lock:
                raw = self._session.request(
                    verb, url, json=body, headers=headers, auth=self.sign, timeout=_TIMEOUT_S, allow_redirects=False
                )
            is_json = raw.content and "json" in raw.headers.get("content-type", "")
            reply = Reply(raw.status_code, raw.headers, raw.json() if is_json else None)
        except requests.exceptions.SSLError:
            hint = "If your own authority signed it, name that one's file in REQUESTS_CA_BUNDLE."
            raise UsageError(f"the certificate of {self.site} is not trusted", hint) from None
        except requests.RequestException as error:
            raise Unanswered(f"cannot reach {self.site}: {type(error).__name__}", RESUME) from None
        if reply.status == 429:
            raise Paused(f"{self.site} limits the rate of our requests", RESUME)
        if reply.status == 403 and "scope" in reply.said:
            raise UsageError(f"{TOKEN} may not {verb} {route}: {reply.said}", f"Make a token with the scopes {SCOPES}.")
        if 300 <= reply.status < 400:
            message = f"Gitea redirects {verb} {route} to {reply.headers.get('location')}"
            raise UsageError(message, "Check [forge] api_url. If the repository was renamed, set [forge] repo.")
        if reply.status < 300 and verb == "GET" and not is_json:
            raise UsageError(f"{self.site}{_API} does not answer as Gitea's API does", "Check [forge] api_url.")
        return reply
