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

    @property
    def on_github(self) -> bool:
        return bool(_GITHUB.fullmatch(self.host))


def parse_remote(url: str | None) -> Address:
    if not (found := _URL.fullmatch(url or "")):
        return Address()
    repo = re.search(r"([\w.-]+/[\w.-]+)$", found["path"].rstrip("/").removesuffix(".git"))
    return Address((found["host"] or found["scp"]).lower(), repo[1] if repo else None)
