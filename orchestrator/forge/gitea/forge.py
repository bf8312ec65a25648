"""The `Forge` on Gitea. Making one requests nothing."""

from collections.abc import Collection, Iterator
from typing import Any

from orchestrator.core.settings import Project
from orchestrator.forge.changes import Changes
from orchestrator.forge.gitea.adapter import GiteaAdapter
from orchestrator.forge.gitea.attachments import attachment, unplaced
from orchestrator.forge.gitea.changes import changes
from orchestrator.forge.gitea.ci_signs import CiWatch
from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.gitea.doctor import examine
from orchestrator.forge.gitea.labels import labellings
from orchestrator.forge.gitea.people import People
from orchestrator.forge.gitea.posts import Posts
from orchestrator.forge.labels import Labelling
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git


class GiteaForge(Posts):
    name = "Gitea"
    secret_variables = (TOKEN,)

    def __init__(self, project: Project, git: Git) -> None:
        settings = project.settings.forge
        self._client = client = Client(settings, git.remote_url(settings.remote))
        self.repo: str | None = client.repo
        self._people = People(client)
        super().__init__(project.settings, git, GiteaAdapter(client, self._people, git))
        self._ci = CiWatch(client)

    def changes(self, cursor: Any) -> Changes:
        return changes(self._client, cursor)

    def ci_signs(self, pulls: Collection[int]) -> dict[int, object]:
        return self._ci.signs(pulls)

    def labelled(self, label: str) -> list[int]:
        """Gitea answers a label that it does not know with every issue."""
        names = [each["name"] for each in self._client.pages("/labels") if each["name"].lower() == label.lower()]
        if not names:
            return []
        return [post["number"] for post in self._client.pages("/issues", state="all", type="issues", labels=names[0])]

    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        return attachment(self._client, number, address, most_bytes)

    def unplaced_pictures(self, number: int) -> list[str]:
        post = self._client.find(f"/issues/{number}")
        return unplaced(post) if post and self._people.trusts(post) else []

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        return labellings(self._client, self._people, numbers, label)

    def is_public(self) -> bool:
        return not self._client.about().data["private"]

    def _examine(self, *, with_advice: bool) -> Iterator[Check]:
        return examine(self._client, self._git, self._settings, with_advice=with_advice)
