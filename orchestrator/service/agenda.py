"""Which runs are due, and in what order. Pure: the time is passed in.

A run ends when nothing in it can move. It then costs nothing until there is news of it, or its fault is due for a try.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.core.errors import OrchestratorError, PausedUntil
from orchestrator.engine.budget import LeafOverBudget, RunOverBudget
from orchestrator.engine.spending import DAY_S

AUDIT = 0
"""Stands for the audit among the epics' numbers."""
# A fault that is mended is noticed within this time.
_LONGEST_WAIT_S = 3600
# No feed tells of a lifted rule or a resolved thread, so a run with open pull requests looks again after these waits.
_LOOKS_S = (120, 600, 3600)
# Nor does one tell of pushes or other repositories. One idle run is looked at this often, and each at most hourly.
_SWEEP_S, _SWEEP_EACH_S = 600, 3600


@dataclass(frozen=True)
class Ending:
    """How one sitting of a run ended."""

    done: bool = False
    cancelled: bool = False
    halt: OrchestratorError | None = None
    signature: str = ""
    """Of `halt`. Runs that met the same fault have the same one."""
    paid: bool = False
    watched: frozenset[int] = frozenset()
    """The issues and pull requests whose change may let it move."""
    behind: frozenset[int] = frozenset()
    """Other runs' leaves that it waits for."""
    has_ready: bool = False


@dataclass
class Entry:
    number: int
    added_at: float
    by_label: bool = False
    has_news: bool = False
    """It then starts whatever holds the others back, since it may only have something to land or to answer."""
    is_running: bool = False
    ending: Ending | None = None
    ended_at: float = 0
    look_at: float = math.inf
    looks: int = 0
    changed: frozenset[int] | None = frozenset()
    """What the forge has named while it ran."""


@dataclass
class Outage:
    """One fault, however many runs have met it."""

    tries: int = 0
    met_at: float = 0
    retry_at: float = 0
    is_timed: bool = False
    """A quota or the day's budget, which every run would meet."""


def wait_after(tries: int, first_s: float, longest_s: float = _LONGEST_WAIT_S) -> float:
    return min(first_s * 2.0 ** min(tries, 30), max(longest_s, first_s))


def audit_is_due(audit_at: str, last_at: float, now: float) -> bool:
    """A night that was missed is made up for, but the very first audit waits for its hour."""
    hours, minutes = map(int, audit_at.split(":"))
    today = now // DAY_S * DAY_S + hours * 3600 + minutes * 60
    if today <= now:
        return last_at < today
    return 0 < last_at < today - DAY_S


class Agenda:
    def __init__(self, poll_s: float, now: float) -> None:
        self.poll_s = poll_s
        self.entries: dict[int, Entry] = {}
        self._outages: dict[str, Outage] = {}
        self._swept_at = now

    def add(self, number: int, now: float) -> Entry:
        return self.entries.setdefault(number, Entry(number, now))

    def wake(self, entry: Entry) -> None:
        entry.has_news, entry.looks = True, 0

    def hear(self, changed: frozenset[int] | None) -> None:
        for entry in self.entries.values():
            if entry.is_running:
                entry.changed = None if changed is None or entry.changed is None else entry.changed | changed
            elif _concerns(entry, changed):
                self.wake(entry)

    def hear_of_leaves(self, leaves: Collection[int] | None) -> None:
        """These leaves have landed or stopped, and so have let go of their files. None stands for any."""
        for entry in self.entries.values():
            behind = entry.ending.behind if entry.ending else frozenset()
            if behind and (leaves is None or not behind.isdisjoint(leaves)):
                self.wake(entry)

    def try_faults_again(self) -> None:
        self._outages.clear()

    def begin(self, entry: Entry) -> None:
        entry.is_running, entry.has_news, entry.changed, entry.look_at = True, False, frozenset(), math.inf

    def end(self, entry: Entry, ending: Ending, now: float) -> float | None:
        """Returns when its fault is tried again, if it has one that time may mend."""
        before = entry.ending
        entry.is_running, entry.ending, entry.ended_at = False, ending, now
        if _concerns(entry, entry.changed):
            self.wake(entry)
        if ending.has_ready and entry.looks < len(_LOOKS_S):
            entry.look_at, entry.looks = now + _LOOKS_S[entry.looks], entry.looks + 1
        met = self._runs_by_fault()
        self._outages = {signature: outage for signature, outage in self._outages.items() if signature in met}
        if not ending.halt:
            return None
        outage = self._outages.setdefault(ending.signature, Outage())
        outage.met_at = now
        outage.is_timed = isinstance(ending.halt, PausedUntil) and entry.number != AUDIT
        if now >= outage.retry_at:
            is_again = before is not None and before.signature == ending.signature
            self._put_off(outage, ending, now, is_again=is_again)
        return None if outage.retry_at == math.inf else outage.retry_at

    def _put_off(self, outage: Outage, ending: Ending, now: float, *, is_again: bool) -> None:
        halt = ending.halt
        outage.tries = 1 if ending.paid else outage.tries + 1
        outage.retry_at = now + wait_after(outage.tries, self.poll_s)
        if isinstance(halt, PausedUntil):
            outage.retry_at = max(outage.retry_at, halt.until or 0)
        elif isinstance(halt, RunOverBudget | LeafOverBudget):
            outage.retry_at = math.inf
        elif ending.paid and is_again:  # Trying this one is not free.
            outage.retry_at = now + DAY_S

    def due(self, now: float) -> list[Entry]:
        """Those with news first, then begun work, then new work, then those whose fault has lasted."""
        self._sweep(now)
        counts = self._runs_by_fault()
        waiting = {signature: outage for signature, outage in self._outages.items() if now < outage.retry_at}
        # A fault that has met two runs would meet the next.
        shared = [outage for name, outage in waiting.items() if outage.is_timed or counts.get(name, 0) > 1]
        found = []
        for entry in self.entries.values():
            ending = entry.ending
            if entry.is_running:
                continue
            if entry.has_news or now >= entry.look_at:
                found.append((0, entry))
            elif ending is None:
                if not any(outage.is_timed or outage.met_at >= entry.added_at for outage in shared):
                    found.append((2, entry))
            elif ending.halt and ending.signature not in waiting and not any(each.is_timed for each in shared):
                found.append((1 if isinstance(ending.halt, PausedUntil) else 3, entry))
        return [entry for _, entry in sorted(found, key=lambda pair: (pair[0], pair[1].ended_at))]

    def _runs_by_fault(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for entry in self.entries.values():
            if entry.ending and entry.ending.halt:
                counts[entry.ending.signature] = counts.get(entry.ending.signature, 0) + 1
        return counts

    def _sweep(self, now: float) -> None:
        if now < self._swept_at + _SWEEP_S:
            return
        self._swept_at = now
        idle = [each for each in self.entries.values() if each.ending and not each.ending.halt and not each.is_running]
        oldest = min((each for each in idle if each.number != AUDIT), key=lambda entry: entry.ended_at, default=None)
        if oldest and now >= oldest.ended_at + _SWEEP_EACH_S:
            oldest.look_at = now


def _concerns(entry: Entry, changed: frozenset[int] | None) -> bool:
    if entry.ending is None or entry.number == AUDIT:
        return False
    return changed is None or entry.number in changed or not changed.isdisjoint(entry.ending.watched)
