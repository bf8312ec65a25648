"""Git over the network, with Gitea's token."""

from urllib.parse import urlsplit

from orchestrator.forge.gitea.client import TOKEN, Client
from orchestrator.forge.remote import TokenRemote
from orchestrator.git.repository import Git


class Remote(TokenRemote):
    forge = "Gitea"

    def __init__(self, client: Client, git: Git) -> None:
        self._client = client
        super().__init__(git, client.settings, client.repo, f"{client.site}/{client.repo}.git")

    def _token_for(self, url: str) -> tuple[str, str] | None:
        is_on_site = urlsplit(url.lower())[:2] == urlsplit(self._client.site.lower())[:2]
        return (self._client.token(), TOKEN) if is_on_site else None

    def pull_head(self, number: int) -> str:
        """The last commit that a pull request had while it was open. The API gives its branch's newest instead."""
        return self._run(self.url, "ls-remote", "--", self.url, f"refs/pull/{number}/head").partition("\t")[0]
