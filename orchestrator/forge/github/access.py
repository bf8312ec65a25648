"""Where GitHub is, and who we are there."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from github import Auth

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.forge.address import is_private, parse_remote


@dataclass(frozen=True)
class GitHubSite:
    repo: str
    api_url: str

    @property
    def host(self) -> str:
        """The host of its pages and of git."""
        host = urlsplit(self.api_url).hostname or ""
        return host.removeprefix("api.") if host == "api.github.com" or host.endswith(".ghe.com") else host

    def page(self, path: str) -> str:
        """The address of one of the repository's pages."""
        api = urlsplit(self.api_url)
        port = f":{api.port}" if api.port else ""
        return f"{api.scheme}://{self.host}{port}/{self.repo}/{path}"

    def may_get_token(self, url: str) -> bool:
        """Whether a git URL is on this site, by a way that keeps a token secret."""
        return is_private(url) and urlsplit(url).hostname == self.host


def find_site(project: Project, remote_url: str | None) -> GitHubSite:
    settings, address = project.settings.forge, parse_remote(remote_url)
    if not (repo := settings.repo or address.repo):
        raise UsageError(
            f"the remote `{settings.remote}` names no GitHub repository", 'Set `repo = "owner/name"` under [forge].'
        )
    # A guess could send the token of one site to another.
    if not settings.api_url and "." in address.host and not address.github_api:
        raise UsageError(
            f"the remote `{settings.remote}` is on {address.host}, not on github.com",
            f'For GitHub Enterprise, set `api_url = "https://{address.host}/api/v3"` under [forge].'
            + ' For an SSH alias of github.com, set it to "https://api.github.com".' * address.by_ssh,
        )
    api_url = (settings.api_url or address.github_api or "https://api.github.com").rstrip("/")
    if not is_private(api_url):
        raise UsageError("[forge] api_url must be an https:// address with no user or password in it")
    return GitHubSite(repo, api_url)


def find_auth(project: Project, site: GitHubSite) -> tuple[Auth.Token | Auth.AppAuth, str]:
    """The credential, and the name of its source."""
    if app_id := project.settings.forge.app_id:
        return _app(project, app_id), f"GitHub App {app_id}"
    enterprise = () if site.host == "github.com" else ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    for name in (*enterprise, "GITHUB_TOKEN", "GH_TOKEN"):
        if token := os.environ.get(name, "").strip():
            return _token(token, name)
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["gh", "auth", "token", "--hostname", site.host]
        gh = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30, check=False)
        if not gh.returncode and gh.stdout.strip():
            return _token(gh.stdout.strip(), "`gh auth token`")
    raise UsageError(
        f"there is no token for {site.host}",
        "Set GITHUB_TOKEN or GH_TOKEN, run `gh auth login`, or set `app_id` and `app_key_file` under [forge].",
    )


def _token(token: str, source: str) -> tuple[Auth.Token, str]:
    # The HTTP library would quote such a value in its error.
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{source} holds characters that no token has", "Copy the token again.")
    return Auth.Token(token), source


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
