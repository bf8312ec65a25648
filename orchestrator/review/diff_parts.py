"""A diff in parts that each fit a prompt. Together they hold every character of it."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from orchestrator.git.repository import Git
from orchestrator.review.generated import large_generated
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.workflow import LeafWorkflow

_SET_APART = "(The generated file {path} changes too, in a diff of {lines:,} lines. The {lens} lens alone reads that.)"


@dataclass(frozen=True)
class DiffPart:
    files: tuple[str, ...]
    text: str
    generated: bool = False
    """It holds only files that a program wrote."""


async def diff_parts(inquiry: Inquiry, old: str, new: str, only: Collection[str] = ()) -> list[DiffPart]:
    """Large generated files come last, in parts of their own."""
    wanted = await patches_of(inquiry.git, old, new, only)
    generated = await asyncio.to_thread(large_generated, inquiry.settings, inquiry.git, inquiry.base, wanted)
    lens, limit = lens_for_generated(inquiry.workflow), inquiry.workflow.diff_part_chars
    notices = {path: _SET_APART.format(path=path, lines=wanted[path].count("\n"), lens=lens) for path in generated}
    apart = split({path: wanted[path] for path in generated}, limit)
    return split(wanted | notices, limit) + [replace(part, generated=True) for part in apart]


async def patches_of(git: Git, old: str, new: str, only: Collection[str]) -> dict[str, str]:
    patches = await asyncio.to_thread(git.diff, old, new)
    return {path: patch for path, patch in patches.items() if not only or path in only}


def lens_for_generated(workflow: LeafWorkflow) -> str:
    return "security" if "security" in workflow.lenses else next(iter(workflow.lenses))


def split(patches: Mapping[str, str], limit: int) -> list[DiffPart]:
    """Whole files where they fit, and a larger file in pieces."""
    parts: list[DiffPart] = []
    for path, patch in patches.items():
        for piece in _pieces(path, patch if patch.endswith("\n") else patch + "\n", limit):
            if parts and len(parts[-1].text) + len(piece) <= limit:
                parts[-1] = DiffPart(tuple(dict.fromkeys([*parts[-1].files, path])), parts[-1].text + piece)
            else:
                parts.append(DiffPart((path,), piece))
    return parts


def about(parts: list[DiffPart], file: str) -> str:
    """The diff for someone who judges one finding: all of it if it is one part, else the part that has its file."""
    if len(parts) <= 1:
        return "".join(part.text for part in parts)
    holding = [part for part in parts if file in part.files] or parts
    shown = next((part for part in holding if part.generated and file in part.files), holding[0])
    return f"(One of {len(parts)} parts of a large diff. Read the files for the rest.)\n{shown.text}"


def _pieces(path: str, patch: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(patch):
        end = start + limit
        if end < len(patch):
            end = patch.rfind("\n", start, end) + 1 or end
        yield (f"(the diff of {path}, continued)\n" if start else "") + patch[start:end]
        start = end
