"""What has changed on GitHub, in three conditional requests. One that finds nothing new uses no rate limit.

The list of issues shows edits and comments. A new link need not move an issue in it, so the events are read too.
A deleted issue leaves no event, and shows only in the number of open ones.
"""

from dataclasses import dataclass
from typing import Any

from orchestrator.forge.changes import Changes
from orchestrator.forge.github.client import Client
from orchestrator.forge.rest import Json

_PAGE = 100
_POSTS = f"/issues?state=all&sort=updated&direction=desc&per_page={_PAGE}"
_EVENTS = f"/issues/events?per_page={_PAGE}"
_OPENS = {"reopened": 1, "closed": -1}


@dataclass(frozen=True)
class _Cursor:
    posts: dict[int, Json]
    """By number, the last updated first."""
    events: dict[int, tuple[int, str]]
    """The issue and the kind of each, by its id, the newest first."""
    open_count: int
    newest: int
    """The highest number seen."""


def changes(client: Client, before: _Cursor | None) -> Changes:
    posts, events, repository = map(client.get_cached, (_POSTS, _EVENTS, ""))
    now = _Cursor(
        {post["number"]: post for post in posts.data},
        {event["id"]: ((event.get("issue") or {}).get("number", 0), event["event"]) for event in events.data},
        repository.data["open_issues_count"],
        max([before.newest if before else 0, *(post["number"] for post in posts.data)]),
    )
    if not before or (posts.has_more and _ends_in_news(before.posts, now.posts)):
        return Changes(now, None)
    if events.has_more and _ends_in_news(before.events, now.events):
        return Changes(now, None)
    return Changes(now, _between(before, now))


def _between(before: _Cursor, now: _Cursor) -> frozenset[int] | None:
    old, new = before.posts, now.posts
    happened = [event for key, event in now.events.items() if key not in before.events]
    opened = sum(number > before.newest for number in new) + sum(_OPENS.get(kind, 0) for _, kind in happened)
    if now.open_count != before.open_count + opened:
        return None
    changed = {number for number in old.keys() | new.keys() if old.get(number) != new.get(number)}
    changed |= {number for number, _ in happened if number}
    parents = [new[number].get("parent_issue_url") for number in changed & new.keys()]
    return frozenset(changed).union(int(url.rpartition("/")[2]) for url in parents if url)


def _ends_in_news(before: dict[int, Any], now: dict[int, Any]) -> bool:
    """If so, the next page may hold more."""
    last = next(reversed(now), None)
    return last is not None and before.get(last) != now[last]
