"""Whose text may instruct an agent: our own, that of people with write access, and of those that settings name.

An author's association does not tell: a member of the organisation may be unable to write, and a hidden member who
can shows as a stranger.
"""

import time
from collections.abc import Iterable
from urllib.parse import quote

from orchestrator.forge.github.client import Client, Json, Refused, literal

AUTHOR = "author { __typename login } viewerDidAuthor authorAssociation"
_RIGHTS = "edges { permission node { login } }"
ROSTER = f"collaborators(first: 100) {{ pageInfo {{ hasNextPage }} {_RIGHTS} }}"
"""Rides along with a query of the repository, and for most repositories saves every further request."""

# So long may someone who lost write access still be believed.
_REMEMBERED_S = 300


def login(post: Json) -> str:
    """The author of an issue, comment or review, spelled as GitHub's pages spell it."""
    author = post["author"] or {"__typename": "User", "login": "ghost"}
    return str(author["login"].removesuffix("[bot]") + "[bot]" if author["__typename"] == "Bot" else author["login"])


def is_named(client: Client, post: Json) -> bool:
    """Whether `[forge] trusted` covers the author."""
    return any(name.lower().lstrip("@") in ("*", login(post).lower()) for name in client.settings.trusted)


class People:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._writes: dict[str, tuple[bool, float]] = {}

    def learn(self, posts: Iterable[Json], repository: Json) -> None:
        """Find out about the authors of these posts, from a reply that asked for `ROSTER`."""
        names = {login(post) for post in posts if not self._evident(post) and post["author"]}
        names = {name for name in names if not name.endswith("[bot]")}
        roster = repository["collaborators"]
        if roster and not roster["pageInfo"]["hasNextPage"]:
            return self._note(names, _writers(roster))
        unknown = sorted(name for name in names if self._writes.get(name, (False, 0))[1] <= time.monotonic())
        if not roster:
            return self._note(unknown, self._one_by_one(unknown))
        for start in range(0, len(unknown), 100):
            some = unknown[start : start + 100]
            fields = [f"p{n}: collaborators(first: 1, login: {literal(p)}) {{ {_RIGHTS} }}" for n, p in enumerate(some)]
            found = self._client.repository(" ".join(fields), ["NOT_FOUND"])
            self._note(some, {name for one in found.values() if one for name in _writers(one)})
        return None

    def trusts(self, post: Json) -> bool:
        """After `learn`. An author whose rights GitHub would not show is not trusted."""
        return self._evident(post) or self._writes.get(login(post), (False, 0))[0]

    def _evident(self, post: Json) -> bool:
        return post["viewerDidAuthor"] or post["authorAssociation"] == "OWNER" or is_named(self._client, post)

    def _note(self, names: Iterable[str], writers: set[str]) -> None:
        self._writes.update({name: (name in writers, time.monotonic() + _REMEMBERED_S) for name in names})

    def _one_by_one(self, names: Iterable[str]) -> set[str]:
        """For a token that may not list collaborators."""
        writers = set()
        for name in names:
            try:
                if self._client.get(f"/collaborators/{quote(name)}/permission").data["permission"] in (
                    "admin",
                    "write",
                ):
                    writers.add(name)
            except Refused as error:
                if error.status != 404:
                    break
        return writers


def _writers(collaborators: Json) -> set[str]:
    edges = filter(None, collaborators["edges"])
    return {edge["node"]["login"] for edge in edges if edge["permission"] in ("ADMIN", "MAINTAIN", "WRITE")}
