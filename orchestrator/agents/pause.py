"""The pause that all calls to one endpoint share, and who is to blame when a call's tries run out.

A busy answer closes the endpoint for a while. Then one call probes it while the others wait, and the probe is the
call that has been turned away least. A call therefore spends its last try only after another has been answered, or
when no other can go instead. That is what tells one call's trouble from a storm, and a storm from an outage.

A rate limit that names its wait is a queue: the call that has waited longest is the probe, so that a large request
is not starved by small ones.
"""

import asyncio
import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from orchestrator.agents.failures import Failure

# A busy answer comes at once. A probe that has lasted this long is at work, and a program may work for half an hour.
PROBE_S = 5.0
# Lanes start their calls within moments of each other. A last try waits this long for one of them to go first.
COMPANY_S = 3.0
# The back-off doubles twice and no more: every waiting call has a turn to probe, so the pauses add up.
MOST_DOUBLINGS = 2
# A longer `retry-after` is a quota by another name, and a person should hear of it.
LONGEST_WAIT_S = 3600
# After so many named waits in a row with no call answered, over an hour by default, the limit is an outage.
MOST_WAITS = 60
# So many of them last just as long as they say. The rest last at least the back-off.
_BELIEVED_WAITS = 10


def back_off(first_s: float, failures: int) -> float:
    """The wait after so many failures in a row, with up to a quarter more as jitter."""
    return first_s * 2.0 ** min(failures - 1, MOST_DOUBLINGS) * random.uniform(1, 1.25)


@dataclass(eq=False)
class Caller:
    """One call, as the endpoint sees it."""

    sent_at: float = 0
    troubled_since: float = 0
    """When the first of the `refusals` was asked for."""
    refusals: list[float] = field(default_factory=list)
    """When it was turned away, since its last finished turn."""
    company: set["Caller"] = field(default_factory=set)
    """All that were turned away in the same spell as it last was, itself too."""
    spent: bool = False
    queued_at: float = math.inf
    """When a rate limit first told it to wait, since its last answer."""

    def forgive(self) -> None:
        self.spent = False
        self.refusals.clear()


class Pause:
    def __init__(self, first_wait_s: float) -> None:
        self._first_wait_s = first_wait_s
        self._callers: set[Caller] = set()
        self._queue: list[Caller] = []
        self._spell: set[Caller] = set()
        self._pauses = 0
        self._waits = 0
        """Pauses since any call was last answered."""
        self._until = self._refused_at = self._answered_at = self._answered_sent_at = -math.inf
        self._probe: Caller | None = None
        self._changed = asyncio.Event()

    @property
    def troubled(self) -> bool:
        """Whether a call was turned away and none sent since has been answered."""
        return bool(self._spell)

    @property
    def endless(self) -> bool:
        return self._waits >= MOST_WAITS

    @contextmanager
    def caller(self) -> Iterator[Caller]:
        caller = Caller()
        self._callers.add(caller)
        try:
            yield caller
        finally:
            self._callers.remove(caller)
            if not self._callers:  # A worker's next call must not inherit an outage.
                self._waits = 0
            self._notify()

    @contextmanager
    def absent(self, caller: Caller) -> Iterator[None]:
        """While a call waits for others to end, none of them may wait for it."""
        self._callers.remove(caller)
        self._notify()
        try:
            yield
        finally:
            self._callers.add(caller)

    async def rest(self, caller: Caller, *, last_try: bool) -> None:
        """Wait out the pause before a try, while it holds no money and no place in flight."""
        if last_try and len(caller.refusals) > 1:
            refused = caller.refusals[-1]
            await self._wait(lambda: 0 if self._answered_sent_at > refused else refused + COMPANY_S)
        await self._wait(lambda: self._until)

    async def admit(self, caller: Caller) -> None:
        """Wait until this call may send a request. `leave` must follow."""

        def opens_at() -> float:
            if not self.troubled:
                return self._until
            if self._probe:
                return max(self._until, self._probe.sent_at + PROBE_S)
            if caller is not min(self._queue, key=lambda other: (other.queued_at, len(other.refusals))):
                return math.inf
            # A longer waiter is on its way here, unless it needs the money or the place that this call holds.
            overtakes = any(other.queued_at < caller.queued_at for other in self._callers)
            return self._until + PROBE_S * overtakes

        self._queue.append(caller)
        try:
            await self._wait(opens_at)
            caller.sent_at = monotonic()
            if self.troubled and not self._probe:
                self._probe = caller
        finally:
            self._queue.remove(caller)
            self._notify()

    def leave(self, caller: Caller) -> None:
        if self._probe is caller:
            self._probe = None
        self._notify()

    def answered(self, caller: Caller) -> None:
        """A whole response has come. One to a request from before the last refusal does not end the spell."""
        self._answered_at = monotonic()
        caller.queued_at, self._waits = math.inf, 0
        self._answered_sent_at = max(self._answered_sent_at, caller.sent_at)
        if caller.sent_at > self._refused_at:
            self._spell, self._pauses = set(), 0
        self.leave(caller)
        caller.sent_at = self._answered_at  # A program's next request follows this one.

    def refused(self, caller: Caller, failure: Failure) -> None:
        now = monotonic()
        if not self._pauses or caller.sent_at > self._refused_at:  # Requests that failed together are one pause.
            self._pauses += 1
            self._waits += 1
        # A call that is asked for a longer wait pauses the run. The others must not sleep through that.
        wait_s = failure.retry_after_s if failure.retry_after_s <= LONGEST_WAIT_S else 0
        if not failure.names_wait or self._waits > _BELIEVED_WAITS:
            wait_s = max(wait_s, back_off(self._first_wait_s, self._pauses))
        self._until = max(self._until, now + wait_s)
        self._refused_at = now
        if failure.names_wait:
            caller.queued_at = min(caller.queued_at, now)
        else:
            caller.queued_at = math.inf
            if not caller.refusals:
                caller.troubled_since = caller.sent_at
            caller.refusals.append(now)
        self._spell.add(caller)
        caller.company = self._spell
        self._notify()

    async def blame(self, caller: Caller, *, repeatedly: bool) -> Literal["call", "storm", "outage"]:
        """Why a call's last try was turned away. Waits until another call is answered, or all have run out."""
        if len(caller.refusals) > 1 and self._answered_sent_at > caller.refusals[-2]:
            return "call"
        since = caller.refusals[-1]
        caller.spent = True
        self._notify()
        await self._wait(
            lambda: 0 if self._answered_at > since or all(other.spent for other in self._callers) else math.inf
        )
        if len(caller.company) == 1:
            return "outage" if repeatedly and self._answered_at < caller.troubled_since else "call"
        if self._answered_at < since:
            return "outage"
        return "storm"

    async def _wait(self, until: Callable[[], float]) -> None:
        """Sleep until a time that is worked out anew after every change."""
        while (left := until() - monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if left == math.inf else left):
                    await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
