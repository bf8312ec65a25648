"""Who wrote a post, and their role in the repository.

Only a repository's administrator may ask for a person's role. Anyone may list who can be assigned: the writers, but
also each team that can read.
"""

from urllib.parse import quote

from orchestrator.forge import trust
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.rest import Json
from orchestrator.forge.trust import Author, can_write


class People(trust.People):
    def __init__(self, client: Client) -> None:
        super().__init__(client.settings.trusted)
        self._client = client

    def author(self, post: Json) -> Author:
        """One that was imported has a name from another site."""
        if post.get("original_author"):
            return Author(f"{post['original_author']} (imported)", is_person=False)
        if not post["user"]:
            return Author("Ghost", is_person=False)
        return Author(post["user"]["login"], is_ours=post["user"]["login"] == self._client.login)

    def _ask_roles(self, logins: list[str]) -> dict[str, str]:
        return {login: self._role(login) for login in logins}

    def _role(self, name: str) -> str:
        try:
            return str(self._client.get(f"/collaborators/{quote(name, safe='')}/permission")["permission"])
        except ForgeRefused as error:
            if error.status != 403:
                return ""
        is_assignee = any(user["login"] == name for user in self._client.get("/assignees"))
        return "write" if is_assignee and self.assignees_can_write() else ""

    def assignees_can_write(self) -> bool:
        try:
            teams = self._client.get("/teams")
        except ForgeRefused as error:
            # With 405 a person owns it, so it has no team.
            return error.status == 405
        return all(can_write((team.get("units_map") or {}).get("repo.code", team["permission"])) for team in teams)
