"""The runs that are open, each a task with a seat in the pool of lanes."""

import asyncio
import gc
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from orchestrator.commands.interruption import renew_threads
from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError
from orchestrator.service.agenda import AUDIT, Ending, Entry
from orchestrator.service.lanes import LanePool, Seat
from orchestrator.service.sitting import Sitting, name_of, signature_of

# Each open run has a connection, some files and a poll of its own. Past this many, only news opens one, up to twice.
_MOST_OPEN = 16


@dataclass(frozen=True)
class OpenRun:
    task: asyncio.Task[Ending]
    seat: Seat


class OpenRuns:
    def __init__(self, lanes: int, on_end: Callable[[], None]) -> None:
        self.pool = LanePool(lanes)
        self._on_end = on_end
        self._runs: dict[int, OpenRun] = {}

    @property
    def numbers(self) -> Collection[int]:
        return self._runs.keys()

    def has_room_for(self, entry: Entry) -> bool:
        """Only a few runs stand in line for a lane. One with news may need none, so it does not wait for those."""
        seats = self.pool.seats
        if entry.has_news:
            return len(seats) < 2 * _MOST_OPEN and sum(not seat.has_joined for seat in seats) <= self.pool.size
        return len(seats) < _MOST_OPEN and sum(seat.is_queueing for seat in seats) < self.pool.size

    def start(self, number: int, sitting: Sitting, is_followed: Callable[[int], bool]) -> None:
        seat = Seat()
        if number == AUDIT:
            task = asyncio.create_task(sitting.of_audit())
        else:
            self.pool.seats.append(seat)
            task = asyncio.create_task(sitting.of_epic(self.pool, seat, is_followed))
        task.add_done_callback(lambda _: self._on_end())
        self._runs[number] = OpenRun(task, seat)

    def let_leave(self) -> None:
        for seat in self.pool.seats:
            seat.is_leaving = True

    def cancel(self, number: int) -> None:
        if run := self._runs.get(number):
            run.task.cancel()

    async def close(self) -> None:
        for run in self._runs.values():
            run.task.cancel()
        await asyncio.gather(*(run.task for run in self._runs.values()), return_exceptions=True)

    def reap(self) -> Iterator[tuple[int, asyncio.Task[Ending]]]:
        """Take out the runs that have ended, one at a time."""
        for number, run in list(self._runs.items()):
            if run.seat.is_leaving and not run.seat.held and not run.task.cancelling():
                run.task.cancel()
            if not run.task.done():
                continue
            del self._runs[number]
            if number != AUDIT:
                self.pool.seats.remove(run.seat)
            # A run's connections and git processes go only when its cycles of references do.
            gc.collect()
            if not self._runs:
                renew_threads(asyncio.get_running_loop())
            yield number, run.task


def ending_of(number: int, task: asyncio.Task[Ending]) -> Ending:
    """Of a run that has ended, and was not cancelled."""
    if error := task.exception():
        halt = error if isinstance(error, OrchestratorError) else crashed(error)
        return Ending(halt=halt, signature=f"{name_of(number)}: {signature_of(halt)}")
    return task.result()
