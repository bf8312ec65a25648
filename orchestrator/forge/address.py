"""Reads a git remote's URL."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

_URL = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/:@]+@)?(?P<scp>[^/:]+):(?!//))(?P<path>.+)"
)
# People with several accounts name ssh aliases like `github.com-work`.
_GITHUB = re.compile(r"(?:www\.|ssh\.)?github\.com(?:[-_][\w-]+)?")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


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


def is_private(url: str) -> bool:
    """Whether a token that is sent there stays secret on its way."""
    with suppress(ValueError):
        parts = urlsplit(url)
        secure = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
        return secure and bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc
    return False


def parse_remote(url: str | None) -> Address:
    if not (found := _URL.fullmatch(url or "")):
        return Address()
    repo = re.search(r"([\w.-]+/[\w.-]+)$", found["path"].rstrip("/").removesuffix(".git"))
    by_ssh = not found[0].startswith(("http://", "https://"))
    return Address((found["host"] or found["scp"]).lower(), repo[1] if repo else None, by_ssh)
