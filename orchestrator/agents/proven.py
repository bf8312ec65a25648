"""Which roles and models have ever given an answer under today's settings.

A rejected request is the set-up's fault until they have. The marks are files, so they hold across runs and workers.
"""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from orchestrator.core.roles import Role
from orchestrator.core.settings import AgentSettings


class Proven:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "answered"
        self._open: dict[tuple[Role, AgentSettings], set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def attempt(self, role: Role, agent: AgentSettings) -> Iterator[asyncio.Event]:
        """Surrounds a call. The event is set once the call can prove nothing more."""
        over = asyncio.Event()
        self._open[role, agent].add(over)
        try:
            yield over
        finally:
            self._open[role, agent].remove(over)
            over.set()

    def add(self, role: Role, agent: AgentSettings, model: str | None) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._mark(role, agent, model).touch()

    async def holds(self, role: Role, agent: AgentSettings, model: str | None) -> bool:
        """Waits for the like calls that are under way, since any of them may yet be answered."""
        mark = self._mark(role, agent, model)
        for over in list(self._open[role, agent]):
            if not mark.exists():
                await over.wait()
        return mark.exists()

    def _mark(self, role: Role, agent: AgentSettings, model: str | None) -> Path:
        return self._folder / f"{role}-{hashlib.sha256(msgspec.json.encode([agent, model])).hexdigest()[:16]}"
