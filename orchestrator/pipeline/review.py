"""The `review` stage: every lens reads every part of a diff, but for large generated files, which one lens reads."""

import asyncio
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import StepFailed
from orchestrator.core.findings import Finding
from orchestrator.pipeline.generated import large_generated
from orchestrator.pipeline.work import Work
from orchestrator.review.diff_parts import DiffPart, split
from orchestrator.review.inspection import cautions
from orchestrator.views.lines import lens_result

_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")
_SET_APART = "(The generated file {path} changes too, in a diff of {lines:,} lines. The {lens} lens alone reads that.)"


async def review(
    work: Work, name: str, old: str, new: str, parts: list[DiffPart], context: dict[str, Any], subject: str
) -> list[Finding]:
    """All that the lenses raise, duplicates included."""
    run = work.run
    noticed = await asyncio.to_thread(cautions, run.project, run.git, old, new)
    is_split = len(parts) > 1
    generated = sorted({path for part in parts if part.generated for path in part.files})

    async def look(lens: str, focus: str, number: int, part: DiffPart) -> list[Finding]:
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


def refuse_a_flood(work: Work, name: str, raised: list[Finding], commit: str) -> None:
    """Each finding would be put to the skeptics, and so many say more about the review than about the change.

    Skeptics that were paid under a higher limit, or by a release that had none, are not paid in vain.
    """
    most = work.run.workflow.max_findings
    if len(raised) > most and not _answered(work, f"{name}/validate/", commit):
        work.record_findings()
        raise StepFailed(
            f"the review raised {len(raised)} serious findings, and `max_findings` is {most}",
            "No skeptic was paid. Split the issue, or raise `max_findings` in .orchestrator/workflows/leaf.toml.",
        )


async def review_parts(work: Work, name: str, old: str, new: str, only: Collection[str]) -> list[DiffPart]:
    """A review that was begun with no file set apart, as by an earlier release, keeps the parts that are paid for."""
    parts = await diff_parts(work, old, new, only)
    if any(part.generated for part in parts):
        begun = _answered(work, f"{name}/review/", new)
        if any(old_commit == old and not generated for old_commit, _, _, *generated in begun):
            return split(await _patches(work, old, new, only), work.run.workflow.diff_part_chars)
    return parts


async def diff_parts(work: Work, old: str, new: str, only: Collection[str] = ()) -> list[DiffPart]:
    wanted = await _patches(work, old, new, only)
    generated = await asyncio.to_thread(large_generated, work.run.settings, work.run.git, work.base, wanted)
    lens, limit = _lens_for_generated(work), work.run.workflow.diff_part_chars
    notices = {path: _SET_APART.format(path=path, lines=wanted[path].count("\n"), lens=lens) for path in generated}
    apart = split({path: wanted[path] for path in generated}, limit)
    return split(wanted | notices, limit) + [replace(part, generated=True) for part in apart]


async def _patches(work: Work, old: str, new: str, only: Collection[str]) -> dict[str, str]:
    patches = await asyncio.to_thread(work.run.git.diff, old, new)
    return {path: patch for path, patch in patches.items() if not only or path in only}


def _answered(work: Work, prefix: str, commit: str) -> list[Any]:
    """The inputs of the agents' answers about this commit whose steps have such names, and were not replayed."""
    steps = work.run.journal.steps(work.run.name, work.leaf)
    done = (step for step in steps if step.key and step.role and step.status == "done")
    asked = (json.loads(step.inputs) for step in done if step.name.startswith(prefix))
    return [inputs for about, inputs in asked if about == commit]


def _lens_for_generated(work: Work) -> str:
    lenses = work.run.workflow.lenses
    return "security" if "security" in lenses else next(iter(lenses))
