"""Reads a git remote's URL."""

import re
from dataclasses import dataclass

_URL = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/:@]+@)?(?P<scp>[^/:]+):(?!//))(?P<path>.+)"
)
# People with several accounts name ssh aliases like `github.com-work`.
_GITHUB = re.compile(r"(?:www\.|ssh\.)?github\.com(?:[-_][\w-]+)?")


@dataclass(frozen=True)
class Address:
    host: str = ""
    """Empty for a path."""
    repo: str | None = None
    by_ssh: bool = False
    """Then the host may be an alias from ssh's own settings, and no server's name."""

    @property
    def on_github(self) -> bool:
        return bool(_GITHUB.fullmatch(self.host))

    @property
    def github_api(self) -> str | None:
        """The API of a host that is known to be run by GitHub."""
        if self.on_github:
            return "https://api.github.com"
        return f"https://api.{self.host}" if re.fullmatch(r"[\w-]+\.ghe\.com", self.host) else None


def parse_remote(url: str | None) -> Address:
    if not (found := _URL.fullmatch(url or "")):
        return Address()
    repo = re.search(r"([\w.-]+/[\w.-]+)$", found["path"].rstrip("/").removesuffix(".git"))
    by_ssh = not found[0].startswith(("http://", "https://"))
    return Address((found["host"] or found["scp"]).lower(), repo[1] if repo else None, by_ssh)
