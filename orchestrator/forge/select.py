"""Chooses the forge."""

import inspect
import pkgutil
from collections.abc import Callable

from orchestrator.core.environment import withhold
from orchestrator.core.errors import UsageError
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
        from orchestrator.forge.local.forge import LocalForge

        return LocalForge(project, git)
    try:
        made: Callable[[Project], Forge] = pkgutil.resolve_name(kind if ":" in kind else "")
    except (ImportError, AttributeError, ValueError) as error:
        cause = f": {error}" if ":" in kind else ""
        raise UsageError(
            f"`forge.kind` takes github, gitea, local or `package.module:Class`, not `{kind}`{cause}"
        ) from None
    forge = made(project)
    if inspect.getattr_static(forge, "filed", None) is Forge.filed or not hasattr(forge, "filed"):
        raise UsageError(
            f"the forge `{kind}` has no method `filed`, so our follow-up issues would be taken for leaves",
            "Add `filed(prefix)`, which returns the issues that `file` made, by their keys.",
        )
    withhold(getattr(forge, "secret_variables", ()))
    return forge
