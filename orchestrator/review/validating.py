"""Skeptics try to refute a finding. It stands if any of them confirms it."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.errors import StepFailed
from orchestrator.core.stored.findings import Finding, Vote
from orchestrator.review.diff_parts import DiffPart, about
from orchestrator.review.lenses import lens_of
from orchestrator.review.plans import Scope
from orchestrator.review.skeptics import Ballot, ballots, poll, reproduction_among
from orchestrator.review.watcher import Watcher
from orchestrator.steps.inquiry import Inquiry


async def validate(
    inquiry: Inquiry, scope: Scope, parts: list[DiffPart], finding: Finding, watcher: Watcher
) -> Finding:
    """The finding with its votes and its fate."""

    async def ask(ballot: Ballot) -> dict[str, Any]:
        context = {"finding": ballot.claim, "lens": lens_of(inquiry.workflow, finding), "skeptic": ballot.skeptic}
        values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": ballot.claim, "stance": ballot.stance}
        values["is_whole"] = scope.old == inquiry.base
        return await inquiry.ask(ballot.step, "skeptic", scope.new, context, finding.claim, **values)

    def hear(vote: Vote) -> None:
        if vote.real:
            watcher.confirmed(replace(finding, fate="confirmed", votes=(vote,), reproduction=vote.reproduction))

    lazy = inquiry.settings.lazy_skeptics
    at, stances = inquiry.place(_step(scope, finding)), inquiry.workflow.skeptics
    votes = await poll(inquiry.steps, at, scope.new, finding.told, stances, ask, lazy=lazy, on_vote=hear)
    if any(vote.discounted for vote in votes):
        watcher.vote_discounted(finding)
    judged = replace(finding, votes=votes, reproduction=reproduction_among(votes))
    return replace(judged, fate="confirmed" if any(vote.real for vote in votes) else "refuted")


def refuse_a_flood(inquiry: Inquiry, scope: Scope, raised: list[Finding]) -> None:
    """Each finding would be put to the skeptics, and so many say more about the review than about the change.

    Skeptics that were paid under a higher limit are not paid in vain.
    """
    most = inquiry.workflow.max_findings
    if len(raised) > most and not any(_has_a_vote(inquiry, scope, finding) for finding in raised):
        raise StepFailed(
            f"the review raised {len(raised)} serious findings, and `max_findings` is {most}",
            "No skeptic was paid. Split the issue, or raise `max_findings` in .orchestrator/workflows/leaf.toml.",
        )


def _has_a_vote(inquiry: Inquiry, scope: Scope, finding: Finding) -> bool:
    asked = ballots(_step(scope, finding), finding.told, inquiry.workflow.skeptics)
    return any(inquiry.is_answered(ballot.step, scope.new, finding.claim) for ballot in asked)


def _step(scope: Scope, finding: Finding) -> str:
    return f"{scope.name}/validate/{finding.id}"
