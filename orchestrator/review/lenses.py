"""Every lens reads every part of a diff, but for large generated files, which one lens reads."""

import asyncio
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.core.concurrency import gather_all
from orchestrator.core.stored.findings import Finding
from orchestrator.review.diff_parts import DiffPart, diff_parts, lens_for_generated, patches_of, split
from orchestrator.review.inspection import cautions
from orchestrator.review.watcher import Watcher
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.workflow import LeafWorkflow

WHOLE_CHANGE = "This is the whole change for the issue."
_FIELDS = ("severity", "title", "detail", "file", "line", "suggestion")


@dataclass(frozen=True)
class Scope:
    """What one review reads: the diff between two commits."""

    name: str
    """Starts the names of its steps."""
    old: str
    new: str
    subject: str = WHOLE_CHANGE
    """What the lenses are told of the diff."""
    only: Collection[str] = ()
    """The files to read, if not all."""


@dataclass(frozen=True)
class _Look:
    """One lens on one part."""

    step: str
    inputs: list[object]
    lens: str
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
        values: dict[str, Any] = {"subject": scope.subject, "cautions": noticed, "diff": look.part.text}
        values |= {"part": look.number, "parts": len(parts)}
        values |= {"lens": look.lens, "focus": inquiry.workflow.lenses[look.lens]}
        context = {"lens": look.lens, "files": list(look.part.files)}
        found = (await inquiry.ask(look.step, "review", scope.new, context, look.inputs, **values))["findings"]
        watcher.lens_answered(look.lens, len(found))
        return [Finding(**{key: raw.get(key) for key in _FIELDS}, lenses=(look.lens,)) for raw in found]

    answers = await gather_all(map(ask, _looks(inquiry.workflow, scope, parts)))
    return [finding for found in answers for finding in found]


def _looks(workflow: LeafWorkflow, scope: Scope, parts: list[DiffPart]) -> Iterator[_Look]:
    generated = sorted({path for part in parts if part.generated for path in part.files})
    for number, part in enumerate(parts, 1):
        for lens in workflow.lenses:
            if part.generated and lens != lens_for_generated(workflow):
                continue
            step, part_chars = f"{scope.name}/review/{lens}", None
            if len(parts) > 1:
                step, part_chars = f"{step}/part-{number}", workflow.diff_part_chars
            yield _Look(step, [scope.old, number, part_chars, *generated], lens, number, part)
