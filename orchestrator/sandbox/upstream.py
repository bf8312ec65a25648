"""The user's own HTTP proxy, through which ours goes on. Its login stays outside the sandbox."""

import asyncio
import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orchestrator.core.errors import SetupFault
from orchestrator.core.tooling.hosts import Endpoint, endpoint_of

# In the order in which they count, each in lower and then in upper case.
_VARIABLES = {
    "http": ("http_proxy", "all_proxy", "pip_proxy", "npm_config_proxy", "cargo_http_proxy"),
    "https": ("https_proxy", "all_proxy", "pip_proxy", "npm_config_https_proxy", "cargo_http_proxy"),
}
# Where no variable names one, it may stand in the settings of pip, npm or cargo.
_FILES = (
    *("~/.config/pip/pip.conf", "~/.pip/pip.conf", "~/.npmrc", "~/.cargo/config.toml"),
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"),
)
_SETTING = re.compile(r"^[ \t]*(?:https-)?proxy[ \t]*[=:][ \t]*[\"']?([^\s\"']+[.:][^\s\"']+)", re.M)


@dataclass(frozen=True)
class Upstream:
    endpoint: Endpoint
    tls: bool
    login: tuple[tuple[bytes, bytes], ...]
    """The header that carries it, if there is one."""

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(*self.endpoint, ssl=self.tls or None)


def upstreams() -> dict[str, Upstream]:
    """By the scheme that each serves."""
    found = {}
    for scheme, names in _VARIABLES.items():
        spellings = (spelling for name in names for spelling in (name, name.upper()))
        if variable := next((spelling for spelling in spellings if os.environ.get(spelling)), None):
            found[scheme] = _read(variable, os.environ[variable])
    if found:
        return found
    for file in _FILES:
        with suppress(OSError):
            if setting := _SETTING.search(Path(file).expanduser().read_text("utf-8-sig", errors="replace")):
                return dict.fromkeys(_VARIABLES, _read(file, setting[1]))
    return found


def is_exempt(host: str, port: int) -> bool:
    """Whether `NO_PROXY` covers it."""
    # It takes longer to import than `status` takes to run.
    from requests.utils import should_bypass_proxies

    return bool(should_bypass_proxies(f"http://{Endpoint(host, port)}", no_proxy=None))


def _read(source: str, url: str) -> Upstream:
    if "://" not in url:
        url = f"http://{url}"
    try:
        parts, endpoint = urlsplit(url), endpoint_of(url)
        if parts.scheme not in ("http", "https"):
            raise ValueError(parts.scheme)
    except ValueError:
        remedy = "Set `http_proxy` and `https_proxy` to one, or set `[workspace] network = true`."
        raise SetupFault(f"`{source}` names no HTTP proxy, so set-up cannot go through it", remedy) from None
    if not parts.username:
        return Upstream(endpoint, parts.scheme == "https", ())
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
    return Upstream(endpoint, parts.scheme == "https", ((b"proxy-authorization", b"Basic " + login),))
