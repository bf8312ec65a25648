"""The `fix` stage: an agent mends findings, a failure or a request, and `verify` says whether a finding is gone."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from orchestrator.core.concurrency import gather_all
from orchestrator.core.findings import Finding
from orchestrator.engine.executor import Answer
from orchestrator.forge.text import fit
from orchestrator.gates.reproductions import ReproductionResult
from orchestrator.pipeline import flakes, prove_findings
from orchestrator.pipeline.review import diff_parts
from orchestrator.pipeline.work import Work
from orchestrator.review.diff_parts import about

# The fixer can read the rest in its folder.
_TRIED_DIFF_CHARS = 6000
_NOTHING_TO_FIX: dict[str, Any] = {"findings": [], "failure": "", "request": "", "merged": False}
_RERUNS = {"passed": "It exits 0.", "void": "It does not exit 0 either, so this run is no sign of a fix."}


async def fix_findings(
    work: Work, name: str, commit: str, context: dict[str, Any], confirmed: Sequence[Finding]
) -> Answer:
    claims = [finding.claim for finding in confirmed]
    own = context | {"findings": [finding.told for finding in confirmed]}
    told = [finding.told | ({"still_open": finding.proof} if finding.proof else {}) for finding in confirmed]
    return await _fix(work, name, commit, own, claims, findings=told)


async def fix_failure(
    work: Work, name: str, commit: str, context: Mapping[str, Any], failure: str, *, merged: bool = False
) -> Answer:
    return await _fix(work, name, commit, context, failure=failure, merged=merged)


async def fix_request(work: Work, name: str, commit: str, context: Mapping[str, Any], request: str) -> Answer:
    return await _fix(work, name, commit, context, request=request)


async def _fix(
    work: Work, name: str, commit: str, context: Mapping[str, Any], inputs: object = None, **what: Any
) -> Answer:
    values = _NOTHING_TO_FIX | what | {"tried": list(work.tried)}
    answer = await work.ask(name, "fix", commit, context, inputs, **values)
    summary = answer.output["summary"]
    patch = "".join((await asyncio.to_thread(work.run.git.diff, commit, answer.commit)).values())
    work.tried.append({"summary": summary, "diff": fit(patch, _TRIED_DIFF_CHARS) or "Nothing was changed."})
    return answer


async def verify(
    work: Work, name: str, findings: Sequence[Finding], old: str, new: str, context: dict[str, Any]
) -> list[Finding]:
    """The fixer's word closes nothing: each finding is confirmed unless the code at `new` shows that it is gone."""
    if not findings:
        return []
    parts = await diff_parts(work, old, new)
    one_at_a_time = asyncio.Lock()

    async def judge(finding: Finding) -> tuple[bool, str]:
        if prove_findings.is_decided_by_proof(work, finding):
            return prove_findings.is_gone(work, finding)
        if finding.lenses[0] == flakes.LENS:
            # Findings about flaky tests share their runs.
            async with one_at_a_time:
                return await flakes.is_steady(work, finding, new)
        trial = await _run_again(work, f"{name}/verify/{finding.id}/reproduction", finding, new)
        # No verifier can outweigh a reproduction that fails, and its passing does not replace one.
        if trial and trial.outcome == "shown":
            return False, f"Its reproduction still fails:\n{trial.output}"
        own = context | {"finding": finding.told, "lens": finding.lenses[0]}
        values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": finding.told}
        values["rerun"] = f"{_RERUNS[trial.outcome]}\n{trial.output}" if trial else ""
        output = (await work.ask(f"{name}/verify/{finding.id}", "verify", new, own, finding.claim, **values)).output
        return output["holds"], output["reason"]

    async def check(finding: Finding) -> Finding:
        gone, reason = await judge(finding)
        checked = replace(finding, fate="fixed" if gone else "confirmed", proof=reason)
        checked = replace(checked, fixed_in=new if gone else "")
        work.note(checked)
        return checked

    return await gather_all(map(check, findings))


async def _run_again(work: Work, step: str, finding: Finding, commit: str) -> ReproductionResult | None:
    if not finding.reproduction:
        return None
    return await work.run.steps.reproduce(work.place(step), commit, finding.reproduction, again=True)
