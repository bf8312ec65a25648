"""The `Backlog` on GitHub: lists open issues and edits the text of one."""

from collections.abc import Callable
from urllib.parse import urlencode

from orchestrator.core.settings import Project
from orchestrator.forge.backlog import is_named
from orchestrator.forge.github.access import find_site
from orchestrator.forge.github.client import Client, Json
from orchestrator.workspace.git import Git


class GitHubBacklog:
    def __init__(self, project: Project) -> None:
        remote = Git(project.root).remote_url(project.settings.forge.remote)
        self._client = Client(project, find_site(project, remote))

    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """GitHub's filters split a label at its commas and know a milestone only by number, so we filter too."""
        query = {"state": "open"} | ({"labels": label} if label and "," not in label else {})
        posts = self._client.pages(f"/issues?{urlencode(query)}")
        return sorted({post["number"] for post in posts if _is_wanted(post, label, milestone)})

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        def attempt() -> None:
            body = self._client.repository(f"issue(number: {number}) {{ body }}")["issue"]["body"]
            if change(body) != body:
                self._client.write("PATCH", f"/issues/{number}", {"body": change(body)})

        self._client.retrying(attempt)


def _is_wanted(post: Json, label: str | None, milestone: str | None) -> bool:
    labels = [each["name"] for each in post["labels"]]
    milestones = [post["milestone"]["title"]] if post["milestone"] else []
    return "pull_request" not in post and is_named(label, *labels) and is_named(milestone, *milestones)
