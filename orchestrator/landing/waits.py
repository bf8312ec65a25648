"""Why leaves in the merge queue wait, and when the forge is next asked about them."""

import time
from collections import Counter

from orchestrator.changes.stopping import Stuck
from orchestrator.leaf import events
from orchestrator.leaf.stages import LANDING
from orchestrator.runs.context import RunContext

# A forge may show a merge late, or turn one down for a moment. After this many it is not going to.
_FRUITLESS_TRIES = 8


class QueueTimers:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._fruitless: Counter[int] = Counter()
        self.poll_at: float | None = None

    @property
    def poll_due(self) -> bool:
        return self.poll_at is not None and time.monotonic() >= self.poll_at

    def poll(self) -> None:
        self.poll_at = time.monotonic() + self._run.target.poll_s

    def note(self, leaf: int, reason: str) -> None:
        """Record the reason, and tell it if it is new."""
        self._fruitless.pop(leaf, None)
        if reason != self._run.store.own(leaf).reason:
            self._run.store.apply_own(leaf, events.QueueWaits(reason))
            self._run.tell(leaf, "waits", reason)

    def no_progress(self, leaf: int, reason: str) -> None:
        """Try again after a while. In the end the leaf fails for this reason."""
        self._run.store.own(leaf)
        self._fruitless[leaf] += 1
        if self._fruitless[leaf] >= _FRUITLESS_TRIES:
            del self._fruitless[leaf]
            raise Stuck(reason, redo=LANDING)
        self.poll()
