"""Requests to a REST API that is laid out like GitHub's, as Gitea's is. Nothing here sends a write twice."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypeVar
from urllib.parse import urlencode

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.secrets.redaction import learn_secret, one_line, redact
from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.address import is_private, parse_remote
from orchestrator.forge.failures import RESUME, ForgeRefused, Unanswered, retrying

T = TypeVar("T")
Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, Any]
    data: Any

    @property
    def errors(self) -> list[Any]:
        return list(self.data.get("errors") or []) if isinstance(self.data, dict) else []

    @property
    def has_more(self) -> bool:
        return 'rel="next"' in self.headers.get("link", "")

    @property
    def total(self) -> int:
        """The length of the whole list, if it gives one."""
        return int(self.headers.get("x-total-count", 0))

    @property
    def said(self) -> str:
        parts = [self.data, *self.errors]
        words = [part.get("message") or part.get("code") if isinstance(part, dict) else part for part in parts]
        said = one_line(redact("; ".join(dict.fromkeys(str(word) for word in words if word))))[:500]
        return said or f"status {self.status}"


class RestClient(ABC):
    """A path is below the repository's own route, unless it starts with `//`: then it is below the API's root."""

    forge: str
    """Its name, for messages."""
    site: str
    """The address of its pages and of git."""
    source = ""
    """Where the credential came from, once it is in use."""
    _size_parameter: str

    def __init__(self, settings: ForgeSettings, remote_url: str | None, api_url: str) -> None:
        if not (repo := settings.repo or parse_remote(remote_url).repo):
            message = f"the remote `{settings.remote}` names no {self.forge} repository"
            raise UsageError(message, 'Set `repo = "owner/name"` under [forge].')
        if not is_private(api_url):
            raise UsageError(
                "[forge] api_url must be an https:// address with no user or password in it",
                f"docs/{self.forge.lower()}.md shows one.",
            )
        self.settings, self.repo, self.api_url = settings, repo, api_url.rstrip("/")
        self.name_now = repo
        """It differs once the forge has said that the repository was renamed."""

    @abstractmethod
    def token(self) -> str: ...

    @abstractmethod
    def may_get_token(self, url: str) -> bool:
        """Whether a git URL is on this site, by a way that keeps a token secret."""

    def waited_for_new_token(self, earlier_tries: int) -> bool:
        """After a denial: if the token is so new that the forge may not know it yet, wait and say so."""
        return False

    def about(self) -> Reply:
        """The repository itself. If it was renamed, later requests go to its new name."""
        try:
            reply = self.read("")
        except ForgeRefused as error:
            message = f"{self.site} has no repository {self.repo}, or {self.source} cannot see it: {error.said}"
            raise UsageError(message, "Check [forge] repo, api_url and the token.") from None
        self.name_now = reply.data["full_name"]
        return reply

    def read(self, path: str, headers: Json | None = None, **query: object) -> Reply:
        path += f"?{urlencode(query)}" if query else ""
        return self.retrying(lambda: self._send("GET", self._route(path), None, headers))

    def get(self, path: str, **query: object) -> Any:
        return self.read(path, None, **query).data

    def find(self, path: str) -> Json | None:
        try:
            return dict(self.get(path))
        except ForgeRefused as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, key: str = "", headers: Json | None = None, **query: object) -> Iterator[Json]:
        """Every item of a list, which is the reply or its `key`."""
        return chain.from_iterable(self.page_by_page(path, key, headers, **query))

    def page_by_page(
        self, path: str, key: str = "", headers: Json | None = None, **query: object
    ) -> Iterator[list[Json]]:
        """Some lists have no link or count, and others drop hidden items from a page, so all must say that it ended."""
        size = self._page_size
        for page in count(1):
            reply = self.read(path, headers, **query, **{"page": page, self._size_parameter: size})
            items = (reply.data[key] if key else reply.data) or []
            yield items
            if not reply.has_more and len(items) < size and page * size >= reply.total:
                return

    def write(self, verb: str, path: str, /, **body: object) -> Any:
        """Sent once. Call it inside `retrying`, after a look at whether it is still needed."""
        return self._send(verb, self._route(path), body).data

    def gone(self, number: int) -> StepFailed:
        return StepFailed(f"#{number} is no longer an issue of {self.repo}", "It was moved or deleted.")

    def retrying(self, attempt: Callable[[], T]) -> T:
        return retrying(attempt, self.settings.write_gap_s)

    @property
    @abstractmethod
    def _page_size(self) -> int: ...

    @abstractmethod
    def _exchange(self, verb: str, route: str, body: Json | None, headers: Json | None) -> Reply:
        """One request. It raises for no answer, and for the statuses that mean something else on this forge."""

    def _route(self, path: str) -> str:
        return path[1:] if path.startswith("//") else f"/repos/{self.name_now}{path}"

    def _send(self, verb: str, route: str, body: Json | None, headers: Json | None = None) -> Reply:
        reply, what = self._exchange(verb, route, body, headers), f"{verb} {route}"
        if reply.status >= 500:
            raise Unanswered(f"{self.forge} answers {what} with status {reply.status}", RESUME)
        if reply.status == 401:
            message = f"{self.forge} does not accept {self.source}: {reply.said}"
            raise UsageError(message, "Renew it, then run this again.")
        if reply.status >= 400 or reply.status == 307:
            raise ForgeRefused(self.forge, what, reply.status, reply.said)
        return reply


def usable_token(token: str, source: str) -> str:
    # The HTTP library would quote such a value in its error.
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{source} holds characters that no token has", "Copy the token again.")
    learn_secret(token)
    return token
