"""The `Forge` on GitHub. Making one requests nothing."""

from collections.abc import Callable, Collection

from orchestrator.core.errors import Paused
from orchestrator.core.issues import Brief, Draft, Issue, marks
from orchestrator.core.settings import Project
from orchestrator.forge.github.access import find_site
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.doctor import examine
from orchestrator.forge.github.issues import Issues
from orchestrator.forge.github.people import People
from orchestrator.forge.github.posts import Posts
from orchestrator.forge.github.pulls import Pulls
from orchestrator.forge.github.target import GitHubTarget
from orchestrator.forge.memo import Memos
from orchestrator.forge.protocol import Check, Target
from orchestrator.workspace.git import Git


class GitHubForge:
    def __init__(self, project: Project, git: Git) -> None:
        site = find_site(project, git.remote_url(project.settings.forge.remote))
        self.repo: str | None = site.repo
        self._git, self._settings, self._base = git, project.settings, project.settings.base
        self._client = Client(project, site)
        self._people = people = People(self._client)
        self._issues, self._posts = Issues(self._client, people), Posts(self._client, people)

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        return self._issues.read(numbers)

    def completed(self, references: Collection[str]) -> set[str]:
        return self._issues.completed(references)

    def brief(self, number: int) -> Brief:
        return self._issues.brief(number)

    def file(self, draft: Draft) -> int:
        return self._posts.file(draft)

    def filed(self, prefix: str) -> dict[str, Issue]:
        numbers = {key: number for key, number in self._posts.keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[n] for key, n in numbers.items() if n in issues and key in marks(issues[n].body)}

    def comment(self, number: int, key: str, text: str) -> None:
        self._posts.comment(number, key, text)

    def close(self, number: int) -> None:
        self._posts.set_state(number, "closed", "completed")

    def reopen(self, number: int) -> None:
        self._posts.set_state(number, "open", "reopened")

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        return self._issues.open_issues(label, milestone)

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        self._posts.edit_body(number, change)

    def note_landing(self, number: int, commit: str) -> None:
        """Its merged pull request is the note."""

    def noted_landings(self, numbers: Collection[int]) -> dict[int, str]:
        return Pulls(self._client, Memos(self._git)).merge_commits(numbers)

    def is_public(self) -> bool:
        # An internal repository is open to everyone in the enterprise.
        return bool(self._client.repository("visibility")["visibility"] != "PRIVATE")

    def target(self, epic: int | None) -> Target:
        on_base = epic is None or self._client.settings.target == "base"
        name = self._base if on_base else f"orchestrator/epic-{epic}"
        return GitHubTarget(self._client, self._people, self._posts, self._git, self._base, name)

    def checks(self) -> list[Check]:
        try:
            return examine(self._client, self._git, self._settings, with_advice=True)
        except Paused as error:
            return [Check("GitHub", "failed", error.message, error.hint)]

    def free_checks(self) -> list[Check]:
        return examine(self._client, self._git, self._settings, with_advice=False)
