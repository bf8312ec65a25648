"""The `review` stage: every lens reads every part of a diff."""

import asyncio
from collections.abc import Collection
from typing import Any

from orchestrator.core.concurrency import gather_all
from orchestrator.leaf.record import Finding
from orchestrator.pipeline.work import Work
from orchestrator.steps.diffs import Part, split
from orchestrator.views.lines import lens_result
from orchestrator.workspace.inspection import cautions

_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")


async def review(
    work: Work, name: str, old: str, new: str, parts: list[Part], context: dict[str, Any], subject: str
) -> list[Finding]:
    """All that the lenses raise, duplicates included."""
    run = work.run
    noticed = await asyncio.to_thread(cautions, run.project, run.git, old, new)
    is_split = len(parts) > 1

    async def look(lens: str, focus: str, number: int, part: Part) -> list[Finding]:
        step = f"{name}/review/{lens}" + (f"/part-{number}" if is_split else "")
        values: dict[str, Any] = {"subject": subject, "part": number, "parts": len(parts), "diff": part.text}
        values |= {"cautions": noticed, "lens": lens, "focus": focus}
        own = context | {"lens": lens, "files": list(part.files)}
        inputs = [old, number, run.workflow.diff_part_chars if is_split else None]
        found = (await work.ask(step, "review", new, own, inputs, **values)).output["findings"]
        work.tell("lens", lens_result(lens, len(found)))
        return [Finding(**{key: raw.get(key) for key in _FIELDS}, lenses=(lens,)) for raw in found]

    lenses = run.workflow.lenses.items()
    looks = await gather_all(look(*lens, *part) for part in enumerate(parts, 1) for lens in lenses)
    return [finding for found in looks for finding in found]


async def diff_parts(work: Work, old: str, new: str, only: Collection[str] = ()) -> list[Part]:
    patches = await asyncio.to_thread(work.run.git.diff, old, new)
    wanted = {path: patch for path, patch in patches.items() if not only or path in only}
    return split(wanted, work.run.workflow.diff_part_chars)
