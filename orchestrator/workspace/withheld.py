"""The variables of ours that contained code does not get, and would with `[workspace] pass_env`. Blocking."""

import os
import re
from collections.abc import Collection
from contextlib import suppress

from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.settings import Project
from orchestrator.core.tooling.variables import is_ordinary
from orchestrator.git.repository import Git, GitError
from orchestrator.workspace.base_hosts import base_tips


def withheld_variables(project: Project, git: Git) -> set[str]:
    """Credentials, and each variable that is not ordinary, unless the settings or the base's files name it."""
    names = {name for name, value in os.environ.items() if not is_ordinary(name, value)}
    names -= set(re.findall(r"\\.|\w+", repr(project.settings))) | set(project.settings.workspace.pass_env)
    return (names - _named_in_base(project, git, names)) | _credentials(project)


def credentials_in_tests(project: Project, git: Git) -> set[str]:
    """Those that the base's tests name. The agents' own keys are left out, since no gate should have them."""
    names = _credentials(project) - {agent.api_key_env for agent in project.settings.agents.values()}
    return _named_in_base(project, git, names, ":(icase)*test*", ":(icase)*spec*")


def _credentials(project: Project) -> set[str]:
    return agent_env(project, project.root).keys() - command_env(project, project.root).keys()


def _named_in_base(project: Project, git: Git, names: Collection[str], *paths: str) -> set[str]:
    if names and (tips := base_tips(project, git)):
        # It also fails when nothing matches.
        with suppress(GitError):
            search = ["grep", "-IFhow", "--no-line-number", "--no-column", "--no-color", "-f", "-"]
            return set(git.run(*search, *tips, "--", *paths, stdin="\n".join(names)).split())
    return set()
