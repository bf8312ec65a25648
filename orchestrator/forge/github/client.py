"""Requests to GitHub: one at a time, inside its rate limits, and never a write sent twice unseen.

PyGithub carries them. Its own retries are off, since they repeat a POST that may have been stored, and its lazy
objects are not used, since they make requests that nobody asked for.
"""

import json
import re
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import requests
from github import Auth, Github, GithubException
from github.Requester import Requester

from orchestrator.core.errors import Paused, UsageError
from orchestrator.core.secrets.redaction import learn_secret
from orchestrator.core.settings import Project
from orchestrator.forge.address import is_private
from orchestrator.forge.failures import RESUME, TRIES, ForgeRefused, Unanswered
from orchestrator.forge.github.access import find_api, find_auth, site_of
from orchestrator.forge.rest import Json, Reply, RestClient

# The version after this one drops fields of a pull request.
_API_VERSION = "2022-11-28"
# GitHub gives a query 10 s. One that gets no answer is sent again with smaller pages: these, try by try.
_PAGE_SIZES = (100, 50, 20, 10, 5)
_UNFINISHED = ("INTERNAL", "SERVICE_UNAVAILABLE", "RESOURCE_LIMITS_EXCEEDED", "TIMEOUT", "MAX_NODE_LIMIT_EXCEEDED")
# An App's new token can get 401 until it has spread through GitHub.
_TOKEN_SPREADS_S = 10
# GitHub asks for a minute after a secondary limit. A longer wait is better spent with the run paused.
_LONGEST_WAIT_S = 90
_LIMITED = re.compile("rate limit|submitted too quickly|abuse detection", re.IGNORECASE)


@dataclass(frozen=True)
class Paged:
    """A GraphQL list on a node. In a query it stands for its first page, and `Client.whole` reads the rest.

    Only these lists are written `first: 100` with a space after it, by which the client knows that it may shrink them.
    """

    on: str
    name: str
    fields: str
    arguments: str = ""
    first: int = 100
    """The size of its first page."""

    def __str__(self) -> str:
        return f"id {self.page('')}"

    def page(self, after: str) -> str:
        arguments = f"first: {100 if after else self.first} {self.arguments} {after}"
        return f"{self.name}({arguments}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {self.fields} }} }}"


