"""What a lane does differently for a leaf that stands on unlanded ones."""

import asyncio
from typing import NoReturn

from orchestrator.changes import branch_notes
from orchestrator.changes.footings import footing_at
from orchestrator.changes.restacking import base_on
from orchestrator.changes.squashing import steps_behind
from orchestrator.changes.stopping import MustWait, Stuck
from orchestrator.leaf import events
from orchestrator.leaf.record import Change, Repair
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.work import Work
from orchestrator.runs.gating import is_green_start
from orchestrator.runs.observing import observe
from orchestrator.steps.steps import Joined, keep_prefix
from orchestrator.tracking.trailers import NOT_OURS


async def footing_to_start_on(work: Work, stacks: Stacks, head: str) -> str:
    """The head, with the leaves under this one. `stacks` must be older than the head."""
    if not (under := stacks.under(work.leaf)):
        return head
    footing = await base_on(work.run, work.leaf, stacks, under, head)
    if footing is None:
        _wait_for_landing(work, stacks, "which cannot be merged with the target yet")
    if not await is_green_start(work.run, work.leaf, footing):
        _wait_for_landing(work, stacks, "with which the target is red")
    return footing


async def base_for_already_done(work: Work) -> str:
    """A commit of the target. What is done only by unlanded work is not done, so the claim waits for that to land."""
    run, base = work.run, work.start.base
    footing = await asyncio.to_thread(footing_at, run.git, base)
    if not footing:
        return base
    stacks = Stacks.of(run.store.all())
    if stacks.under(work.leaf):
        _wait_for_landing(work, stacks, "by which its author finds it already done")
    if all(stacks.record(support.leaf).stands for support in footing.supports):
        return await observe(run)
    reason = "its author found it already done, on top of work that has not landed"
    raise Stuck(reason, redo=Stage.IMPLEMENT, advice="--from implement")


async def join_across_footings(work: Work, name: str, change: Change, need: Repair) -> Joined | None:
    """The change with a person's commits that were made before it was last moved, if these were.

    It goes back onto their base first. Otherwise what differs between the two bases would pass for their work.
    """
    run, git = work.run, work.run.git
    theirs = need.replaced or need.ref
    base = await asyncio.to_thread(branch_notes.base_of, run, work.record, theirs, need.onto)
    if base == change.base or not (change.footing or await asyncio.to_thread(footing_at, git, base)):
        return None

    def ours_in_theirs() -> str:
        earlier = steps_behind(git, change.commit, change.base)
        return next((commit for commit in earlier if git.is_ancestor(commit, need.ref)), base)

    back = await work.move(f"{name}/back", change.base, change.commit, base, change.ground if change.footing else "")
    if back.conflicts and not need.replaced and (ours := await asyncio.to_thread(_added_to, work, need.ref, base)):
        return await _bring_forward(work, f"{name}/forward", change, ours, need.ref)
    shared = need.replaced or await asyncio.to_thread(ours_in_theirs)
    joined = await work.move(name, shared, back.commit, need.ref)
    return Joined(joined.commit, tuple(dict.fromkeys([*back.conflicts, *joined.conflicts])))


def _added_to(work: Work, theirs: str, base: str) -> str | None:
    """Our newest commit under a person's, if they have only added commits, and no merge. Blocking."""
    git = work.run.git
    ours = set(git.refs(keep_prefix(work.leaf)).values())
    ours -= set(git.run("rev-list", *NOT_OURS, theirs, f"^{base}", "--").split())
    for line in git.run("rev-list", "--first-parent", "--parents", theirs, f"^{base}", "--").splitlines():
        commit, *parents = line.split()
        if commit in ours:
            return commit
        if len(parents) > 1:
            break
    return None


async def _bring_forward(work: Work, name: str, change: Change, ours: str, theirs: str) -> Joined:
    """The change with what a person added to `ours`. Going back would cost a conflict there, and another on return."""
    git, steps = work.run.git, work.run.steps
    moved = await work.move(name, ours, theirs, change.commit)

    def with_their_history() -> Joined:
        commit = git.commit(git.tree(moved.commit), [moved.commit, theirs], work.message(name))
        return Joined(steps.keep(work.leaf, commit), moved.conflicts)

    return await steps.once(work.place(f"{name}/history"), [moved.commit, theirs], Joined, with_their_history)


def _wait_for_landing(work: Work, stacks: Stacks, why: str) -> NoReturn:
    """The scheduler does not offer it the same changes to stand on again."""
    under = stacks.under(work.leaf)
    work.apply(events.StandsOn((), refused=stacks.supports(under)))
    raise MustWait(f"waits for {named(under)}, {why}")
