"""Keeps account of the findings that were confirmed for an issue, over all attempts at it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from orchestrator.core.stored.findings import Finding, absorbed, covers, look_alike, next_id, says, with_fate
from orchestrator.leaf.record import LeafRecord


def owing(owed: Sequence[Finding], findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The owed findings, with those of these that were ever confirmed."""
    result = list(owed)
    for new in with_fate(findings, "confirmed", "fixed"):
        at = next((n for n, old in enumerate(result) if _same_claim(old, new)), None)
        if at is None:
            result.append(replace(new, fate="confirmed", proof="", fixed_in=""))
        else:
            result[at] = absorbed(result[at], new)
    return tuple(result)


def debts_of(record: LeafRecord) -> tuple[Finding, ...]:
    """What the next attempt at a leaf's issue must answer. What was open when it landed has been deferred."""
    return owing(record.review.owed, () if record.has_landed else record.review.findings)


def unanswered(owed: Iterable[Finding], findings: Iterable[Finding]) -> list[Finding]:
    """The owed findings that this attempt has neither confirmed again nor shown fixed."""
    answers = with_fate(findings, "confirmed", "fixed")
    return [debt for debt in owed if not any(_answers(answer, debt) for answer in answers)]


def taken_up(findings: Sequence[Finding], owed: Iterable[Finding]) -> list[Finding]:
    """The findings, and after them the owed ones under new numbers."""
    result = list(findings)
    for debt in owed:
        result.append(replace(debt, id=next_id(result), due_round=0))
    return result


def stale(findings: Iterable[Finding], commit: str) -> list[Finding]:
    """Those that were shown fixed, but not in this commit."""
    return [finding for finding in with_fate(findings, "fixed") if finding.fixed_in != commit]


def _same_claim(a: Finding, b: Finding) -> bool:
    return a.claim | {"id": ""} == b.claim | {"id": ""}


def _answers(answer: Finding, debt: Finding) -> bool:
    says_all = all(says(answer, said) for said in (debt.detail, *debt.also))
    says_all &= answer.reproduction is not None or debt.reproduction is None
    return answer.line == debt.line and look_alike(answer, debt) and covers(answer, debt) and says_all