class Client(RestClient):
    forge = "GitHub"
    _size_parameter = "per_page"
    _page_size = 100

    def __init__(self, project: Project, remote_url: str | None) -> None:
        super().__init__(project.settings.forge, remote_url, find_api(project.settings.forge, remote_url))
        self.site = site_of(self.api_url)
        self.host = urlsplit(self.site).hostname or ""
        self.app_rights: Json | None = None
        """What an App's installation may do, once it is in use."""
        self._project = project
        self._requester: Requester | None = None
        # PyGithub keeps the pending request on a shared connection, and GitHub asks for serial requests anyway.
        self._lock = threading.RLock()
        self._next_write = 0.0
        self._token, self._token_made = "", 0.0
        self._cached: dict[str, Reply] = {}

    def token(self) -> str:
        """For git. An App's token is renewed when it is about to expire."""
        with self._lock:
            auth = self._connect().auth
            assert auth
            try:
                token = auth.token
            except (requests.RequestException, GithubException) as error:
                if isinstance(error, GithubException) and error.status in (401, 404, 422):
                    raise UsageError(
                        f"GitHub gives {self.source} no token", "Check its key and installation."
                    ) from None
                raise Unanswered(f"GitHub did not renew the token of {self.source}", RESUME) from None
            if token != self._token:
                self._token, self._token_made = token, time.monotonic()
        learn_secret(token)
        return token

    def may_get_token(self, url: str) -> bool:
        return is_private(url) and urlsplit(url).hostname == self.host

    def waited_for_new_token(self, earlier_tries: int) -> bool:
        is_new = self.app_rights is not None and time.monotonic() < self._token_made + _TOKEN_SPREADS_S
        if not is_new or earlier_tries >= TRIES - 1:
            return False
        time.sleep(1 + earlier_tries)
        return True

    def get_cached(self, path: str) -> Reply:
        """As `read`, but while the reply stays the same it uses none of the rate limit."""
        last = self._cached.get(path)
        reply = self.read(path, {"If-None-Match": last.headers["etag"]} if last else None)
        if last and reply.status == 304:
            return last
        if reply.headers.get("etag"):
            self._cached[path] = reply
        return reply

    def write(self, verb: str, path: str, /, **body: object) -> Any:
        try:
            with self._paced():
                return super().write(verb, path, **body)
        except ForgeRefused as error:
            if error.status != 307:
                raise
        # A renamed repository stores no write under its old name.
        self.about()
        with self._paced():
            return super().write(verb, path, **body)

    def mutate(self, name: str, **fields: str) -> None:
        """Sent once, like `write`."""
        kind = f"{name[0].upper()}{name[1:]}Input"
        mutation = f"mutation($input: {kind}!) {{ {name}(input: $input) {{ clientMutationId }} }}"
        with self._paced():
            self._graphql(mutation, {"input": fields})

    def query(self, fields: str, lacking: Collection[str] = (), fragments: str = "") -> Json:
        """Top-level fields. An error is raised unless `lacking` has its type, or the name of a field on its path."""
        sizes = iter(_PAGE_SIZES)
        return self.retrying(lambda: self._read(fields, lacking, fragments, next(sizes)))

    def repository(self, fields: str, lacking: Collection[str] = (), fragments: str = "") -> Json:
        return self._existing(self.query(self.in_repository(fields), lacking, fragments))

    def batched(
        self,
        fields: Sequence[str],
        beside: str = "",
        lacking: Collection[str] = (),
        fragments: str = "",
        at_once: int = 100,
    ) -> Json:
        """Many aliased fields of the repository, so many in one request, or fewer once such a request got no answer."""
        found: Json = {}
        left, tries = list(fields), 0

        def attempt() -> Json:
            nonlocal at_once, tries
            at_once = max(1, min(at_once, len(left)) // 3) if tries else at_once
            page_size, tries = _PAGE_SIZES[tries], tries + 1
            asked = self.in_repository(" ".join([beside, *left[:at_once]]))
            return self._existing(self._read(asked, lacking, fragments, page_size))

        while left:
            found |= self.retrying(attempt)
            left, tries = left[at_once:], 0
        return found

    def numbered(self, number: int, fields: str) -> Json:
        """An issue or a pull request that must exist."""
        asked = f"it: issueOrPullRequest(number: {number}) {{ __typename {fields} }}"
        node: Json | None = self.repository(asked, ["NOT_FOUND"])["it"]
        if not node:
            raise self.gone(number)
        return node

    def in_repository(self, fields: str) -> str:
        owner, name = map(literal, self.repo.split("/"))
        return f"repository(owner: {owner}, name: {name}) {{ {fields} }}"

    def _existing(self, reply: Json) -> Json:
        found: Json | None = reply["repository"]
        if found is None:
            raise UsageError(
                f"{self.repo} does not exist, or {self.source} cannot see it", "Check [forge] repo and the token."
            )
        return found

    def _read(self, fields: str, lacking: Collection[str], fragments: str, page_size: int) -> Json:
        # GitHub refuses a fragment that is not used, as in a batch's later part.
        if fragments and f"...{fragments.split()[1]}" not in fields:
            fragments = ""
        query = f"query {{ {fields} }} {fragments}".replace("(first: 100 ", f"(first: {page_size} ")
        try:
            return self._graphql(query, {}, lacking)
        except ForgeRefused as error:
            hint = "Give the token the rights that docs/github.md lists."
            if "doesn't exist on type" in error.said:
                hint = "This server lacks that field. GitHub Enterprise Server must be 3.20 or later."
            raise UsageError(f"cannot read {self.repo}: {error.said}", hint) from None

    def whole(self, paged: Paged, node: Json) -> list[Json]:
        """All of a list, given the node with its first page if it has one. Items hidden from us are left out."""
        return list(chain.from_iterable(self.each_page(paged, node)))

    def each_page(self, paged: Paged, node: Json) -> Iterator[list[Json]]:
        def read(after: str) -> Any:
            asked = f"node(id: {literal(node['id'])}) {{ ... on {paged.on} {{ {paged.page(after)} }} }}"
            return self.query(asked)["node"][paged.name]

        page = node.get(paged.name) or read("")
        while True:
            yield [item for item in page["nodes"] if item]
            if not page["pageInfo"]["hasNextPage"]:
                return
            page = read(f"after: {literal(page['pageInfo']['endCursor'])}")

    @contextmanager
    def _paced(self) -> Iterator[None]:
        """GitHub asks for a gap between writes."""
        with self._lock:
            time.sleep(max(0, self._next_write - time.monotonic()))
            self._next_write = time.monotonic() + self.settings.write_gap_s
            yield

    def _graphql(self, query: str, variables: Json, lacking: Collection[str] = ()) -> Json:
        reply = self._send("POST", self._connect().graphql_url, {"query": query, "variables": variables})
        for error in reply.errors:
            if error.get("type") in _UNFINISHED or "went wrong" in error.get("message", ""):
                raise Unanswered(f"GitHub could not finish a query: {reply.said}", RESUME)
            if not {error.get("type"), *error.get("path", ())} & {*lacking} and error.get("path") != ["repository"]:
                where = ".".join(map(str, error.get("path", ())))
                raise ForgeRefused(
                    "GitHub", where or "a query", 200, f"{reply.said} ({where})" if where else reply.said
                )
        if not isinstance(reply.data, dict) or not reply.data.get("data"):
            raise UsageError(f"{self.api_url} does not answer as GitHub's API does", "Check [forge] api_url.")
        data: Json = reply.data["data"]
        return data

    def _exchange(self, verb: str, route: str, body: Json | None, headers: Json | None) -> Reply:
        with self._lock:
            for earlier in range(TRIES):
                reply = self._request(verb, route, body, headers)
                if reply.status == 401 and self.waited_for_new_token(earlier):
                    continue
                if (wait_s := _limited_for_s(reply)) is None:
                    break
                if wait_s > _LONGEST_WAIT_S or earlier == TRIES - 1:
                    until = time.strftime("%H:%M", time.localtime(time.time() + wait_s))
                    raise Paused(f"GitHub's rate limit is spent until {until}", RESUME)
                time.sleep(wait_s)
        return reply

    def _request(self, verb: str, url: str, body: Json | None, sent: Json | None) -> Reply:
        self.token()
        try:
            status, headers, text = self._connect().requestJson(verb, url, headers=sent, input=body)
            is_json = text and "json" in headers.get("content-type", "")
            return Reply(status, headers, json.loads(text) if is_json else None)
        except (requests.RequestException, GithubException, json.JSONDecodeError) as error:
            raise Unanswered(f"cannot reach {self.api_url}: {type(error).__name__}", RESUME) from None
        except RuntimeError as error:
            raise UsageError(f"{self.api_url} redirects elsewhere: {error}", "Check [forge] api_url.") from None

    def _connect(self) -> Requester:
        with self._lock:
            if not self._requester:
                auth, self.source = find_auth(self._project, self.host)
                self._requester = Github(
                    auth=auth,
                    base_url=self.api_url,
                    api_version=_API_VERSION,
                    timeout=30,
                    retry=None,
                    seconds_between_requests=None,
                    seconds_between_writes=None,
                ).requester
                if isinstance(auth, Auth.AppAuth):
                    as_app = self._requester
                    try:
                        installation = self.get("/installation")
                    except ForgeRefused:
                        raise UsageError(f"{self.source} is not installed on {self.repo}", "Install it.") from None
                    finally:
                        self._requester = None
                    self.app_rights = installation["permissions"]
                    self._requester = as_app.withAuth(auth.get_installation_auth(installation["id"]))
            return self._requester


def _limited_for_s(reply: Reply) -> float | None:
    """How long a rate limit wants us to wait, if this is one. It may come as status 422, or in GraphQL 200."""
    refused = reply.status in (403, 422) or (reply.status == 200 and bool(reply.errors))
    after = str(reply.headers.get("retry-after", ""))
    if reply.status != 429 and not (refused and (after or _LIMITED.search(reply.said))):
        return None
    if after.isdigit():
        return int(after)
    if reply.headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in reply.headers:
        return max(0, float(reply.headers["x-ratelimit-reset"]) - time.time()) + 1
    return 60


def literal(text: str) -> str:
    """A string as GraphQL writes it."""
    return json.dumps(text, ensure_ascii=False)
