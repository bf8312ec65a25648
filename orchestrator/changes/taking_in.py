"""Joins a stacked leaf's change with a person's commits, which may stand on another base than it does. Blocking.

Each side is taken as a diff from its own base. Otherwise what differs between the bases would pass for their work.
"""

from orchestrator.changes.branch_notes import base_of, step_message
from orchestrator.changes.footings import footing_at
from orchestrator.changes.mixed_bases import standing_on, true_base
from orchestrator.changes.squashing import steps_behind
from orchestrator.git.dropped_lines import without_dropped_lines
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.merging import applied
from orchestrator.git.repository import Merge
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import Joined, keep_prefix
from orchestrator.tracking import trailers


def across_bases(run: RunContext, record: LeafRecord, change: Change, need: Repair) -> Joined | None:
    """None if no footing sets the two sides apart, so that git's own merge is right."""
    git, head, theirs = run.git, need.onto, need.ref
    shared = need.replaced or _last_shared(run, record, change, theirs, head)
    shared_base = change.base if shared == change.commit else true_base(run, record, shared or theirs, head)
    their_base = true_base(run, record, theirs, head, shared_base) if shared else shared_base
    bases = {change.base, shared_base, their_base}
    if not any(footing_at(git, base) for base in bases):
        return None
    if bases == {base_of(run, record, theirs, head)}:
        return None
    shared = shared or shared_base

    back = applied(git, change.base, change.commit, shared_base)
    if not back.conflicts:
        merge = applied(git, shared, back.tree, theirs)
        if merge == Merge(git.tree(theirs), ()):
            return Joined(standing_on(run, record, their_base, theirs, head))
        return _committed(run, record, merge, their_base, [their_base, theirs])

    # We have resolved a conflict since. Going back would cost that again, and once more on return.
    before = scratch_commit(git, applied(git, shared_base, shared, their_base).tree, their_base)
    ours, base = _with_their_target(run, change, theirs, head)
    merge = applied(git, before, theirs, ours.tree)
    if footing := footing_at(git, their_base):
        merge = without_dropped_lines(git, merge, footing.ground, before, theirs, ours.tree)
    merge = Merge(merge.tree, tuple(dict.fromkeys([*ours.conflicts, *merge.conflicts])))
    # A person who rewrote the branch does not want its old commits back.
    return _committed(run, record, merge, base, [base if need.replaced else change.commit, theirs])


def _last_shared(run: RunContext, record: LeafRecord, change: Change, theirs: str, head: str) -> str:
    """The newest commit under a person's that the change was made from, if there is one."""
    git = run.git
    if git.is_ancestor(change.commit, theirs):
        return change.commit
    earlier = [change.commit, *steps_behind(git, change.commit, change.base)]
    known = set(git.run("rev-list", *earlier, f"^{head}", "--").split())
    ours = set(git.run("rev-list", *trailers.OURS, theirs, f"^{head}", "--").split())
    ours &= set(git.refs(keep_prefix(record.id)).values())
    listed, shared = set[str](), ""
    for line in git.run("rev-list", "--date-order", "--reverse", "--parents", theirs, f"^{head}", "--").splitlines():
        commit, *parents = line.split()
        listed.add(commit)
        if footing_at(git, commit):
            known.add(commit)
        # A repair may have left a step of ours out of the change's history, but none that follows unknown commits.
        elif commit in known or (commit in ours and listed.intersection(parents) <= known):
            known.add(commit)
            shared = commit
    return shared


def _with_their_target(run: RunContext, change: Change, theirs: str, head: str) -> tuple[Merge, str]:
    """The change and its base. On an older target than its history has, it would seem to take the rest back."""
    git = run.git
    newer = git.merge_base(head, theirs)
    if change.footing or git.is_ancestor(newer, change.base):
        return Merge(git.tree(change.commit), ()), change.base
    return applied(git, change.base, change.commit, newer), newer


def _committed(run: RunContext, record: LeafRecord, merge: Merge, base: str, parents: list[str]) -> Joined:
    text = step_message(run, record, base, record.title, "Step: join")
    return Joined(run.steps.keep(record.id, run.git.commit(merge.tree, parents, text)), merge.conflicts)
