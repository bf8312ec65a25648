"""Moves a leaf's own diff onto what it should stand on now: the target's head, with the leaves that are still under it.

No agent is asked, and no ref but ours moves. The gates judge the result at landing.
"""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from orchestrator.changes.branch_notes import step_message
from orchestrator.changes.footings import footing_at, lay_footing
from orchestrator.changes.proposals import unapproved
from orchestrator.changes.squashing import is_pushed, steps_behind
from orchestrator.gates.made_files import made_by, to_remake
from orchestrator.git.merging import applied
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import keep_prefix


async def restacked(run: RunContext, record: LeafRecord, change: Change) -> Change | Repair | None:
    """The change in its place, or the repair that it needs to get there. None while what is under it is unsettled."""
    if not (record.stands_on or change.footing):
        return change
    stacks = Stacks.of(run.store.all())
    under = stacks.under(record.id)
    if stacks.lacking(record.id, record.needs):
        return None
    if stacks.is_in_place(record.id, change.footing):
        return change
    # The records are older than the head, so a leaf that lands meanwhile is in the footing twice, and never missing.
    onto = await base_on(run, record.id, stacks, under, await asyncio.to_thread(run.target.head))
    if onto is None:
        return None
    return await asyncio.to_thread(_moved, run, record, change, onto, under)


async def base_on(run: RunContext, leaf: int, stacks: Stacks, under: Sequence[int], head: str) -> str | None:
    """The head with these leaves' changes, unless they cannot be stood on."""
    if not under:
        return head
    if any(stacks.record(n).state != "ready" for n in under):
        return None
    lower = list(map(stacks.record, under))
    # `replay` puts a held leaf back in the merge queue, where it is held again.
    if await asyncio.to_thread(lambda: any(unapproved(run, record) for record in lower)):
        return None
    return await asyncio.to_thread(lay_footing, run, leaf, lower, head)


def _moved(run: RunContext, record: LeafRecord, change: Change, onto: str, under: Sequence[int]) -> Change | Repair:
    git, place = run.git, named(under) or run.target.name
    merge = applied(git, change.base, change.commit, onto)
    makers = to_remake(run.settings, git, change.base, change.commit, onto)
    if conflicts := [path for path in merge.conflicts if not made_by(makers, [path])]:
        return Repair("conflict", onto, f"it conflicts with {place} in {', '.join(conflicts)}")
    if makers:
        return Repair("remake", onto, f"its generated files must be made again on {place}")
    earlier = [change.commit, *steps_behind(git, change.commit, change.base)]
    body = "\n".join(["Step: reviewed", *(f"Made of: {commit}" for commit in earlier)])
    parents = [onto, change.commit] if _has_others_commits(run, record.id, change) else [onto]
    commit = git.commit(merge.tree, parents, step_message(run, record, onto, record.title, body))
    moved = replace(change, base=onto, commit=run.steps.keep(record.id, commit), handed_off=change.version)
    return replace(moved, footing=footing_at(git, onto) if under else None)


def with_others_commits(run: RunContext, record: LeafRecord, base: str, commit: str) -> str:
    """A repair that moved the change off its footing left people's commits behind. This has them again. Blocking."""
    git, earlier, need = run.git, record.change, record.queue.repair
    # A person who rewrote the branch does not want its old commits back.
    if not (earlier and earlier.footing and need) or need.kind == "amended":
        return commit
    if git.is_ancestor(earlier.commit, commit) or not _has_others_commits(run, record.id, earlier):
        return commit
    text = step_message(run, record, base, record.title, "Step: reviewed")
    return run.steps.keep(record.id, git.commit(git.tree(commit), [commit, earlier.commit], text))


def _has_others_commits(run: RunContext, leaf: int, change: Change) -> bool:
    """What this clone did not make is never pushed over, so it stays in the branch's history."""
    if not is_pushed(run):
        return False
    commits = run.git.run("rev-list", change.commit, f"^{change.base}", "--").split()
    return not set(commits) <= set(run.git.refs(keep_prefix(leaf)).values())
