"""One review of a subject: gates, then proof, then lenses and skeptics. Running it again pays for nothing."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from orchestrator.branch_review.history import Earlier, earlier_review, remember, without_lost_commits
from orchestrator.branch_review.subjects import Subject
from orchestrator.core.stored.findings import Finding, gravity, next_id, with_fate
from orchestrator.core.stored.proofs import Proof
from orchestrator.gates.results import red
from orchestrator.proof import findings as proof_findings
from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.proving import has_a_question, prove
from orchestrator.review.diff_parts import diff_parts
from orchestrator.review.inspection import broken_workflows, cautions
from orchestrator.review.plans import Scope
from orchestrator.review.reviewing import review
from orchestrator.review.verifying import check_fix
from orchestrator.review.watcher import NOBODY, Watcher, decide_each
from orchestrator.runs.gating import describe
from orchestrator.steps.inquiry import Inquiry
from orchestrator.views.evidence import proof_lines
from orchestrator.views.lines import lens_result

Progress = Callable[[str], None]
_PUSHED = (
    "An earlier form of this change has been reviewed, and this is what its author has edited since. "
    "Judge these edits: what they get wrong, and what they break or undo in the rest of the change."
)


@dataclass(frozen=True)
class Judgement:
    subject: Subject
    failure: str = ""
    """What is red. Then nothing else was looked at."""
    proof: Proof | None = None
    findings: list[Finding] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    since: str = ""
    """The commit of the review that this one goes on from."""
    cost_usd: float | None = None
    """Of all runs on this commit."""
    calls_now: int = 0

    @property
    def confirmed(self) -> list[Finding]:
        return sorted(with_fate(self.findings, "confirmed"), key=gravity)

    @property
    def is_clean(self) -> bool:
        return not self.failure and not self.confirmed


async def judge(inquiry: Inquiry, subject: Subject, progress: Progress) -> Judgement:
    steps, git = inquiry.steps, inquiry.git
    await asyncio.to_thread(steps.keep, None, subject.tip)
    progress("gates")
    if failure := await _red_gate(inquiry, subject):
        return Judgement(subject, failure)
    earlier = await steps.journal.step(
        inquiry.place("earlier"), subject.base, Earlier, lambda _: earlier_review(steps, subject)
    )
    earlier = await asyncio.to_thread(without_lost_commits, git, earlier)
    proof = await _proof(inquiry, subject, progress)
    inquiry = replace(inquiry, values={**inquiry.values, "proof": tuple(proof_lines(proof))})
    findings = await _checked_again(inquiry, subject, earlier, proof)
    if proof:
        for raised in proof_findings.raised_by(
            proof, with_fate(findings, "confirmed"), inquiry.settings, is_repair=False
        ):
            findings.append(structs.replace(raised, id=next_id(findings)))
    scope = Scope("change", subject.base, subject.tip)
    if earlier.since:
        scope = Scope("change", earlier.since, subject.tip, _PUSHED, since=earlier.since)
    progress("review")
    findings = (await review(inquiry, scope, findings, _Narrator(progress))).findings
    remember(steps.journal, subject, with_fate(findings, "confirmed"))
    noticed = await asyncio.to_thread(cautions, steps.project, git, subject.base, subject.tip)
    return Judgement(subject, "", proof, findings, noticed, earlier.tip)


async def _red_gate(inquiry: Inquiry, subject: Subject) -> str:
    steps = inquiry.steps
    if broken := await asyncio.to_thread(broken_workflows, inquiry.git, subject.base, subject.tip):
        return "\n".join(broken)
    # The proof needs the base's results too, and so does the rule that a gate must not lose its report.
    on_base = red(await steps.gates(inquiry.place("gates/base"), subject.base, landing=True))
    failure = red(await steps.gates(inquiry.place("gates/change"), subject.tip, landing=True, base=subject.base))
    if not failure:
        return ""
    headline, _, rest = describe(failure).partition("\n")
    if on_base and on_base.name == failure.name:
        headline += ", and so it is on the base: see `orchestrator doctor`"
    return f"{headline}\n{rest}".strip()


async def _proof(inquiry: Inquiry, subject: Subject, progress: Progress) -> Proof | None:
    if not await has_a_question(inquiry, subject.tip):
        return None
    progress("proof")
    proof = await prove(inquiry, subject.tip, ProofClaim(is_bug=subject.is_bug))
    if subject.is_strangers:
        # The text that would excuse a lost test is the stranger's own.
        return structs.replace(proof, lost_as_asked=False)
    return proof


async def _checked_again(inquiry: Inquiry, subject: Subject, earlier: Earlier, proof: Proof | None) -> list[Finding]:
    """Reviewers do not repeat themselves, so each earlier finding stands until it is shown fixed."""
    findings: list[Finding] = []
    for finding in earlier.open:
        findings.append(structs.replace(finding, id=next_id(findings)))
    if not findings:
        return findings
    edits = await diff_parts(inquiry, earlier.since or subject.base, subject.tip)
    has_changed = await asyncio.to_thread(inquiry.git.changed, earlier.tip or subject.base, subject.tip)

    async def decide(finding: Finding) -> Finding:
        if proof_findings.is_decided_by_proof(finding):
            return finding.after(proof_findings.is_gone(finding, proof), subject.tip) if proof else finding
        if not has_changed:
            return finding
        return finding.after(await check_fix(inquiry, "change", finding, edits, subject.tip), subject.tip)

    return await decide_each(findings, findings, decide, NOBODY)


class _Narrator(Watcher):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def lens_answered(self, lens: str, findings: int) -> None:
        self._progress(f"  {lens_result(lens, findings)}")

    def skeptics_begin(self, review: str) -> None:
        self._progress("skeptics")
