"""Where GitHub is, and who we are there."""

import os
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

from github import Auth

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import ForgeSettings, Project
from orchestrator.forge.address import parse_remote
from orchestrator.forge.rest import usable_token

_GH = "`gh auth token`"


def find_api(settings: ForgeSettings, remote_url: str | None) -> str:
    address = parse_remote(remote_url)
    # A guess could send the token of one site to another.
    if not settings.api_url and "." in address.host and not address.github_api:
        raise UsageError(
            f"the remote `{settings.remote}` is on {address.host}, not on github.com",
            f'For GitHub Enterprise, set `api_url = "https://{address.host}/api/v3"` under [forge].'
            + ' For an SSH alias of github.com, set it to "https://api.github.com".' * address.by_ssh,
        )
    return settings.api_url or address.github_api or "https://api.github.com"


def site_of(api_url: str) -> str:
    """The address of the pages and of git."""
    api = urlsplit(api_url)
    has_own_host = api.hostname == "api.github.com" or (api.hostname or "").endswith(".ghe.com")
    host = api.netloc.lower()
    return f"{api.scheme}://{host.removeprefix('api.') if has_own_host else host}"


def find_auth(project: Project, host: str) -> tuple[Auth.Token | Auth.AppAuth, str]:
    """The credential, and the name of its source."""
    if app_id := project.settings.forge.app_id:
        return _app(project, app_id), f"GitHub App {app_id}"
    enterprise = () if host == "github.com" else ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    for name in (*enterprise, "GITHUB_TOKEN", "GH_TOKEN"):
        if token := os.environ.get(name, "").strip():
            return Auth.Token(usable_token(token, name)), name
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["gh", "auth", "token", "--hostname", host]
        gh = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=False)
        if not gh.returncode and gh.stdout.strip():
            return Auth.Token(usable_token(gh.stdout.strip(), _GH)), _GH
    raise UsageError(
        f"there is no token for {host}",
        "Set GITHUB_TOKEN or GH_TOKEN, run `gh auth login`, or set `app_id` and `app_key_file` under [forge].",
    )


def _app(project: Project, app_id: int) -> Auth.AppAuth:
    file = project.settings.forge.app_key_file
    hint = "Name the App's .pem file in [forge] app_key_file, or put its text in GITHUB_APP_PRIVATE_KEY."
    try:
        key = project.path(file).read_text("ascii", "replace") if file else os.environ.get("GITHUB_APP_PRIVATE_KEY")
    except OSError as error:
        raise UsageError(f"cannot read the key of GitHub App {app_id} in {file}: {error.strerror}", hint) from None
    if not key:
        raise UsageError(f"GitHub App {app_id} has no private key", hint)
    auth = Auth.AppAuth(app_id, key)
    try:
        auth.create_jwt()
    except Exception:  # PyJWT and cryptography raise several kinds, and some quote the key.
        raise UsageError(f"the key of GitHub App {app_id} is not an RSA private key in PEM", hint) from None
    return auth
