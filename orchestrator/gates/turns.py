"""Turns at running a suite, for all processes on a machine: `gates_at_once` side by side, or one alone."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager

from orchestrator.core.disk import pausing_when_full
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project

_POLL_S = 0.05


@asynccontextmanager
async def turn(project: Project, *, alone: bool) -> AsyncIterator[Callable[[], bool]]:
    """Wait for a turn. Gives a way to ask whether another suite has run beside this one."""
    folder = project.state_dir / "worktrees" / ".turns"
    slots = [Lock(folder / f"{number}.lock") for number in range(project.settings.limits.gates_at_once)]
    with ExitStack() as held:
        with pausing_when_full(folder), ExitStack() as entering:
            # Whoever waits for slots holds the door, so that one who needs them all is not overtaken for ever.
            entering.callback((await _first_free([Lock(folder / "door")])).release)
            others = list(slots)
            for _ in range(len(slots) if alone else 1):
                taken = await _first_free(others)
                held.callback(taken.release)
                others.remove(taken)
            was_shared, before = any(slot.holder() is not None for slot in others), _last_taken(others)
        yield lambda: was_shared or _last_taken(others) != before


async def _first_free(locks: Sequence[Lock]) -> Lock:
    while not (taken := next((lock for lock in locks if lock.take()), None)):
        await asyncio.sleep(_POLL_S)
    return taken


def _last_taken(slots: Sequence[Lock]) -> list[int]:
    """Taking a lock writes to its file."""
    return [slot.path.stat().st_mtime_ns for slot in slots if slot.path.exists()]
