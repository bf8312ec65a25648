"""The `validate` stage: skeptics try to refute each finding. It stands if any of them confirms it."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.concurrency import gather_all
from orchestrator.core.findings import Finding
from orchestrator.pipeline.work import Work
from orchestrator.review.diff_parts import DiffPart, about
from orchestrator.review.skeptics import Ballot, poll, reproduction_among


async def validate(
    work: Work, name: str, raised: list[Finding], parts: list[DiffPart], commit: str, context: dict[str, Any]
) -> list[Finding]:
    """The findings with their fates. Each is recorded at once, so that another's failure does not lose it."""

    async def judge(finding: Finding) -> Finding:
        async def ask(ballot: Ballot) -> dict[str, Any]:
            own = context | {"finding": ballot.claim, "lens": finding.lenses[0], "skeptic": ballot.skeptic}
            values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": ballot.claim}
            answer = await work.ask(ballot.step, "skeptic", commit, own, finding.claim, stance=ballot.stance, **values)
            return answer.output

        run, at = work.run, work.place(f"{name}/validate/{finding.id}")
        stances, lazy = run.workflow.skeptics, run.settings.lazy_skeptics
        votes = await poll(run.steps, at, commit, finding.told, stances, ask, lazy=lazy)
        if any(vote.discounted for vote in votes):
            work.tell("proof", f"a skeptic's reproduction passes, so its vote confirms nothing: {finding.title}")
        judged = replace(finding, votes=votes, reproduction=reproduction_among(votes))
        judged = replace(judged, fate="confirmed" if any(vote.real for vote in votes) else "refuted")
        work.note(judged)
        return judged

    return await gather_all(map(judge, raised))
