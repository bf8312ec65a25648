"""The `review`, `validate` and `fix` stages. Any lens, skeptic or verifier without a valid answer fails the leaf."""

import asyncio
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from orchestrator.core.concurrency import gather_all
from orchestrator.leaf.findings import merged
from orchestrator.leaf.record import Finding, Vote
from orchestrator.pipeline.gates import until_green
from orchestrator.pipeline.work import Work
from orchestrator.steps.diffs import Part, about, split
from orchestrator.steps.skeptics import poll
from orchestrator.workspace.inspection import cautions

_WHOLE = "This is the whole change for the issue."
_LAST_FIX = "This is the last fix to a change that has been reviewed. Judge this fix alone."


async def review_and_fix(work: Work, commit: str) -> str:
    """The commit to land. Every edit in it has been reviewed, and `work.findings` says what remains."""
    rounds = work.run.workflow.rounds
    work.findings = [replace(finding, id=f"F{n}") for n, finding in enumerate(work.start.carried, 1)]
    await _verify(work, "carried", work.base, commit, {})
    reviewed = work.base
    for number in range(1, rounds + 1):
        name, context = f"round-{number}", {"round": number}
        if commit != reviewed:
            await examine(work, name, work.base, commit, context, _WHOLE)
        reviewed = commit
        if not (confirmed := _with_fate(work, "confirmed")):
            return commit
        await work.enter("fix", f"round {number}")
        claims = [finding.claim for finding in confirmed]
        told = [f.claim | ({"still_open": f.proof} if f.proof else {}) for f in confirmed]
        fix = await work.fix(f"{name}/fix", commit, context | {"findings": claims}, findings=told)
        commit = await until_green(work, f"{name}/fix/gates", fix.commit)
        await _verify(work, f"{name}/fix", reviewed, commit, context)
    if commit != reviewed:
        await examine(work, "last-fix", reviewed, commit, {"round": rounds + 1}, _LAST_FIX)
    return commit


async def examine(
    work: Work, name: str, old: str, new: str, context: dict[str, Any], subject: str, only: Collection[str] = ()
) -> None:
    """Review a diff, or `only` these files of it, through every lens, and put what they raise to the skeptics."""
    run, repairing = work.run, work.stage == "land"
    if not repairing:
        await work.enter("review", name.replace("-", " "))
    parts = await _parts(work, old, new, only)
    noticed = await asyncio.to_thread(cautions, run.project, run.git, old, new)

    async def look(lens: str, focus: str, number: int, part: Part) -> list[Finding]:
        step = f"{name}/review/{lens}" + (f"/part-{number}" if len(parts) > 1 else "")
        values: dict[str, Any] = {"subject": subject, "part": number, "parts": len(parts), "diff": part.text}
        values |= {"cautions": noticed, "lens": lens, "focus": focus}
        own = context | {"lens": lens, "files": list(part.files)}
        inputs = [old, number, run.workflow.diff_part_chars if len(parts) > 1 else None]
        found = (await work.ask(step, "review", new, own, inputs, **values)).output["findings"]
        work.tell("lens", f"{lens}: {len(found) or 'no'} finding{'' if len(found) == 1 else 's'}")
        return [Finding(**{key: raw.get(key) for key in _FIELDS}, lenses=(lens,)) for raw in found]

    lenses = run.workflow.lenses.items()
    looks = await gather_all(look(*lens, *part) for part in enumerate(parts, 1) for lens in lenses)
    work.findings = merged(work.findings, (finding for found in looks for finding in found))
    if raised := _with_fate(work, "raised"):
        if not repairing:
            await work.enter("validate", name.replace("-", " "))
        await gather_all(_judge(work, name, finding, parts, new, context) for finding in raised)
    _note(work)


_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")


async def _judge(
    work: Work, name: str, finding: Finding, parts: list[Part], commit: str, context: dict[str, Any]
) -> None:
    async def vote(number: int, stance: str) -> Vote:
        step, claim = f"{name}/validate/{finding.id}/skeptic-{number}", finding.claim
        own = context | {"finding": claim, "lens": finding.lenses[0], "skeptic": number}
        values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": claim, "stance": stance}
        output = (await work.ask(step, "skeptic", commit, own, claim, **values)).output
        return Vote(output["real"], output["reason"])

    votes = await poll(work.run.workflow.skeptics, vote, lazy=work.run.settings.lazy_skeptics)
    real = any(cast.real for cast in votes)
    _note(work, replace(finding, votes=votes, fate="confirmed" if real else "refuted"))


async def _verify(work: Work, name: str, old: str, new: str, context: dict[str, Any]) -> None:
    """The fixer's word closes nothing: each confirmed finding stays so unless the code shows that it is gone."""
    if not (confirmed := _with_fate(work, "confirmed")):
        return
    parts = await _parts(work, old, new)

    async def verify(finding: Finding) -> None:
        claim = finding.claim
        own = context | {"finding": claim, "lens": finding.lenses[0]}
        values: dict[str, Any] = {"diff": about(parts, finding.file), "finding": claim}
        output = (await work.ask(f"{name}/verify/{finding.id}", "verify", new, own, claim, **values)).output
        _note(work, replace(finding, fate="fixed" if output["holds"] else "confirmed", proof=output["reason"]))

    await gather_all(map(verify, confirmed))


async def _parts(work: Work, old: str, new: str, only: Collection[str] = ()) -> list[Part]:
    patches = await asyncio.to_thread(work.run.git.diff, old, new)
    wanted = {path: patch for path, patch in patches.items() if not only or path in only}
    return split(wanted, work.run.workflow.diff_part_chars)


def _with_fate(work: Work, fate: str) -> list[Finding]:
    return [finding for finding in work.findings if finding.fate == fate]


def _note(work: Work, finding: Finding | None = None) -> None:
    """Record the findings, with this one's new fate. A repair's count only if the repair stands."""
    if finding:
        work.findings = [finding if old.id == finding.id else old for old in work.findings]
        fate = "still open" if finding.fate == "confirmed" and finding.proof else finding.fate
        work.tell("finding", f"{fate}: {finding.title} ({finding.severity})")
    if work.stage != "land":
        work.update(findings=tuple(work.findings))
