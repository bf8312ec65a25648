"""The lanes that all of the service's runs share. A free one goes to the run that has the fewest."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.bus.crew import Crew, Lane, bus_dir
from orchestrator.runs.context import RunContext

# A run that wants a lane asks every two seconds. One that has not for this long has stopped wanting it.
_STILL_ASKS_S = 3.0
_LISTED_POLL_S = 0.05


@dataclass(eq=False)
class Seat:
    """One open run, as the pool sees it."""

    held: int = 0
    served_at: float = 0
    """When it last got a lane."""
    refused_at: float | None = None
    opened_at: float = field(default_factory=time.monotonic)
    is_listed: bool = False
    """Whether the journal has all the leaves that it will have."""
    has_joined: bool = False
    is_leaving: bool = False
    """It gets no further lane, and is ended once it holds none."""
    wake: Callable[[], None] = lambda: None

    @property
    def wants_lane(self) -> bool:
        is_asking = self.refused_at is not None and time.monotonic() < self.refused_at + _STILL_ASKS_S
        return is_asking and not self.is_leaving

    @property
    def is_queueing(self) -> bool:
        """Whether its first lane may be still to come."""
        return not self.served_at and (not self.has_joined or self.wants_lane)


class LanePool:
    def __init__(self, size: int) -> None:
        self.size = size
        self.seats: list[Seat] = []

    def has_lane_for(self, seat: Seat) -> bool:
        if seat.is_leaving:
            return False
        seat.refused_at = time.monotonic()
        if sum(other.held for other in self.seats) >= self.size:
            return False
        first = self._first()
        if first and first is not seat:
            first.wake()
        return first is seat

    async def all_listed(self) -> None:
        opening = list(self.seats)
        while any(seat in self.seats and not seat.is_listed for seat in opening):
            await asyncio.sleep(_LISTED_POLL_S)

    def give(self, seat: Seat) -> None:
        seat.held, seat.served_at, seat.refused_at = seat.held + 1, time.monotonic(), None
        self._wake_first()

    def take_back(self, seat: Seat) -> None:
        seat.held -= 1
        self._wake_first()

    def _wake_first(self) -> None:
        if first := self._first():
            first.wake()

    def _first(self) -> Seat | None:
        wanting = (seat for seat in self.seats if seat.wants_lane)
        return min(wanting, key=lambda seat: (seat.held, seat.served_at, seat.opened_at), default=None)


class SharingCrew(Crew):
    """A run's crew that asks the pool before it asks the bus."""

    def __init__(self, run: RunContext, pool: LanePool, seat: Seat) -> None:
        super().__init__(bus_dir(run.project), run.number, run.crew.warn)
        self._pool, self._seat = pool, seat
        seat.wake, seat.is_listed = run.wake.set, True

    def join(self, limit: int) -> None:
        super().join(limit)
        self._seat.has_joined = True

    def take_lane(self) -> Lane | None:
        lane = super().take_lane() if self._pool.has_lane_for(self._seat) else None
        if lane:
            self._pool.give(self._seat)
        return lane

    def free(self, number: int) -> None:
        super().free(number)
        self._pool.take_back(self._seat)
