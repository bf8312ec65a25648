"""The skeptics' vote on one claim, for leaves and for audits."""

from collections.abc import Awaitable, Callable, Iterable

from orchestrator.core.concurrency import gather_all
from orchestrator.leaf.record import Vote


async def poll(stances: Iterable[str], vote: Callable[[int, str], Awaitable[Vote]], *, lazy: bool) -> tuple[Vote, ...]:
    """The skeptics' votes: all at once, or if `lazy` one after the other until one confirms."""
    skeptics = list(enumerate(stances, 1))
    votes: list[Vote] = []
    for batch in [[skeptic] for skeptic in skeptics] if lazy else [skeptics]:
        if not any(cast.real for cast in votes):
            votes += await gather_all(vote(*skeptic) for skeptic in batch)
    return tuple(votes)
