"""Who wrote a post, and their role in the repository.

An author's association shows only the owner's: a member of the organisation may be unable to write, and a hidden member
who can shows as a stranger.
"""

from collections.abc import Collection, Iterable
from urllib.parse import quote

from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, Json, literal
from orchestrator.forge.trust import Author, Trust, can_write

AUTHOR = "author { __typename login } viewerDidAuthor authorAssociation"
_RIGHTS = "edges { permission node { login isViewer } }"
ROSTER = f"collaborators(first: 100) {{ pageInfo {{ hasNextPage }} {_RIGHTS} }}"
"""Rides along with a query of the repository, and for most repositories saves every further request."""


def author(post: Json) -> Author:
    """Of an issue, comment, review or event. The login is spelled as GitHub's pages spell it."""
    account = post["author"] or {"__typename": None, "login": "ghost"}
    is_bot = account["__typename"] == "Bot"
    return Author(
        login=account["login"].removesuffix("[bot]") + "[bot]" if is_bot else account["login"],
        is_ours=post.get("viewerDidAuthor", False),
        is_person=bool(post["author"]) and not is_bot,
        role="owner" if post.get("authorAssociation") == "OWNER" else "",
    )


class People:
    def __init__(self, client: Client) -> None:
        self._client, self._trust = client, Trust(client.settings.trusted)

    def trusts(self, post: Json) -> bool:
        """After `learn` or `ask_about`."""
        return self._trust.trusts(author(post))

    def learn(self, posts: Iterable[Json], repository: Json) -> None:
        """Find out about the authors of these posts, from a reply that asked for `ROSTER`."""
        authors, roster = map(author, posts), repository["collaborators"]
        if roster and not roster["pageInfo"]["hasNextPage"]:
            self._trust.note(self._trust.in_doubt(authors), _roles([roster]))
        elif unknown := self._trust.to_ask_about(authors):
            self._trust.note(unknown, self._by_name(unknown) if roster else self._one_by_one(unknown))

    def ask_about(self, posts: Collection[Json]) -> None:
        """Like `learn`, with a request of its own if one of the authors is not known."""
        if self._trust.to_ask_about(map(author, posts)):
            self.learn(posts, self._client.repository(ROSTER, ["collaborators"]))

    def other_writers(self) -> list[str]:
        """Among the first 100 collaborators. None if the token may not list them."""
        edges = _edges([self._client.repository(ROSTER, ["collaborators"])["collaborators"]])
        writers = [edge["node"] for edge in edges if can_write(edge["permission"])]
        return sorted(person["login"] for person in writers if not person["isViewer"])

    def _by_name(self, names: list[str]) -> dict[str, str]:
        fields = [f"p{n}: collaborators(first: 1, login: {literal(p)}) {{ {_RIGHTS} }}" for n, p in enumerate(names)]
        return _roles(self._client.batched(fields, lacking=["NOT_FOUND"]).values())

    def _one_by_one(self, names: Iterable[str]) -> dict[str, str]:
        """For a token that may not list collaborators."""
        roles = {}
        for name in names:
            try:
                roles[name] = self._client.get(f"/collaborators/{quote(name)}/permission").data["permission"]
            except ForgeRefused as error:
                if error.status != 404:
                    break
        return roles


def _edges(rosters: Iterable[Json | None]) -> list[Json]:
    return [edge for roster in rosters if roster for edge in roster["edges"] if edge]


def _roles(rosters: Iterable[Json | None]) -> dict[str, str]:
    return {edge["node"]["login"]: edge["permission"] for edge in _edges(rosters)}
