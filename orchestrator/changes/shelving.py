"""Work that is not through review, or is held, outlives this clone under a ref of the forge that starts no CI."""

import asyncio

from orchestrator.changes.branch_notes import with_findings
from orchestrator.changes.branches import has_left_the_forge
from orchestrator.changes.footings import footing_at
from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Shelf
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.runs.context import RunContext


async def shelve(run: RunContext, record: LeafRecord, base: str, commit: str) -> str:
    """With its confirmed findings. Returns the command that fetches it, or nothing if it is only in this clone."""
    target = run.target
    if not isinstance(target, Shelf):
        return ""

    stacks = Stacks.of(run.store.all())

    def send() -> str:
        # A change under it that was since mended or dropped may leak something.
        footing = footing_at(run.git, base)
        if footing and not all(map(stacks.is_current, footing.supports)):
            return ""
        if has_left_the_forge(run, base, record.branch):
            return ""
        return target.shelve(record.branch, with_findings(run, record, base, commit))

    try:
        return await asyncio.to_thread(send)
    except StepFailed as error:
        run.tell(record.id, "warning", f"its work is kept only in this clone: {error.message}")
        return ""


def shelved(run: RunContext, record: LeafRecord) -> str | None:
    """Blocking."""
    return run.target.shelved(record.branch) if isinstance(run.target, Shelf) else None


def newest_on_forge(run: RunContext, record: LeafRecord, on_shelf: str | None) -> str | None:
    """The leaf's branch there, unless what is on the shelf goes on from it. Blocking."""
    published = run.target.published(record.branch)
    if on_shelf and (not published or run.git.is_ancestor(published, on_shelf)):
        return on_shelf
    return published
