"""Stores a JSON value without the known secrets in it, so that whoever still has those secrets gets it back exactly.

The value is stored blanked, beside a copy that is encrypted with a key made from the secrets themselves.
No key is kept anywhere.
"""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import msgspec
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id
from nacl.secret import SecretBox

from orchestrator.core.secrets.redaction import is_secret_name, learned_secrets
from orchestrator.core.secrets.search import Secret, SecretSearch
from orchestrator.core.secrets.values import in_variable

_SALT = os.urandom(argon2id.SALTBYTES)
# A guess at a secret costs some milliseconds. More would be felt where a copied file holds a thousand.
_PASSES, _MEMORY_BYTES = 2, 2**22


class _Locked(msgspec.Struct, array_like=True):
    """A JSON array, which tells it from a value with no secret. That is stored as it is."""

    blanked: str
    salt: bytes
    needs: dict[str, str]
    """The source of each secret, by its fingerprint."""
    exact: bytes


class Locker:
    """For one value that grows and is stored again and again. Each of its strings is searched once."""

    def __init__(self) -> None:
        self._known: frozenset[Secret] = frozenset()
        self._search = SecretSearch(())
        self._searched: dict[str, tuple[str, set[Secret]]] = {}

    def lock(self, value: dict[str, Any]) -> bytes:
        if (known := _known()) != self._known:
            self._known, self._search, self._searched = known, SecretSearch(known), {}
        found: set[Secret] = set()

        def blank(text: str) -> str:
            blanked, secrets = self._look_through(text)
            found.update(secrets)
            return blanked

        blanked, exact = _with_strings(value, blank), json.dumps(value).encode()
        if not found:
            return exact
        needs = {_fingerprint(secret, _SALT): secret for secret in found}
        sources = {fingerprint: secret.source for fingerprint, secret in needs.items()}
        return msgspec.json.encode(
            _Locked(json.dumps(blanked), _SALT, sources, bytes(_box(needs, _SALT).encrypt(exact)))
        )

    def _look_through(self, text: str) -> tuple[str, set[Secret]]:
        if text not in self._searched:
            data = text.encode(errors="surrogatepass")
            found = self._search.found_in(data)
            self._searched[text] = self._search.blanked(data).decode(errors="replace") if found else text, found
        return self._searched[text]


def unlock(data: bytes) -> dict[str, Any]:
    """The exact value, or the blanked one if a secret in it is no longer known. Raises `ValueError` for damage."""
    if not data.startswith(b"["):
        return dict(json.loads(data))
    try:
        locked = msgspec.json.decode(data, type=_Locked)
        # A secret may have moved to another variable, so those from the same source only go first.
        sources, have = set(locked.needs.values()), {}
        for secret in sorted(_known(), key=lambda secret: secret.source not in sources):
            if (fingerprint := _fingerprint(secret, locked.salt)) in locked.needs:
                have[fingerprint] = secret
            if len(have) == len(locked.needs):
                return dict(json.loads(_box(have, locked.salt).decrypt(locked.exact)))
    except (msgspec.DecodeError, CryptoError) as error:
        raise ValueError(str(error)) from None
    return dict(json.loads(locked.blanked))


def _known() -> frozenset[Secret]:
    return learned_secrets() | _in_variables(frozenset(os.environ.items()))


@lru_cache(maxsize=1)
def _in_variables(variables: frozenset[tuple[str, str]]) -> set[Secret]:
    named = {Secret(os.fsencode(value), name) for name, value in variables if is_secret_name(name)}
    return named.union(*(in_variable(name, value) for name, value in variables))


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_with_strings(key, change): _with_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _fingerprint(secret: Secret, salt: bytes) -> str:
    return _stretched(secret.value, salt)[:16].hex()


def _box(secrets: dict[str, Secret], salt: bytes) -> SecretBox:
    parts = [_stretched(secrets[fingerprint].value, salt)[16:] for fingerprint in sorted(secrets)]
    return SecretBox(hashlib.sha256(b"".join(parts)).digest())


@cache
def _stretched(value: bytes, salt: bytes) -> bytes:
    return argon2id.kdf(48, value, salt, opslimit=_PASSES, memlimit=_MEMORY_BYTES)
