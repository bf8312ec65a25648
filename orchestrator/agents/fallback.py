"""What `[agents.fallback]` needs to take over: which quotas are spent, and a checkpoint and a bill of its own."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import msgspec

from orchestrator.agents.call import Meter, Record, Tab
from orchestrator.core.disk import write_whole
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import FALLBACK

# A refusal costs nothing, and a person may have bought more. So a spent quota is tried again after this long at most.
_ASK_AGAIN_S = 900


class SpentQuotas:
    """The marks are files, so they hold across runs."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "quotas"

    def has(self, agent: AgentSettings) -> bool:
        try:
            return time.time() < float(self._mark(agent).read_text())
        except FileNotFoundError:
            return False

    def add(self, agent: AgentSettings, until: float | None) -> None:
        latest = time.time() + _ASK_AGAIN_S
        write_whole(self._mark(agent), str(min(until or latest, latest)).encode())

    def _mark(self, agent: AgentSettings) -> Path:
        account = [agent.backend, agent.base_url, agent.api_key_env, agent.command, agent.model]
        return self._folder / hashlib.sha256(msgspec.json.encode(account)).hexdigest()[:16]


class FallbackRecord:
    """One back end cannot go on with another's conversation, so the fallback's is kept beside the first one's."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def log(self, kind: str, text: str) -> None:
        self._record.log(kind, text)

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        self._record.save((self._record.load() or {}) | {"fallback": dict(checkpoint)})

    def load(self) -> dict[str, Any] | None:
        return (self._record.load() or {}).get("fallback")


class FallbackMeter:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def open(self, backend: str, model: str | None) -> AbstractAsyncContextManager[Tab]:
        return self._meter.open(FALLBACK + backend, model)
