"""One review: lenses raise findings, duplicates are merged, and skeptics try to refute what is serious.

Any lens or skeptic without a valid answer fails the review.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.core.stored.findings import Finding, with_fate
from orchestrator.review.lenses import parts_to_review, raised_by_lenses
from orchestrator.review.merging import joined, merged
from orchestrator.review.plans import Scope, planned
from orchestrator.review.validating import refuse_a_flood, validate
from orchestrator.review.watcher import NOBODY, Watcher, decide_each
from orchestrator.steps.inquiry import Inquiry


@dataclass(frozen=True)
class ReviewResult:
    findings: list[Finding]
    """The known findings and the new ones, each with its fate."""
    confirmed: list[Finding]
    """Those that the skeptics of this review confirmed."""


async def review(
    inquiry: Inquiry, scope: Scope, known: Sequence[Finding] = (), watcher: Watcher = NOBODY
) -> ReviewResult:
    scope = await planned(inquiry, scope)
    parts = await parts_to_review(inquiry, scope)
    findings = merged(known, await raised_by_lenses(inquiry, scope, parts, watcher))
    fewer = joined(findings[: len(known)], findings[len(known) :])
    if fewer != findings and await inquiry.comes_first(f"{scope.name}/merge", f"{scope.name}/validate", scope.new):
        findings = fewer
    watcher.noted(findings)
    raised = with_fate(findings, "raised")
    if not raised:
        return ReviewResult(findings, [])
    refuse_a_flood(inquiry, scope, raised)
    watcher.skeptics_begin(scope.name)
    findings = await decide_each(findings, raised, lambda new: validate(inquiry, scope, parts, new, watcher), watcher)
    judged = {finding.id for finding in raised}
    return ReviewResult(findings, [finding for finding in with_fate(findings, "confirmed") if finding.id in judged])
