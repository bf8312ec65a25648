"""How a caller hears of a review as it goes, to show it, and to keep what is decided before a later step fails."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from orchestrator.core.concurrency import gather_all
from orchestrator.core.stored.findings import Finding


class Watcher:
    """This one ignores all that it hears."""

    def lens_answered(self, lens: str, findings: int) -> None:
        pass

    def skeptics_begin(self, review: str) -> None:
        pass

    def vote_discounted(self, finding: Finding) -> None:
        """A skeptic's vote on it rested on a reproduction that passes."""

    def confirmed(self, finding: Finding) -> None:
        """One skeptic has confirmed the finding, so it stands whatever the others say."""

    def decided(self, finding: Finding) -> None:
        """It has a new fate."""

    def noted(self, findings: Sequence[Finding]) -> None:
        """These are all the findings, as they stand now."""


NOBODY = Watcher()


async def decide_each(
    findings: Sequence[Finding],
    due: Iterable[Finding],
    decide: Callable[[Finding], Awaitable[Finding]],
    watcher: Watcher,
) -> list[Finding]:
    """The findings, with those that are due decided. Each is told at once, so another's failure does not lose it."""
    by_id = {finding.id: finding for finding in findings}

    async def decide_one(finding: Finding) -> None:
        by_id[finding.id] = await decide(finding)
        watcher.decided(by_id[finding.id])
        watcher.noted(list(by_id.values()))

    await gather_all(map(decide_one, due))
    return list(by_id.values())
