"""Git over the network, with GitHub's token."""

from urllib.parse import urlsplit

from orchestrator.forge.github.client import Client
from orchestrator.forge.remote import TokenRemote
from orchestrator.git.repository import Git


class Remote(TokenRemote):
    forge = "GitHub"

    def __init__(self, client: Client, git: Git) -> None:
        self._client = client
        super().__init__(git, client.settings, client.site.repo, f"https://{client.site.host}/{client.site.repo}.git")

    def _token_for(self, url: str) -> tuple[str, str] | None:
        return (self._client.token(), self._client.source) if self._client.site.may_get_token(url) else None

    def _waited_for_new_token(self, denials: int) -> bool:
        return self._client.waited_for_new_token(denials)

    def _hint(self, refusal: str) -> str:
        scope = "A change to .github/workflows/ needs a token with the `workflow` scope or Workflows permission."
        return scope if "workflow" in refusal else super()._hint(refusal)

    def _cleaned(self, url: str) -> str:
        """Also without the `www.` that GitHub redirects."""
        url = super()._cleaned(url)
        if url.startswith("http") and (parts := urlsplit(url)).netloc == "www.github.com":
            return parts._replace(netloc="github.com").geturl()
        return url
