"""A leaf's proof and reproductions, in words and as JSON. Pure."""

from collections.abc import Iterable, Iterator
from typing import Any

from orchestrator.core.stored.findings import Fate, Finding
from orchestrator.core.stored.proofs import HowItFails, Proof
from orchestrator.leaf.record import LeafRecord

_LISTED = 7
_IN_HEADLINE = 3
_FATES: dict[Fate, str] = {
    "raised": "open",
    "noted": "minor",
    "refuted": "refuted",
    "confirmed": "not fixed",
    "fixed": "fixed",
}
_FAILURES: dict[HowItFails, str] = {
    "assertion": "a failed assertion",
    "error": "an error",
    "hang": "a hang",
    "missing name": "a missing name",
}


def headline(proof: Proof) -> str:
    """A few words, for a line that says other things too."""
    count = len(proof.fails_before)
    verdicts = {
        "proven": f"proven by {count} test{'' if count == 1 else 's'}",
        "unproven": "unproven",
        "not_needed": "no proof needed",
    }
    parts = [verdicts[proof.verdict]]
    if proof.lost:
        parts.append(f"{len(proof.lost)} lost{' as asked' if proof.lost_as_asked else ''}")
    if proof.runner:
        parts.append(f"changes what runs the tests ({_listed(proof.runner, _IN_HEADLINE).replace('`', '')})")
    if proof.rewritten:
        parts.append(f"{len(proof.rewritten)} rewritten")
    if proof.untested:
        parts.append(f"{len(proof.untested)} untested")
    return ", ".join(parts)


def lines(row: LeafRecord) -> list[str]:
    """The Evidence section of a pull request or a report."""
    return [
        *proof_lines(row.review.proof),
        *(line for finding in row.review.findings for line in _finding_lines(finding)),
    ]


def _finding_lines(finding: Finding) -> Iterator[str]:
    """Whether a run or an opinion settled it."""
    name = f"{finding.id}, {finding.title}"
    is_discounted = any(vote.discounted for vote in finding.votes)
    if is_discounted and finding.fate == "refuted":
        yield f"Refuted by a run, since a skeptic's vote rested on a reproduction that passes: {name}"
        return
    if finding.reproduction:
        yield f"Reproduced by `{finding.reproduction.command}`, and {_FATES[finding.fate]}: {name}"
    elif finding.votes:
        yield f"Judged from the code, with no reproduction, and {_FATES[finding.fate]}: {name}"
    if is_discounted:
        yield f"On {finding.id}, a skeptic's vote rested on a reproduction that passes, so it confirms nothing"


def proof_lines(proof: Proof | None) -> list[str]:
    """What the runs showed, a sentence each."""
    if not proof:
        return []
    said = []
    if proof.verdict != "proven":
        said.append(f"{'Unproven' if proof.verdict == 'unproven' else 'No proof is needed'}. {proof.note}")
    elif proof.note:
        said.append(proof.note)
    for how, words in _FAILURES.items():
        if tests := [test for test, failure in proof.failures.items() if failure == how]:
            said.append(f"Failed before, by {words}, and passes now: {_listed(tests)}")
    if proof.lost:
        asked = "as the issue asks" if proof.lost_as_asked else "which the issue does not ask for"
        said.append(f"Passed before and no longer does, {asked}: {_listed(proof.lost)}")
    if proof.runner:
        said.append(f"Changes what runs the tests, which the issue must justify: {_listed(proof.runner, None)}")
    if proof.rewritten:
        said.append(f"Rewritten, so perhaps weaker, though the old form still passes: {_listed(proof.rewritten)}")
    if proof.untested:
        spots = (f"{spot.file}:{spot.line}" for spot in proof.untested)
        said.append(f"Untested, since no test fails when the edit is undone: {_listed(spots)}")
    if proof.not_tried:
        said.append(f"Hunks not tried, for lack of time: {proof.not_tried}")
    return said


def reproduced(row: LeafRecord) -> list[dict[str, str]]:
    """The findings that a run confirmed."""
    return [
        {"title": finding.title, "fate": finding.fate, "command": finding.reproduction.command}
        for finding in row.review.findings
        if finding.reproduction
    ]


def proof_json(proof: Proof | None) -> dict[str, Any] | None:
    if not proof:
        return None
    return {
        "verdict": proof.verdict,
        "fails_before": list(proof.fails_before),
        "failures": proof.failures,
        "lost": list(proof.lost),
        "lost_as_asked": proof.lost_as_asked,
        "runner": list(proof.runner),
        "rewritten": list(proof.rewritten),
        "untested": [{"file": spot.file, "line": spot.line} for spot in proof.untested],
        "not_tried": proof.not_tried,
        "note": proof.note,
    }


def _listed(names: Iterable[str], most: int | None = _LISTED) -> str:
    shown = [f"`{name}`" for name in names]
    more = f" and {len(shown) - most} more" if most and len(shown) > most else ""
    return ", ".join(shown[:most]) + more
