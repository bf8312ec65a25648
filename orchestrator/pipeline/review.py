"""The `review` stage: every lens reads every part of a diff, but for large generated files, which one lens reads."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import StepFailed
from orchestrator.leaf.record import Finding
from orchestrator.pipeline.generated import large_generated
from orchestrator.pipeline.work import Work
from orchestrator.steps.diffs import Part, split
from orchestrator.views.lines import lens_result
from orchestrator.workspace.inspection import cautions

_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")
_SET_APART = "(The generated file {path} changes too, in a diff of {lines:,} lines. The {lens} lens alone reads that.)"


async def review(
    work: Work, name: str, old: str, new: str, parts: list[Part], context: dict[str, Any], subject: str
) -> list[Finding]:
    """All that the lenses raise, duplicates included."""
    run = work.run
    noticed = await asyncio.to_thread(cautions, run.project, run.git, old, new)
    is_split = len(parts) > 1
    generated = sorted({path for part in parts if part.generated for path in part.files})

    async def look(lens: str, focus: str, number: int, part: Part) -> list[Finding]:
        step = f"{name}/review/{lens}" + (f"/part-{number}" if is_split else "")
        values: dict[str, Any] = {"subject": subject, "part": number, "parts": len(parts), "diff": part.text}
        values |= {"cautions": noticed, "lens": lens, "focus": focus}
        own = context | {"lens": lens, "files": list(part.files)}
        inputs = [old, number, run.workflow.diff_part_chars if is_split else None, *generated]
        found = (await work.ask(step, "review", new, own, inputs, **values)).output["findings"]
        work.tell("lens", lens_result(lens, len(found)))
        return [Finding(**{key: raw.get(key) for key in _FIELDS}, lenses=(lens,)) for raw in found]

    lenses = run.workflow.lenses.items()
    looks = await gather_all(
        look(lens, focus, number, part)
        for number, part in enumerate(parts, 1)
        for lens, focus in lenses
        if not part.generated or lens == _lens_for_generated(work)
    )
    return [finding for found in looks for finding in found]


def refuse_a_flood(work: Work, raised: list[Finding]) -> None:
    """Each finding would be put to the skeptics, and so many say more about the review than about the change."""
    most = work.run.workflow.max_findings
    if len(raised) > most:
        work.record_findings()
        raise StepFailed(
            f"the review raised {len(raised)} serious findings, and `max_findings` is {most}",
            "No skeptic was paid. Split the issue, or raise `max_findings` in .orchestrator/workflows/leaf.toml.",
        )


async def diff_parts(work: Work, old: str, new: str, only: Collection[str] = ()) -> list[Part]:
    patches = await asyncio.to_thread(work.run.git.diff, old, new)
    wanted = {path: patch for path, patch in patches.items() if not only or path in only}
    generated = await asyncio.to_thread(large_generated, work.run.settings, work.run.git, work.base, wanted)
    lens, limit = _lens_for_generated(work), work.run.workflow.diff_part_chars
    notices = {path: _SET_APART.format(path=path, lines=wanted[path].count("\n"), lens=lens) for path in generated}
    apart = split({path: wanted[path] for path in generated}, limit)
    return split(wanted | notices, limit) + [replace(part, generated=True) for part in apart]


def _lens_for_generated(work: Work) -> str:
    lenses = work.run.workflow.lenses
    return "security" if "security" in lenses else next(iter(lenses))
