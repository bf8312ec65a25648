"""Work that is not through review, or is held, outlives this clone under a ref of the forge that starts no CI."""

import asyncio

from orchestrator.changes.branch_notes import step_message, with_findings
from orchestrator.changes.branches import has_left_the_forge
from orchestrator.changes.footings import footing_at, lay_footing
from orchestrator.changes.unfinished import UNFINISHED, is_unfinished
from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import Shelf
from orchestrator.git.dropped_lines import without_dropped_lines
from orchestrator.git.merging import applied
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
        if has_left_the_forge(run, base, record.branch):
            return ""
        # A change under it that was since mended or dropped may leak something.
        footing = footing_at(run.git, base)
        if footing and not all(map(stacks.is_current, footing.supports)):
            return target.shelve(record.branch, _own_work(run, record, stacks, base, commit))
        return target.shelve(record.branch, with_findings(run, record, base, commit))

    try:
        return await asyncio.to_thread(send)
    except StepFailed as error:
        run.tell(record.id, "warning", f"its work is kept only in this clone: {error.message}")
        return ""


def _own_work(run: RunContext, record: LeafRecord, stacks: Stacks, base: str, commit: str) -> str:
    """One commit with the leaf's own diff, on what the forge may have. With a conflict it is unfinished. Blocking."""
    git, head = run.git, run.target.head()
    published = run.target.published(record.branch)
    if published and published != record.queue.proposed and not git.is_ancestor(published, commit):
        raise StepFailed(f"it may hold what people took off {record.branch}")
    lower = map(stacks.record, stacks.under(record.id))
    offered = [each for each in lower if each.change and each.change.commit == each.queue.proposed]
    onto = (offered and lay_footing(run, record.id, offered, head)) or head
    merge = applied(git, base, commit, onto)
    merge = without_dropped_lines(git, merge, git.merge_base(base, head), base, commit, onto)
    step = UNFINISHED if merge.conflicts or is_unfinished(git, commit, base) else "shelved"
    return git.commit(merge.tree, [onto], step_message(run, record, onto, record.title, f"Step: {step}"))


def shelved(run: RunContext, record: LeafRecord) -> str | None:
    """Blocking."""
    return run.target.shelved(record.branch) if isinstance(run.target, Shelf) else None


def newest_on_forge(run: RunContext, record: LeafRecord, on_shelf: str | None) -> str | None:
    """The leaf's branch there, unless what is on the shelf goes on from it. Blocking."""
    published = run.target.published(record.branch)
    if on_shelf and (not published or run.git.is_ancestor(published, on_shelf)):
        return on_shelf
    return published
