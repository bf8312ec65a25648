"""A run's link to the bus. Trouble with the bus gives one warning, and costs the run at most one long wait in a row."""

import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from orchestrator.bus import index
from orchestrator.bus.errors import BusError, DamagedLog, LockTimeoutError
from orchestrator.bus.store import Batch, Bus

T = TypeVar("T")

# After a failure, calls wait only long enough to outlast an ordinary append, until one of them succeeds.
_STUCK_TIMEOUT_MS = 50


class BusLink:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.bus = Bus(folder)
        self.turn = threading.RLock()
        """Held during a call, so that threads queue here and do not poll the bus's lock."""
        self._warn = warn
        self._warned = threading.Lock()
        self._timeout_ms = self.bus.timeout_ms
        self._damaged: list[int] | None = None
        self.unsent: deque[Callable[[Batch], object]] = deque()
        """News that nobody waits for. It goes, in order, with the next call."""

    def attempt(self, work: Callable[[Batch], T], *, strict: bool = False) -> T | None:
        """None if the bus failed. With `strict`, only a stuck lock is borne, and any other failure raises."""
        with self.turn:
            news = [self.unsent.popleft() for _ in range(len(self.unsent))]

            def after_news(batch: Batch) -> T:
                for tell in news:
                    tell(batch)
                return work(batch)

            if (now := index.stamp(self.bus.log)) == self._damaged:
                return None
            try:
                outcome = self.bus.transact(after_news)
            except BusError as error:
                if strict and not isinstance(error, LockTimeoutError):
                    raise
                self._damaged = now if isinstance(error, DamagedLog) else None
                self.bus.timeout_ms = min(self._timeout_ms, _STUCK_TIMEOUT_MS)
                self.warn_once(error)
                return None
            self.bus.timeout_ms = self._timeout_ms
            return outcome

    def warn_once(self, error: BusError) -> None:
        if self._warned.acquire(blocking=False):
            self._warn(f"{error.message}. The run goes on without the bus, and loses no work. {error.hint}".strip())
