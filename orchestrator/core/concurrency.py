"""Waiting for work that must not be cut short."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def gather_all(calls: Iterable[Awaitable[T]]) -> list[T]:
    """The calls are being paid for, so one's failure ends no other."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        # What stops the whole run outranks what stops this leaf.
        raise max(errors, key=lambda error: getattr(error, "exit_code", 1))
    return [result for result in results if not isinstance(result, BaseException)]


async def to_the_end(action: Callable[[], T]) -> T:
    """Run in a thread. A cancelled caller still waits for it, so no lock is freed while git is at work."""
    work = asyncio.get_running_loop().run_in_executor(None, action)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        with suppress(Exception):
            await work
        raise
