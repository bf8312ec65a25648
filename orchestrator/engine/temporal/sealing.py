"""Encrypts and signs what a coordinator and its workers say, with a key that they share and the server never sees.

A message is bound to its kind and its dispatch, so it cannot be passed off as another step's.
"""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import Aead
from platformdirs.unix import Unix

from orchestrator.core.disk import flush
from orchestrator.core.environment import withhold
from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.redaction import learn_secret

VARIABLE = "ORCHESTRATOR_WORKER_KEY"
REMEDY = (
    "Copy the coordinator's ~/.config/orchestrator/worker.key to each worker, or give all one "
    f"{VARIABLE}. Then restart the workers, and run this again."
)
# Anyone who reads the server's history can guess at the key.
_SHORTEST_KEY = 32


class NotOurs(Exception):
    """The message was not sealed with our key for this dispatch."""


class Seal:
    def __init__(self, key: str) -> None:
        self._box = Aead(hashlib.sha256(os.fsencode(key)).digest())

    def close(self, data: bytes, purpose: str) -> bytes:
        return bytes(self._box.encrypt(data, purpose.encode()))

    def open(self, data: bytes, purpose: str) -> bytes:
        try:
            return self._box.decrypt(data, purpose.encode())
        # The second is for data that is too short to have been sealed.
        except (CryptoError, ValueError):
            raise NotOurs from None


def own_seal() -> Seal:
    """With the variable's key, or else the user's key file, which is made on first use."""
    source, key = VARIABLE, os.environ.get(VARIABLE, "").strip()
    if not key:
        file = Unix("orchestrator").user_config_path / "worker.key"
        try:
            if not file.exists():
                _make(file)
            source, key = str(file), file.read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot use {file}: {error}", f"Mend that, or set {VARIABLE}.") from None
    if len(key) < _SHORTEST_KEY:
        raise UsageError(
            f"the key in {source} has fewer than {_SHORTEST_KEY} characters", "Make one with `openssl rand -hex 32`."
        )
    learn_secret(key)
    withhold([VARIABLE])
    return Seal(key)


def _make(file: Path) -> None:
    """Of several processes that start at once, all get the first one's key."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        flush(Path(draft.name))
        with suppress(FileExistsError):
            os.link(draft.name, file)
