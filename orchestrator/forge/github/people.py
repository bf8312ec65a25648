"""Who wrote a post, and their role in the repository.

An author's association shows only the owner's: a member of the organisation may be unable to write, and a hidden member
who can shows as a stranger.
"""

from collections.abc import Iterable
from urllib.parse import quote

from orchestrator.forge import trust
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, literal
from orchestrator.forge.rest import Json
from orchestrator.forge.trust import Author, can_write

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


class People(trust.People):
    author = staticmethod(author)

    def __init__(self, client: Client) -> None:
        super().__init__(client.settings.trusted)
        self._client = client

    def learn(self, posts: Iterable[Json], repository: Json) -> None:
        """Like `ask_about`, given a reply that asked for `ROSTER`."""
        if (roster := repository["collaborators"]) and not roster["pageInfo"]["hasNextPage"]:
            self._note(self._in_doubt(posts), _roles([roster]))
        else:
            self.ask_about(posts)

    def other_writers(self) -> list[str]:
        """Among the first 100 collaborators. None if the token may not list them."""
        edges = _edges([self._client.repository(ROSTER, ["collaborators"])["collaborators"]])
        writers = [edge["node"] for edge in edges if can_write(edge["permission"])]
        return sorted(person["login"] for person in writers if not person["isViewer"])

    def _ask_roles(self, logins: list[str]) -> dict[str, str]:
        aliases = {f"p{n}": literal(login) for n, login in enumerate(logins)}
        fields = [f"{key}: collaborators(first: 1, login: {login}) {{ {_RIGHTS} }}" for key, login in aliases.items()]
        rosters = self._client.batched(fields, lacking=aliases).values()
        return _roles(rosters) if any(rosters) else self._one_by_one(logins)

    def _one_by_one(self, names: Iterable[str]) -> dict[str, str]:
        """For a token that may not list collaborators."""
        roles = {}
        for name in names:
            try:
                roles[name] = self._client.get(f"/collaborators/{quote(name)}/permission")["permission"]
            except ForgeRefused as error:
                if error.status != 404:
                    break
        return roles


def _edges(rosters: Iterable[Json | None]) -> list[Json]:
    return [edge for roster in rosters if roster for edge in roster["edges"] if edge]


def _roles(rosters: Iterable[Json | None]) -> dict[str, str]:
    return {edge["node"]["login"]: edge["permission"] for edge in _edges(rosters)}
