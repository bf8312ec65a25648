"""Who wrote a post, and their role in the repository.

Only a repository's administrator may ask for a person's role. Anyone may list who can be assigned: the writers, but
also each team that can read.
"""

from urllib.parse import quote

from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.trust import Author, Trust, can_write, least


class People:
    def __init__(self, client: Client) -> None:
        self._client, self._trust = client, Trust(client.settings.trusted)

    def author(self, post: Json) -> Author:
        """Of an issue, comment, review or event. One that was imported has a name from another site."""
        if post.get("original_author"):
            return Author(f"{post['original_author']} (imported)", is_person=False)
        if not post["user"]:
            return Author("Ghost", is_person=False)
        return Author(post["user"]["login"], is_ours=post["user"]["login"] == self._client.login)

    def trusts(self, post: Json) -> bool:
        author = self.author(post)
        for name in self._trust.to_ask_about([author]):
            self._trust.note([name], {name: self._role(name)})
        return self._trust.trusts(author)

    def can_tell_writers(self) -> bool:
        return self._client.repository()["permissions"]["admin"] or can_write(least(self._roles_of_assignees()))

    def _role(self, name: str) -> str:
        try:
            return str(self._client.get(f"/collaborators/{quote(name, safe='')}/permission")["permission"])
        except ForgeRefused as error:
            if error.status != 403:
                return ""
        is_assignee = any(user["login"] == name for user in self._client.get("/assignees"))
        return least(self._roles_of_assignees()) if is_assignee else ""

    def _roles_of_assignees(self) -> list[str]:
        try:
            teams = self._client.get("/teams")
        except ForgeRefused as error:
            # With 405 a person owns it, so it has no team.
            return ["write"] if error.status == 405 else ["write", "read"]
        return ["write", *((team.get("units_map") or {}).get("repo.code", team["permission"]) for team in teams)]
