"""How the user's Claude Code and Codex log in. Of the user's own configuration, this alone is taken."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.core.errors import SetupFault
from orchestrator.core.secrets.redaction import is_secret_name, learn_secret

_PROXIES = "(?i:(https?|all|no)_proxy$)"
_CLAUDE_VARIABLES = f"ANTHROPIC_|CLAUDE_|{_PROXIES}"
# The variables that each of Claude Code's switches makes it need.
_CLAUDE_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "AWS_",
    "CLAUDE_CODE_USE_MANTLE": "AWS_",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS_",
    "CLAUDE_CODE_USE_VERTEX": "GOOGLE_|GCLOUD_|CLOUDSDK_|CLOUD_ML_|VERTEX_",
    "CLAUDE_CODE_USE_FOUNDRY": "AZURE_",
}
# What counts as a login in the `env` of its settings, beside those.
_CLAUDE_LOGIN_SETTINGS = (
    f"ANTHROPIC_|CLAUDE_CODE_(USE_|SKIP_\\w+_AUTH|OAUTH_|API_KEY_|CLIENT_)|NODE_EXTRA_CA_CERTS|{_PROXIES}"
)
_CLAUDE_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")


@dataclass(frozen=True)
class Login:
    variables: dict[str, str]
    """For the program's environment."""
    settings: dict[str, Any] = field(default_factory=dict)
    """In the program's own terms. They hold no secret, since they go on its command line."""


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def claude_login(env: dict[str, str]) -> Login:
    """From our environment, and from the user's `settings.json`."""
    theirs = _read(claude_home() / "settings.json", json.loads)
    their_env = {name: str(value) for name, value in (theirs.get("env") or {}).items()}
    clouds = [names for switch, names in _CLAUDE_CLOUDS.items() if (env | their_env).get(switch)]
    variables = _matching(env, _CLAUDE_VARIABLES, *clouds) | _matching(their_env, _CLAUDE_LOGIN_SETTINGS, *clouds)
    for name in filter(is_secret_name, variables):
        learn_secret(variables[name])
    # The program would run them in the worktree, where a relative path names a file that an agent can write.
    helpers = {name: f"cd ~ && {theirs[name]}" for name in _CLAUDE_HELPERS if theirs.get(name)}
    return Login(variables, helpers)


def codex_login(env: dict[str, str], *, own_provider: bool) -> Login:
    """With `own_provider`, also the provider that the user's `config.toml` chooses, such as Bedrock or a gateway."""
    variables = _matching(env, f"CODEX_|{_PROXIES}")
    theirs = _read(codex_home() / "config.toml", tomllib.loads) if own_provider else {}
    name = theirs.get("model_provider", "openai")
    if name == "openai":
        return Login(variables)
    provider = dict(theirs.get("model_providers", {}).get(name, {}))
    if token := provider.pop("experimental_bearer_token", None):
        learn_secret(token)
        provider["env_key"] = "CODEX_PROVIDER_TOKEN"
        variables["CODEX_PROVIDER_TOKEN"] = token
    for number, (header, value) in enumerate(provider.pop("http_headers", {}).items()):
        provider.setdefault("env_http_headers", {})[header] = f"CODEX_PROVIDER_HEADER_{number}"
        variables[f"CODEX_PROVIDER_HEADER_{number}"] = value
    if "auth" in provider:  # A helper, which must not start in the worktree either.
        provider["auth"] = {"cwd": str(Path.home())} | provider["auth"]
    named = [provider.get("env_key"), *provider.get("env_http_headers", {}).values()]
    variables |= {variable: env[variable] for variable in named if variable in env}
    learn_secret(variables.get(provider.get("env_key", ""), ""))  # Its name need not look like a secret's.
    if "bedrock" in name:
        variables |= _matching(env, "AWS_")
    return Login(variables, {"model_provider": name} | ({"model_providers": {name: provider}} if provider else {}))


def _matching(env: dict[str, str], *patterns: str) -> dict[str, str]:
    return {name: value for name, value in env.items() if re.match("|".join(patterns), name)}


def _read(file: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return dict(parse(file.read_text("utf-8-sig")))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise SetupFault(f"cannot read the login from {file}: {error}", "Mend that file.") from None
