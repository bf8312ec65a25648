"""Calls that run at once. They are being paid for, so one's failure cuts no other short."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from orchestrator.engine.records import Vote

T = TypeVar("T")


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    results = await asyncio.gather(*calls, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        # What stops the whole run outranks what stops this leaf.
        raise max(errors, key=lambda error: getattr(error, "exit_code", 1))
    return [result for result in results if not isinstance(result, BaseException)]


async def poll(stances: Iterable[str], vote: Callable[[int, str], Awaitable[Vote]], *, lazy: bool) -> tuple[Vote, ...]:
    """The skeptics' votes: all at once, or if `lazy` one after the other until one confirms."""
    skeptics = list(enumerate(stances, 1))
    votes: list[Vote] = []
    for batch in [[skeptic] for skeptic in skeptics] if lazy else [skeptics]:
        if not any(cast.real for cast in votes):
            votes += await together(vote(*skeptic) for skeptic in batch)
    return tuple(votes)
