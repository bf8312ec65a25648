"""Leaves that are red in the same way take turns at `fix`, so that the first shows whether a fix can help."""

import asyncio
from types import TracebackType
from weakref import WeakValueDictionary

from orchestrator.core.errors import StepFailed
from orchestrator.runs.blame import blaming, has_stopped_another, note_refusal
from orchestrator.runs.context import RunContext

_LOCKS: WeakValueDictionary[tuple[RunContext, str], asyncio.Lock] = WeakValueDictionary()


class FixTurn:
    """Enter it around a leaf's gates and their fixes."""

    def __init__(self, run: RunContext, leaf: int) -> None:
        self._run, self._leaf = run, leaf
        self._held: asyncio.Lock | None = None

    async def __aenter__(self) -> "FixTurn":
        return self

    async def take(self, failure: StepFailed) -> None:
        """Before a fix is paid for. Raises `SetupFault` if this failure has outlasted another leaf's fixes."""
        if not failure.refusal:
            self._release()
            return
        lock = _LOCKS.setdefault((self._run, failure.refusal), asyncio.Lock())
        if lock is not self._held:
            self._release()
            await lock.acquire()
            self._held = lock
        if has_stopped_another(self._run, self._leaf, failure.refusal):
            async with blaming(self._run, self._leaf, failure):
                pass

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """The next in turn must find how this one ended, and its stop is recorded only later."""
        try:
            if error is None:
                note_refusal(self._run, self._leaf, "")
            elif isinstance(error, StepFailed) and error.refusal:
                note_refusal(self._run, self._leaf, error.refusal)
        finally:
            self._release()

    def _release(self) -> None:
        if self._held:
            self._held.release()
            self._held = None
