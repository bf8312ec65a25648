"""What has changed on Gitea, in three short requests. Its API has no conditional ones.

Whatever is done to an issue sets its time of update, but for the edit of a comment.
A deleted one shows only in the number of issues.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from orchestrator.forge.changes import Changes
from orchestrator.forge.gitea.client import Client

# Gitea keeps whole seconds, and stamps a change before it stores it.
_OVERLAP = timedelta(seconds=1)
# Past this, the list's pages may shift while they are read.
_MOST_CHANGES = 50


@dataclass(frozen=True)
class _Cursor:
    at: datetime
    """By the server's clock."""
    count: int
    newest: int
    """The highest number seen."""


def changes(client: Client, before: _Cursor | None) -> Changes:
    first = client.read("/issues", state="all", limit=1)
    newest = max([before.newest if before else 0, *(post["number"] for post in first.data)])
    at = parsedate_to_datetime(first.headers["date"]) if "date" in first.headers else datetime.now(UTC)
    now = _Cursor(at, first.total, newest)
    if before is None:
        return Changes(now, None)
    since = (before.at - _OVERLAP).isoformat()
    updated = client.read("/issues", state="all", since=since, limit=_MOST_CHANGES)
    comments = client.read("/issues/comments", since=since, limit=_MOST_CHANGES)
    numbers = frozenset(post["number"] for post in updated.data)
    filed = sum(before.newest < number <= newest for number in numbers)
    if updated.total > len(numbers) or comments.total > len(comments.data) or now.count != before.count + filed:
        return Changes(now, None)
    commented = (comment["issue_url"] or comment["pull_request_url"] for comment in comments.data)
    return Changes(now, numbers.union(int(url.rpartition("/")[2]) for url in commented))
