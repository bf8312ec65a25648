"""The `validate` stage: skeptics try to refute each finding. It stands if any of them confirms it."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.concurrency import gather_all
from orchestrator.leaf.record import Finding, Vote
from orchestrator.pipeline.work import Work
from orchestrator.steps.diffs import Part, about
from orchestrator.steps.skeptics import poll


async def validate(
    work: Work, name: str, raised: list[Finding], parts: list[Part], commit: str, context: dict[str, Any]
) -> list[Finding]:
    """The findings with their fates. Each is recorded at once, so that another's failure does not lose it."""

    async def judge(finding: Finding) -> Finding:
        async def vote(number: int, stance: str) -> Vote:
            step = f"{name}/validate/{finding.id}/skeptic-{number}"
            own = context | {"finding": finding.told, "lens": finding.lenses[0], "skeptic": number}
            values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": finding.told, "stance": stance}
            output = (await work.ask(step, "skeptic", commit, own, finding.claim, **values)).output
            return Vote(output["real"], output["reason"])

        votes = await poll(work.run.workflow.skeptics, vote, lazy=work.run.settings.lazy_skeptics)
        judged = replace(finding, votes=votes, fate="confirmed" if any(cast.real for cast in votes) else "refuted")
        work.note(judged)
        return judged

    return await gather_all(map(judge, raised))
