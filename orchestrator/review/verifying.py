"""Whether a confirmed finding is gone. The fixer's word closes nothing: the code must show it."""

from typing import Any

from orchestrator.core.stored.findings import Finding, FixCheck
from orchestrator.review.diff_parts import DiffPart, about
from orchestrator.review.lenses import lens_of
from orchestrator.steps.inquiry import Inquiry

_RERUNS = {"passed": "It exits 0.", "void": "It does not exit 0 either, so this run is no sign of a fix."}


async def check_fix(inquiry: Inquiry, name: str, finding: Finding, edits: list[DiffPart], commit: str) -> FixCheck:
    """No verifier can outweigh a reproduction that fails, and its passing does not replace one."""
    step, rerun = f"{name}/verify/{finding.id}", ""
    if finding.reproduction:
        trial = await inquiry.reproduce_again(f"{step}/reproduction", commit, finding.reproduction)
        if trial.outcome == "shown":
            return FixCheck(False, f"Its reproduction still fails:\n{trial.output}")
        rerun = f"{_RERUNS[trial.outcome]}\n{trial.output}"
    context = {"finding": finding.told, "lens": lens_of(inquiry.workflow, finding)}
    values: dict[str, Any] = {"diff": about(edits, finding.file), "finding": finding.told, "rerun": rerun}
    output = await inquiry.ask(step, "verify", commit, context, finding.claim, **values)
    return FixCheck(output["holds"], output["reason"])
