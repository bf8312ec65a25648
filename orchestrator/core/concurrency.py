"""Calls that run at once. They are being paid for, so one's failure cuts no other short."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def gather_all(calls: Iterable[Awaitable[T]]) -> list[T]:
    results = await asyncio.gather(*calls, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        # What stops the whole run outranks what stops this leaf.
        raise max(errors, key=lambda error: getattr(error, "exit_code", 1))
    return [result for result in results if not isinstance(result, BaseException)]
