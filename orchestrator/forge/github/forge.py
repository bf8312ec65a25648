"""The `Forge` on GitHub. Making one requests nothing."""

from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from orchestrator.core.settings import Project
from orchestrator.forge.changes import Changes
from orchestrator.forge.github.adapter import GitHubAdapter
from orchestrator.forge.github.attachments import attachment
from orchestrator.forge.github.changes import changes
from orchestrator.forge.github.ci_signs import ci_signs
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.doctor import examine
from orchestrator.forge.github.labels import labellings
from orchestrator.forge.github.people import People
from orchestrator.forge.github.posts import Posts
from orchestrator.forge.labels import Labelling
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git


class GitHubForge(Posts):
    name = "GitHub"

    def __init__(self, project: Project, git: Git) -> None:
        self._client = Client(project, git.remote_url(project.settings.forge.remote))
        self.repo: str | None = self._client.repo
        self._people = People(self._client)
        self._github = GitHubAdapter(self._client, self._people, git)
        super().__init__(project.settings, git, self._github)

    def changes(self, cursor: Any) -> Changes:
        return changes(self._client, cursor)

    def ci_signs(self, pulls: Collection[int]) -> dict[int, object]:
        return ci_signs(self._client, self._github.reader, pulls)

    def labelled(self, label: str) -> list[int]:
        """The oldest hundred. While they are unchanged, asking uses none of the rate limit."""
        reply = self._client.get_cached(f"/issues?state=all&labels={quote(label)}&direction=asc&per_page=100")
        return [post["number"] for post in reply.data if "pull_request" not in post]

    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        return attachment(self._client, number, address, most_bytes)

    def unplaced_pictures(self, number: int) -> list[str]:
        """An upload is always named in a text."""
        return []

    def labellings(self, numbers: Collection[int], label: str) -> dict[int, Labelling]:
        return labellings(self._client, self._people, numbers, label)

    def is_public(self) -> bool:
        # An internal repository is open to everyone in the enterprise.
        return bool(self._client.repository("visibility")["visibility"] != "PRIVATE")

    def _examine(self, *, with_advice: bool) -> Iterator[Check]:
        return examine(self._client, self._github, self._git, self._settings, with_advice=with_advice)
