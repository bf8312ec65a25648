"""The environment of the programs that we start. No forge token is ever in it, under any name."""

import os
import pkgutil
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrator.core.secrets.redaction import is_secret_name, learn_secret, redact
from orchestrator.core.settings import Project
from orchestrator.core.tooling.build_folders import with_private_builds

WORKTREE_MARK = "ORCHESTRATOR_WORKTREE"
"""Names the worktree that a process was started in, so that a killed coordinator's orphans can be found."""

REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|PREFIX"
    r"|NAMESPACE|GRAFT_FILE|SHALLOW_FILE|QUARANTINE_PATH|CONFIG|DIFF_OPTS|EXTERNAL_DIFF|\w+_PATHSPECS)"
)
"""What a hook or an alias that starts us leaves set. Each would point git at the user's checkout, or change a diff."""

_WAYS_TO_LOG_IN = re.compile(r"SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_ASKPASS|GIT_CONFIG_(COUNT|PARAMETERS|\w+_\d+)")
_FORGE_NAME = re.compile(r"(?:^|_)(?:GH|GITHUB|ACTIONS)_", re.I)
_FORGE_SHAPE = re.compile(r"\b(?:gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20})")
_OTHER_FORGE_NAME = re.compile(r"(?:^|_)(?:GITLAB|GLAB|GL|GITEA|FORGEJO|CODEBERG|BITBUCKET|CI_JOB)_", re.I)
# In a variable these are credentials. In a transcript they are as likely code, so `redact` leaves them.
_CREDENTIAL_SHAPE = re.compile(
    r"(?:password|passwd|pwd|secret|token|api_?key|accountkey|[?&]sig)=[^\s;&]|https?://[\w-]{16,}@|\bBearer \S{8}"
    r"|\beyJ[\w-]{8,}\.eyJ|hooks\.slack\.com/|/api/webhooks/|\"(?:auth|password|private_key)\" *:",
    re.I,
)
# A shorter value, such as "1" or "test", turns up in other variables by chance.
_SHORTEST_TOKEN = 8
_forge_variables: set[str] = set()


def withhold(names: Iterable[str]) -> None:
    """Treat these variables as a forge's credentials from now on."""
    for name in names:
        _forge_variables.add(name)
        learn_secret(os.environ.get(name, ""))


def plain_git_env() -> dict[str, str]:
    """For a git command of our own that does not go through `Git`."""
    kept = {name: value for name, value in os.environ.items() if not REPOSITORY_VARIABLES.fullmatch(name)}
    return kept | {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_TERMINAL_PROMPT": "0"}


def agent_env(project: Project, cwd: Path) -> dict[str, str]:
    """For an agent program, which needs its model key."""
    tokens = _forge_tokens(project)
    values = [token.strip() for token in tokens.values() if len(token.strip()) >= _SHORTEST_TOKEN]
    env = {
        name: value
        for name, value in os.environ.items()
        if not (name in tokens or _FORGE_SHAPE.search(value) or any(token in value for token in values))
        and not REPOSITORY_VARIABLES.fullmatch(name)
        and (name in project.settings.workspace.pass_env or not _WAYS_TO_LOG_IN.fullmatch(name))
    }
    env = with_private_builds(env, cwd)
    # With the ceiling, a worktree that lost its `.git` does not lead git to a checkout around the state folder.
    return env | {"PWD": str(cwd), WORKTREE_MARK: str(cwd), "GIT_CEILING_DIRECTORIES": str(cwd.parent)}


def _forge_tokens(project: Project) -> dict[str, str]:
    """`pass_env` may hand on the token of a forge that we do not use, as for its package registry."""
    if ":" in (kind := project.settings.forge.kind or ""):
        # A worker opens no forge, so its class is asked too.
        with suppress(ImportError, AttributeError, ValueError, TypeError):
            withhold(pkgutil.resolve_name(kind).secret_variables)
    passed = () if kind == "gitea" else project.settings.workspace.pass_env

    def is_token(name: str) -> bool:
        of_a_forge = _FORGE_NAME.search(name) or (_OTHER_FORGE_NAME.search(name) and name not in passed)
        return name in _forge_variables or (bool(of_a_forge) and is_secret_name(name))

    return {name: value for name, value in os.environ.items() if is_token(name)}


def command_env(project: Project, cwd: Path) -> dict[str, str]:
    """For gates, set-up and agents' commands, which get no credential but those in `[workspace] pass_env`."""
    env = agent_env(project, cwd)
    passed = {"PATH", "HOME", "PWD", "GIT_CEILING_DIRECTORIES", WORKTREE_MARK, *project.settings.workspace.pass_env}
    keys = {agent.api_key_env for agent in project.settings.agents.values()}
    key_values = [value for name, value in env.items() if name in keys and len(value) >= _SHORTEST_TOKEN]
    harmless = redact("".join(f"\n{name}={value}\n" for name, value in env.items()))

    def is_credential(name: str, value: str) -> bool:
        by_name = name in keys or is_secret_name(name)
        by_shape = f"\n{name}={value}\n" not in harmless or bool(_CREDENTIAL_SHAPE.search(value))
        return by_name or by_shape or any(key in value for key in key_values)

    return {name: value for name, value in env.items() if name in passed or not is_credential(name, value)}
