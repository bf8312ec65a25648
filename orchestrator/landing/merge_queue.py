"""The leaves that this process is to land: their order, why they wait, and when the forge is next asked."""

import time
from collections import Counter
from collections.abc import Callable

from orchestrator.changes.stopping import Stuck
from orchestrator.landing.repair_turns import Turns, place
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stages import LANDING
from orchestrator.runs.context import RunContext
from orchestrator.runs.store import Records

# A forge may show a merge late, or turn one down for a moment. After this many it is not going to.
_FRUITLESS_TRIES = 8


class MergeQueue:
    def __init__(self, run: RunContext, wanted: Callable[[int], bool], *, watch: bool) -> None:
        self._run, self._covers = run, wanted
        self.watch = watch
        """Whether an approval is worth waiting for."""
        self._fruitless: Counter[int] = Counter()
        self.poll_at: float | None = None
        self.clashing: set[int] = set()
        """The leaves that were red when merged, and wait for another's repair before they are tried again."""

    def ready(self, records: Records) -> list[LeafRecord]:
        journal = self._run.journal
        ready = [record for record in records.values() if record.state == "ready" and record.member]
        wanted = [record for record in ready if self._wanted(record.id)]
        ours = [
            record for record in wanted if record.claim.owner == journal.owner or not journal.alive(record.claim.owner)
        ]
        return sorted(ours, key=place)

    def take(self) -> tuple[Records, list[LeafRecord]]:
        """Become the owner of the ready leaves. Returns all records as they were, and those leaves in order."""
        store, journal = self._run.store, self._run.journal
        with journal.db.transaction():
            records = store.all()
            ready = self.ready(records)
            for record in ready:
                if record.claim.owner != journal.owner:
                    store.apply(record.id, events.Queued(journal.owner))
        return records, ready

    def _wanted(self, leaf: int) -> bool:
        return self._covers(leaf) and leaf not in self._run.set_aside

    def turns(self) -> Turns:
        return Turns(self._run, self._wanted)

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
