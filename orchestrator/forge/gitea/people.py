"""Whose text may instruct an agent: our own, that of people with write access, and of those that settings name.

Only a repository's administrator may ask for a person's rights. Anyone may list who can be assigned: the writers, but
also each team that can read. So that list is believed only where every team can write.
"""

from urllib.parse import quote

from orchestrator.forge import trust
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client, Json

_WRITING = ("write", "admin", "owner")


def login(post: Json) -> str:
    """The author of an issue, comment or review. One that was imported has a name from another site."""
    if post.get("original_author"):
        return f"{post['original_author']} (imported)"
    return str((post["user"] or {"login": "Ghost"})["login"])


class People:
    def __init__(self, client: Client) -> None:
        self._client, self._writers = client, trust.Writers()

    def is_ours(self, post: Json) -> bool:
        return login(post) == self._client.login

    def trusts(self, post: Json) -> bool:
        name = login(post)
        if self.is_ours(post) or trust.is_named(self._client.settings.trusted, name):
            return True
        if self._writers.to_ask_about([name]):
            self._writers.note([name], [name] if self._can_write(name) else [])
        return name in self._writers

    def can_tell_writers(self) -> bool:
        return self._client.repository()["permissions"]["admin"] or self._every_team_writes()

    def _can_write(self, name: str) -> bool:
        try:
            return self._client.get(f"/collaborators/{quote(name, safe='')}/permission")["permission"] in _WRITING
        except ForgeRefused as error:
            if error.status != 403:
                return False
        return any(user["login"] == name for user in self._client.get("/assignees")) and self._every_team_writes()

    def _every_team_writes(self) -> bool:
        try:
            teams = self._client.get("/teams")
        except ForgeRefused as error:
            return error.status == 405  # A person owns it, so it has no team.
        return all((team.get("units_map") or {}).get("repo.code", team["permission"]) in _WRITING for team in teams)
