"""Whose text may instruct an agent: our own, that of people with write access, and of those that settings name.

An author's association does not tell: a member of the organisation may be unable to write, and a hidden member who
can shows as a stranger.
"""

from collections.abc import Collection, Iterable
from urllib.parse import quote

from orchestrator.forge import trust
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, Json, literal

AUTHOR = "author { __typename login } viewerDidAuthor authorAssociation"
_RIGHTS = "edges { permission node { login } }"
ROSTER = f"collaborators(first: 100) {{ pageInfo {{ hasNextPage }} {_RIGHTS} }}"
"""Rides along with a query of the repository, and for most repositories saves every further request."""


def login(post: Json) -> str:
    """The author of an issue, comment or review, spelled as GitHub's pages spell it."""
    author = post["author"] or {"__typename": "User", "login": "ghost"}
    return str(author["login"].removesuffix("[bot]") + "[bot]" if author["__typename"] == "Bot" else author["login"])


class People:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._writers = trust.Writers()

    def learn(self, posts: Iterable[Json], repository: Json) -> None:
        """Find out about the authors of these posts, from a reply that asked for `ROSTER`."""
        names, roster = self._in_doubt(posts), repository["collaborators"]
        if roster and not roster["pageInfo"]["hasNextPage"]:
            return self._writers.note(names, _writers(roster))
        unknown = self._writers.to_ask_about(names)
        if not roster:
            return self._writers.note(unknown, self._one_by_one(unknown))
        for start in range(0, len(unknown), 100):
            some = unknown[start : start + 100]
            fields = [f"p{n}: collaborators(first: 1, login: {literal(p)}) {{ {_RIGHTS} }}" for n, p in enumerate(some)]
            found = self._client.repository(" ".join(fields), ["NOT_FOUND"])
            self._writers.note(some, {name for one in found.values() if one for name in _writers(one)})
        return None

    def trusts(self, post: Json) -> bool:
        """After `learn`. An author whose rights GitHub would not show is not trusted."""
        return self._evident(post) or login(post) in self._writers

    def ask_about(self, posts: Collection[Json]) -> None:
        """Like `learn`, with a request of its own if one of the authors is not known."""
        if self._writers.to_ask_about(self._in_doubt(posts)):
            self.learn(posts, self._client.repository(ROSTER, ["collaborators"]))

    def other_writers(self) -> list[str]:
        """Among the first 100 collaborators. None if the token may not list them."""
        listing = "collaborators(first: 100) { edges { permission node { login isViewer } } }"
        roster = self._client.repository(listing, ["collaborators"])["collaborators"] or {"edges": []}
        return sorted(_writers({"edges": [edge for edge in roster["edges"] if edge and not edge["node"]["isViewer"]]}))

    def _evident(self, post: Json) -> bool:
        is_named = trust.is_named(self._client.settings.trusted, login(post))
        return post["viewerDidAuthor"] or post["authorAssociation"] == "OWNER" or is_named

    def _in_doubt(self, posts: Iterable[Json]) -> set[str]:
        names = {login(post) for post in posts if not self._evident(post) and post["author"]}
        return {name for name in names if not name.endswith("[bot]")}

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
            except ForgeRefused as error:
                if error.status != 404:
                    break
        return writers


def _writers(collaborators: Json) -> set[str]:
    edges = filter(None, collaborators["edges"])
    return {edge["node"]["login"] for edge in edges if edge["permission"] in ("ADMIN", "MAINTAIN", "WRITE")}
