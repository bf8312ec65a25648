"""What has changed on GitHub, in three conditional requests. One that finds nothing new uses no rate limit.

The list of issues shows edits and comments. A new link need not move an issue in it, so the events are read too.
A deleted issue leaves no event, and shows only in the number of open ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from orchestrator.forge.changes import Changes
from orchestrator.forge.github.client import Client, Json

T = TypeVar("T")

_PAGE = 100
_POSTS = f"/issues?state=all&sort=updated&direction=desc&per_page={_PAGE}"
_EVENTS = f"/issues/events?per_page={_PAGE}"
_OPENS = {"reopened": 1, "closed": -1}


@dataclass(frozen=True)
class _Read(Generic[T]):
    etag: str
    value: T
    has_more: bool


@dataclass(frozen=True)
class _Cursor:
    posts: _Read[dict[int, Json]]
    """By number, the last updated first."""
    events: _Read[dict[int, tuple[int, str]]]
    """The issue and the kind of each, by its id, the newest first."""
    open_count: _Read[int]
    newest: int
    """The highest number seen."""


def changes(client: Client, before: _Cursor | None) -> Changes:
    def read(path: str, last: _Read[T] | None, parse: Callable[[Any], T]) -> _Read[T]:
        reply = client.get_if_changed(path, last.etag if last else "")
        if last and reply.status == 304:
            return last
        return _Read(reply.headers.get("etag", ""), parse(reply.data), 'rel="next"' in reply.headers.get("link", ""))

    posts = read(_POSTS, before.posts if before else None, lambda page: {post["number"]: post for post in page})
    events = read(_EVENTS, before.events if before else None, _events)
    open_count = read("", before.open_count if before else None, lambda repo: int(repo["open_issues_count"]))
    now = _Cursor(posts, events, open_count, max([before.newest if before else 0, *posts.value]))
    return Changes(now, _between(before, now) if before else None)


def _events(page: list[Json]) -> dict[int, tuple[int, str]]:
    return {event["id"]: ((event.get("issue") or {}).get("number", 0), event["event"]) for event in page}


def _between(before: _Cursor, now: _Cursor) -> frozenset[int] | None:
    if _overflows(before.posts, now.posts) or _overflows(before.events, now.events):
        return None
    old, new = before.posts.value, now.posts.value
    happened = [event for key, event in now.events.value.items() if key not in before.events.value]
    opened = sum(number > before.newest for number in new) + sum(_OPENS.get(kind, 0) for _, kind in happened)
    if now.open_count.value != before.open_count.value + opened:
        return None
    changed = {number for number in old.keys() | new.keys() if old.get(number) != new.get(number)}
    changed |= {number for number, _ in happened if number}
    parents = [new[number].get("parent_issue_url") for number in changed & new.keys()]
    return frozenset(changed).union(int(url.rpartition("/")[2]) for url in parents if url)


def _overflows(before: _Read[dict[int, T]], now: _Read[dict[int, T]]) -> bool:
    """Whether the page's last item is new too, so that the next page may hold more news."""
    last = next(reversed(now.value), None)
    return now.has_more and last is not None and before.value.get(last) != now.value[last]
