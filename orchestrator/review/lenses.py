"""Every lens reads every part of a diff, but for large generated files, which one lens reads."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.core.concurrency import gather_all
from orchestrator.core.stored.findings import COMBINED, Finding, reader_of
from orchestrator.review.diff_parts import DiffPart, diff_parts, lens_for_generated, patches_of, split
from orchestrator.review.inspection import cautions
from orchestrator.review.plans import Scope as Scope
from orchestrator.review.watcher import Watcher
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.workflow import LeafWorkflow

_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")


@dataclass(frozen=True)
class _Look:
    """One call on one part."""

    step: str
    inputs: list[object]
    lenses: tuple[str, ...]
    number: int
    part: DiffPart


async def parts_to_review(inquiry: Inquiry, scope: Scope) -> list[DiffPart]:
    """A review that was begun with no file set apart keeps the parts that are paid for."""
    parts = await diff_parts(inquiry, scope.old, scope.new, scope.only)
    if not any(part.generated for part in parts):
        return parts
    patches = await patches_of(inquiry.git, scope.old, scope.new, scope.only)
    plain = split(patches, inquiry.workflow.diff_part_chars)
    if any(inquiry.is_answered(look.step, scope.new, look.inputs) for look in _looks(inquiry.workflow, scope, plain)):
        return plain
    return parts


async def raised_by_lenses(inquiry: Inquiry, scope: Scope, parts: list[DiffPart], watcher: Watcher) -> list[Finding]:
    """All that they raise, duplicates included."""
    noticed = await asyncio.to_thread(cautions, inquiry.steps.project, inquiry.git, scope.old, scope.new)

    async def ask(look: _Look) -> list[Finding]:
        concerns = {lens: inquiry.workflow.lenses[lens] for lens in look.lenses}
        values: dict[str, Any] = {"subject": scope.subject, "cautions": noticed, "diff": look.part.text}
        values |= {"part": look.number, "parts": len(parts), "alone": scope.one_call, "lenses": concerns}
        values |= {"lens": look.lenses[0], "focus": concerns[look.lenses[0]]}
        context = {"lens": look.lenses[0], "lenses": list(look.lenses), "files": list(look.part.files)}
        found = (await inquiry.ask(look.step, "review", scope.new, context, look.inputs, **values))["findings"]
        reader = reader_of(look.lenses)
        watcher.lens_answered(reader, len(found))
        return [Finding(**{key: raw.get(key) for key in _FIELDS}, lenses=(reader,)) for raw in found]

    answers = await gather_all(map(ask, _looks(inquiry.workflow, scope, parts)))
    return [finding for found in answers for finding in found]


def lens_of(workflow: LeafWorkflow, finding: Finding) -> str:
    """The `context.lens` of the call that raised it."""
    if finding.lenses[0] == COMBINED:
        return next(iter(workflow.lenses))
    return finding.lenses[0]


def _looks(workflow: LeafWorkflow, scope: Scope, parts: list[DiffPart]) -> Iterator[_Look]:
    generated = sorted({path for part in parts if part.generated for path in part.files})
    for number, part in enumerate(parts, 1):
        for step, lenses in _readers(workflow, scope, part).items():
            if len(parts) == 1:
                yield _Look(step, [scope.old, number, None, *generated], lenses, number, part)
            else:
                inputs = [scope.old, number, workflow.diff_part_chars, *generated]
                yield _Look(f"{step}/part-{number}", inputs, lenses, number, part)


def _readers(workflow: LeafWorkflow, scope: Scope, part: DiffPart) -> dict[str, tuple[str, ...]]:
    """The lenses of each call, by its step."""
    if scope.one_call:
        return {scope.combined_step: tuple(workflow.lenses)}
    lenses = [lens_for_generated(workflow)] if part.generated else list(workflow.lenses)
    return {f"{scope.lens_steps}/{lens}": (lens,) for lens in lenses}
