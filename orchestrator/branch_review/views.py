"""A judgement for the terminal, as JSON, and as a review on the forge."""

import re
from collections.abc import Collection
from typing import Any

from msgspec import to_builtins

from orchestrator.branch_review.judging import Judgement
from orchestrator.core.comments import short_digest
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.settings import Project
from orchestrator.core.stored.findings import Finding, with_fate
from orchestrator.forge.pulls.values import Remark
from orchestrator.git.repository import Git
from orchestrator.review.lines import is_in_diff
from orchestrator.views.evidence import proof_json, proof_lines
from orchestrator.views.stop_posts import without_paths


def document(judgement: Judgement) -> dict[str, Any]:
    return {
        "commit": judgement.subject.tip,
        "base": judgement.subject.base,
        "since": judgement.since or None,
        "gates_passed": not judgement.failure,
        "gate_failure": judgement.failure or None,
        "proof": proof_json(judgement.proof),
        "cost_usd": judgement.cost_usd,
        "findings": list(map(_finding_json, judgement.confirmed)),
        "fixed": list(map(_finding_json, with_fate(judgement.findings, "fixed"))),
        "minor": list(map(_finding_json, with_fate(judgement.findings, "noted"))),
        "cautions": judgement.cautions,
    }


def _finding_json(finding: Finding) -> dict[str, Any]:
    shown = {key: finding.told[key] for key in ("severity", "title", "file", "line", "detail", "suggestion")}
    return shown | {"reproduced": finding.reproduction is not None, "reproduction": to_builtins(finding.reproduction)}


def summary(judgement: Judgement) -> str:
    cost = "an unknown cost" if judgement.cost_usd is None else f"${judgement.cost_usd:.2f}"
    calls = f"Agent calls in this run: {judgement.calls_now}. The review of this commit came to {cost}."
    return "\n\n".join([*_paragraphs(judgement, judgement.failure, ()), calls])


def review_body(judgement: Judgement, project: Project, is_public: bool, on_lines: Collection[str]) -> str:
    """Strangers do not get the output of gates."""
    failure = judgement.failure.partition("\n")[0] if is_public else judgement.failure
    return without_paths("\n\n".join(_paragraphs(judgement, failure, on_lines)), project)


def review_key(judgement: Judgement) -> str:
    found = sorted(map(_key, judgement.confirmed))
    return f"review:{short_digest(judgement.subject.tip, bool(judgement.failure), found)}"


def remarks(judgement: Judgement, project: Project, git: Git) -> list[Remark]:
    """For the findings whose line the diff shows. Blocking."""
    subject = judgement.subject
    return [
        Remark(each.file.removeprefix("./"), each.line, without_paths(_in_full(each), project), _key(each))
        for each in judgement.confirmed
        if each.line and is_in_diff(git, subject.base, subject.tip, each.file, each.line)
    ]


def headline(judgement: Judgement) -> str:
    count = len(judgement.confirmed)
    found = f"the gates pass, and {count or 'no'} serious finding{' is' if count < 2 else 's are'} confirmed"
    if judgement.failure:
        found = "a check is red, so no reviewer has read it"
    return f"Review of {judgement.subject.tip[:12]}: {found}."


def _paragraphs(judgement: Judgement, failure: str, on_lines: Collection[str]) -> list[str]:
    parts = [headline(judgement)]
    if failure:
        parts.append(_fenced(failure))
    if judgement.since:
        parts.append(f"It goes on from the review of {judgement.since[:12]}.")
    findings = judgement.findings
    parts += _listed("Now fixed", list(map(_in_brief, with_fate(findings, "fixed"))))
    parts += _listed("On their lines", [_in_brief(each) for each in judgement.confirmed if _key(each) in on_lines])
    parts += [_in_full(each) for each in judgement.confirmed if _key(each) not in on_lines]
    parts += _listed("Evidence", proof_lines(judgement.proof))
    parts += _listed("Look at", judgement.cautions)
    return parts + _listed("Minor, and not checked by skeptics", list(map(_in_brief, with_fate(findings, "noted"))))


def _listed(heading: str, lines: list[str]) -> list[str]:
    return ["\n".join([f"{heading}:", *(f"- {one_line(line)}" for line in lines)])] if lines else []


def _in_brief(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    still = ", still open" if finding.fate == "confirmed" and finding.proof else ""
    return one_line(f"{finding.severity}: {finding.title} ({place}{still})")


def _in_full(finding: Finding) -> str:
    parts = [_in_brief(finding), finding.told["detail"]]
    if finding.suggestion:
        parts.append(f"Suggestion: {finding.suggestion}")
    if shown := finding.reproduction:
        for file in shown.files:
            parts += [f"Add {one_line(file.path)}:", _fenced(file.content)]
        parts += ["This was run, and failed:", _fenced(shown.command), "It printed:", _fenced(shown.symptom)]
    elif finding.votes:
        parts.append("A skeptic confirmed this from the code, with no run.")
    return "\n\n".join(parts)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def _key(finding: Finding) -> str:
    """It stays the same when the line moves."""
    return f"remark:{short_digest(finding.file, finding.title, finding.detail)}"
