"""Chooses the forge."""

import pkgutil
from collections.abc import Callable, Collection
from dataclasses import replace

from orchestrator.core.environment import withhold
from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue, mark, marks
from orchestrator.core.settings import Project
from orchestrator.forge.address import parse_remote
from orchestrator.forge.protocol import Forge
from orchestrator.git.repository import Git


def open_forge(project: Project, git: Git) -> Forge:
    """The forge that the settings name, else GitHub when the remote is there. It writes and requests nothing."""
    settings = project.settings.forge
    kind = settings.kind
    if kind is None:
        kind = "github" if settings.api_url or parse_remote(git.remote_url(settings.remote)).on_github else "local"
    if kind == "github":
        from orchestrator.forge.github.forge import GitHubForge

        return GitHubForge(project, git)
    if kind == "gitea":
        from orchestrator.forge.gitea.forge import GiteaForge

        withhold(GiteaForge.secret_variables)
        return GiteaForge(project, git)
    if kind == "local":
        from orchestrator.forge.local import LocalForge

        return LocalForge(project, git)
    try:
        made: Callable[[Project], Forge] = pkgutil.resolve_name(kind if ":" in kind else "")
    except (ImportError, AttributeError, ValueError) as error:
        cause = f": {error}" if ":" in kind else ""
        raise UsageError(
            f"`forge.kind` takes github, gitea, local or `package.module:Class`, not `{kind}`{cause}"
        ) from None
    forge = made(project)
    withhold(getattr(forge, "secret_variables", ()))
    return forge


def issues_with_marks(project: Project, forge: Forge) -> Callable[[Collection[int]], dict[int, Issue]]:
    """`forge.issues`, with our marks in the issues that we filed. A user's own forge may keep their keys elsewhere."""
    if ":" not in (project.settings.forge.kind or ""):
        return forge.issues
    try:
        filed = forge.filed("") or {}
    except (AttributeError, NotImplementedError):
        return forge.issues  # It was written for waves alone, which did not need this.

    def marked(issue: Issue) -> Issue:
        keys = [key for key, ours in filed.items() if ours.number == issue.number and key not in marks(issue.body)]
        return replace(issue, body="\n\n".join([issue.body, *map(mark, keys)]))

    return lambda numbers: {number: marked(issue) for number, issue in forge.issues(numbers).items()}
