"""What can go wrong on the wire."""

import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Fault:
    status: int | None
    """None drops the connection. 200 is an error as GraphQL reports it."""
    message: str = "Server Error"
    stored: bool = False
    """The request takes effect all the same."""
    headers: dict = field(default_factory=dict)


STORED_502, LOST_502 = Fault(502, stored=True), Fault(502)
STORED_DROPPED, DROPPED = Fault(None, stored=True), Fault(None)
LIMITS = ("secondary", "429", "primary", "graphql")


def limit(kind, seconds=0):
    """One of the ways in which GitHub says that a rate limit is spent for so long."""
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time() + seconds))}
    return {
        "secondary": Fault(403, "You have exceeded a secondary rate limit.", headers={"Retry-After": str(seconds)}),
        "429": Fault(429, "Too many requests", headers={"Retry-After": str(seconds)}),
        "primary": Fault(403, "API rate limit exceeded for user ID 1.", headers=spent),
        "graphql": Fault(200, "API rate limit exceeded for user ID 1.", headers=spent),
    }[kind]


class BadDay:
    """Of each kind of write, every second is stored and then fails. Reads meet outages and rate limits."""

    def __init__(self):
        self._seen = Counter()

    def __call__(self, request):
        self._seen[request.name] += 1
        count = self._seen[request.name]
        if request.writes:
            return {1: STORED_502, 3: STORED_DROPPED, 5: LOST_502, 7: STORED_502}.get(count % 8)
        if request.name == "git/fetch":
            return LOST_502 if count % 50 == 0 else None
        if request.name == "query" and count % 100 == 0:
            return limit("graphql")
        return {3: limit("secondary"), 11: limit("429"), 19: LOST_502}.get(count % 25)
