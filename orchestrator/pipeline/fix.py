"""The `fix` stage: an agent mends confirmed findings, a red check, or what a person requests."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orchestrator.core.stored.findings import Finding
from orchestrator.forge.text import fit
from orchestrator.leaf import events
from orchestrator.pipeline.draft import LeafDraft
from orchestrator.pipeline.work import Work

# The fixer can read the rest in its folder.
_TRIED_DIFF_CHARS = 6000


async def fix(
    work: Work,
    name: str,
    draft: LeafDraft,
    context: dict[str, Any],
    *,
    findings: Sequence[Finding] = (),
    failure: str = "",
    request: str = "",
    merged: bool = False,
) -> LeafDraft:
    """`merged` says that the failure came with work that has landed since."""
    inputs = None
    if findings:
        inputs = [finding.claim for finding in findings]
        context = context | {"findings": [finding.told for finding in findings]}
    told = [finding.told | ({"still_open": finding.proof} if finding.proof else {}) for finding in findings]
    values: dict[str, Any] = {"findings": told, "failure": failure, "request": request, "merged": merged}
    values["tried"] = list(draft.tried)
    values["assumptions"] = work.record.said.assumptions
    if request:
        values["requests"] = [earlier for earlier in work.record.said.requests if earlier != request]
    answer = await work.ask(name, "fix", draft.commit, context, inputs, proof=draft.proof, **values)
    outdated, added = _texts(answer.output, "outdated_assumptions"), _texts(answer.output, "assumptions")
    if answer.commit == draft.commit:
        # With no edit, the change rests on all that it rested on.
        outdated = ()
    if outdated or added:
        work.apply(events.Reassumed(outdated, added))
    patch = "".join((await asyncio.to_thread(work.run.git.diff, draft.commit, answer.commit)).values())
    tried = {"summary": answer.output["summary"], "diff": fit(patch, _TRIED_DIFF_CHARS) or "Nothing was changed."}
    return replace(draft, commit=answer.commit, tried=(*draft.tried, tried), rule=answer.output.get("rule", ""))


def _texts(output: dict[str, Any], key: str) -> tuple[str, ...]:
    return tuple(text.strip() for text in output.get(key) or () if text.strip())
