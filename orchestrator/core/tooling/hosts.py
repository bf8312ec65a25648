"""Hosts and ports, as `[workspace] hosts` and our proxy write them. Pure."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

LOOPBACK = "localhost"
_PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"[a-z0-9_.-]+|[0-9a-f:]+")
_URL = re.compile(r"https?://[^\s\"'<>,|]+")


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"


def endpoint_of(url: str) -> Endpoint:
    """Where a URL, or `//host:port`, leads. Raises `ValueError` if it names no host and port."""
    parts = urlsplit(url)
    host, port = (parts.hostname or "").rstrip("."), parts.port or _PORTS.get(parts.scheme)
    if not (port and _NAME.fullmatch(host)):
        raise ValueError("it names no host and port")
    if host in ("127.0.0.1", "::1"):
        host = LOOPBACK
    return Endpoint(host, port)


def endpoints_in(text: str) -> set[str]:
    """Those of the URLs in a text."""
    found = set()
    for url in _URL.findall(text):
        with suppress(ValueError):
            found.add(str(endpoint_of(url)))
    return found


def patterns_of(entry: str) -> set[str]:
    """What an entry of `[workspace] hosts` allows. With no port, that is 80 and 443."""
    name = entry.removeprefix("*.")
    star = entry.removesuffix(name)
    with suppress(ValueError):
        if not re.search(r"[/@?#\s]", name):
            return {f"{star}{endpoint_of(f'{scheme}://{name}')}" for scheme in _PORTS}
    raise ValueError(f"`hosts` has `{entry}`, which is not like `example.com`, `*.example.com` or `example.com:8080`")


def is_allowed(endpoint: Endpoint, patterns: Collection[str]) -> bool:
    name = str(endpoint)
    return name in patterns or any(name.endswith(pattern[1:]) for pattern in patterns if pattern.startswith("*."))
