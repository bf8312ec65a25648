"""A time limit that does not count the time for which this process was suspended.

Programs that we started work on through a Ctrl-Z. On waking, what they finished meanwhile must be read, not timed out.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

_TICK_S = 1.0
# A tick that comes later than this found the process suspended.
_LATE_S = 1.0


class Clock:
    def __init__(self, limit_s: float) -> None:
        self._left_s = limit_s
        self._timeout = asyncio.timeout(None)
        self._next: asyncio.TimerHandle | None = None
        self._since = 0.0

    @property
    def expired(self) -> bool:
        return self._timeout.expired()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` at the limit. Use it once."""
        async with self._timeout:
            self._start()
            try:
                yield
            finally:
                self._stop()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _start(self) -> None:
        loop = asyncio.get_running_loop()
        self._since = loop.time()
        self._next = loop.call_later(min(_TICK_S, self._left_s), self._tick)

    def _stop(self) -> None:
        if self._next:
            self._next.cancel()
            self._next = None
            passed_s = asyncio.get_running_loop().time() - self._since
            self._left_s -= passed_s if passed_s <= _TICK_S + _LATE_S else 0

    def _tick(self) -> None:
        self._stop()
        if self._left_s > 0:
            self._start()
        else:
            self._timeout.reschedule(asyncio.get_running_loop().time())
