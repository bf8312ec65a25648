"""Keeps secrets out of transcripts and posts, and terminal escapes out of what we print."""

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from orchestrator.core.secrets.search import Secret, SecretSearch

_SECRET_NAME = re.compile(
    # Words that may be run together with the one before, as in PGPASSWORD and _AUTHTOKEN.
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|PRIVATE|SECRET|SIGNING)_?KEY)\d*(?:_|$)"
    r"|(?:^|_)PAT(?:_|$)|(?:^|_)(?:PASS|SSHPASS|CREDS|AUTH|AUTHORIZATION|JWT|COOKIE)$|_(?:KEY|KEY_ID|PWD|PW)$",
    re.I,
)
_SECRET_SHAPE = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|sk-[\w-]{20,}|AKIA[A-Z0-9]{16}|xox[abprs]-[\w-]{10,})"
    r"|\b(?:glpat-[\w-]{20,}|(?:npm|hf|[sr]k_live)_[A-Za-z0-9]{24,}|pypi-AgE[\w-]{20,}|AIza[\w-]{35})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]{0,20000}?-----END [A-Z ]*PRIVATE KEY-----"
)
_LOGIN = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+(?=@)")
_REMOTE_LOGIN = re.compile(rf"{_LOGIN.pattern}(?!@(?:localhost|127\.0\.0\.1|\[::1\])?(?![\w.@\[-]))")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[.:/-]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_learned: set[Secret] = set()


@cache
def is_secret_name(name: str) -> bool:
    """Whether an environment variable is named like a credential."""
    return bool(_SECRET_NAME.search(_CAMEL_HUMP.sub("_", name)))


def learn_secret(value: str) -> None:
    """Redact this value from now on: for a secret that is not in the environment under a telling name."""
    _learned.add(Secret(_as_bytes(value.strip()), "a key or token of this run"))


def learn_secrets(secrets: Iterable[Secret]) -> None:
    _learned.update(secrets)


def learned_secrets() -> frozenset[Secret]:
    return frozenset(_learned)


def redact(text: str, *, keep_local_logins: bool = False) -> str:
    """The text without any secret that we hold, in any common encoding, or that we can know by its shape.

    `keep_local_logins` is for commands that are yet to run: they make up a login for a server on their own loopback.
    """
    return _redacted(text, _search_now(), keep_local_logins)


def _search_now() -> SecretSearch:
    variables = frozenset(os.environ.get(name, "") for name in filter(is_secret_name, os.environ))
    return _search(learned_secrets(), variables)


def _redacted(text: str, search: SecretSearch, keep_local_logins: bool) -> str:
    blanked = search.blanked(_as_bytes(text))
    logins = _REMOTE_LOGIN if keep_local_logins else _LOGIN
    return _SECRET_SHAPE.sub("[redacted]", logins.sub("[redacted]", blanked.decode(errors="surrogatepass")))


@lru_cache(maxsize=2)
def _search(learned: frozenset[Secret], variables: frozenset[str]) -> SecretSearch:
    return SecretSearch([*learned, *(Secret(_as_bytes(value), "a variable") for value in variables)])


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def without_secrets(value: Any, *, keep_local_logins: bool = False) -> Any:
    """A JSON value with every string in it redacted."""
    search = _search_now()

    def clean(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: clean(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(clean, part))
        return _redacted(part, search, keep_local_logins) if isinstance(part, str) else part

    return clean(value)


def printable(text: str) -> str:
    """The text with no character that could steer a terminal. Line feeds and tabs stay."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))
