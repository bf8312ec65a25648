"""Merges a leaf onto a commit without moving anything, and asks `clearance` about it with facts read afresh."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import assert_never

from orchestrator.changes import branches
from orchestrator.changes.issues import missing_blockers, owed_elsewhere, require_wanted, text_digest
from orchestrator.changes.listening import unread
from orchestrator.changes.proposals import proposal, protected_content
from orchestrator.changes.stopping import Held, LacksBlockers, Stuck, Withdrawn
from orchestrator.changes.words_above import with_words_above
from orchestrator.core.issues import Brief
from orchestrator.gates.made_files import made_by, to_remake
from orchestrator.git.merging import applied, merged
from orchestrator.landing.setbacks import NeedsRepair
from orchestrator.leaf import events
from orchestrator.leaf.clearance import (
    Blocked,
    Candidate,
    Clearance,
    Cleared,
    LeafFacts,
    OnHold,
    TargetFacts,
    Unfit,
    Ungated,
    Unwanted,
    clearance,
)
from orchestrator.leaf.record import Change, LeafRecord, Repair
from orchestrator.leaf.stages import LANDING
from orchestrator.review.inspection import protected
from orchestrator.runs.context import RunContext


@dataclass(frozen=True)
class MergedLeaf:
    """A leaf merged onto a commit, and what clearance says of that."""

    onto: str
    commit: str | None
    """None if they conflict."""
    tree: str
    verdict: Clearance

    @property
    def fits(self) -> bool:
        return isinstance(self.verdict, Cleared | Ungated)


async def try_on(run: RunContext, leaf: int, onto: str, ahead: Collection[int] = ()) -> MergedLeaf:
    """Merge and ask for clearance, with facts read afresh. `onto` is the target's head with the leaves `ahead`."""
    brief = None if run.store.own(leaf).reverting else await require_wanted(run, leaf)
    record = run.store.own(leaf)
    assert record.change
    target = await _target_facts(run, record, record.change, onto, ahead)
    tree, text = target.tree_with_change, proposal(run, record).message
    commit = None if target.conflicts else await asyncio.to_thread(run.git.commit, tree, [onto], text)
    facts = None if brief is None else await _leaf_facts(run, record, await with_words_above(run, brief), target)
    candidate = await _candidate_facts(run, commit) if commit else None
    return MergedLeaf(onto, commit, tree, clearance(run.store.own(leaf), candidate, target, facts))


def require_fit(trial: MergedLeaf) -> None:
    """For a trial on the target's head: any other verdict than these two takes the leaf out of the queue."""
    match trial.verdict:
        case Cleared() | Ungated():
            return
        case Repair() as need:
            raise NeedsRepair(need)
        case Unwanted(issue, taken):
            raise Withdrawn(issue, taken)
        case Blocked(by):
            raise LacksBlockers(by)
        case OnHold(holds):
            raise Held(holds)
        case Unfit(reason):
            raise Stuck(reason, redo=LANDING)
        case _:
            assert_never(trial.verdict)


async def _target_facts(
    run: RunContext, record: LeafRecord, change: Change, head: str, ahead: Collection[int]
) -> TargetFacts:
    """`head` must have been observed, so that the blockers' records are current."""
    git, lost = run.git, missing_blockers(run, record, ahead)

    def read() -> TargetFacts:
        holds_base = git.is_ancestor(change.ground, head)
        is_plain = change.base == head or (holds_base and git.merge_base(head, change.commit) == change.base)
        merge = merged(git, head, change.commit) if is_plain else applied(git, change.base, change.commit, head)
        missing = (*lost, *sorted(run.survey.unheld_outsiders(head, [record.id])))
        makers = {} if change.revert else to_remake(run.settings, git, change.base, change.commit, head)
        conflicts = tuple(path for path in merge.conflicts if not made_by(makers, [path]))
        stale = tuple(made for command in makers.values() for made in command.makes)
        return TargetFacts(head, git.tree(head), holds_base, merge.tree, conflicts, missing, stale)

    return await asyncio.to_thread(read)


async def _leaf_facts(run: RunContext, record: LeafRecord, brief: Brief, target: TargetFacts) -> LeafFacts:
    """It also adds to the record what another epic's run has confirmed for the issue."""
    if owed := owed_elsewhere(run, brief.issue):
        run.store.apply_own(record.id, events.FindingsOwed(tuple(owed)))

    def read() -> LeafFacts:
        tip = branches.head(run.git, record)
        return LeafFacts(
            issue=brief.issue.state,
            text_digest=text_digest(brief.issue),
            taken=brief.taken,
            amendment=branches.amendment(run.git, record, tip, target.head),
            unread=unread(record, brief.comments, brief.notes),
            branch_deleted=branches.is_deleted(run.target, record, tip),
            protected=_protected_in_merge(run, record, target) | protected_content(run, record),
            let_through=run.settings.unresolved_blocking == "land",
        )

    return await asyncio.to_thread(read)


def _protected_in_merge(run: RunContext, record: LeafRecord, target: TargetFacts) -> dict[str, str]:
    """If the target has moved a file that the leaf edits, what lands changes a path that its diff lacks. Blocking."""
    assert record.change
    if target.conflicts or record.change.base == target.head:
        return {}
    paths = protected(run.project, run.git.changed(target.tree, target.tree_with_change))
    return {path: run.git.entries(target.tree_with_change).get(path, "")[-12:] for path in paths}


async def _candidate_facts(run: RunContext, commit: str) -> Candidate:
    def read() -> tuple[tuple[str, ...], str, str]:
        parents = run.git.parents(commit)
        return parents, run.git.tree(commit), run.git.tree(parents[0]) if parents else ""

    parents, tree, base_tree = await asyncio.to_thread(read)
    return Candidate(commit, parents, tree, run.steps.is_green(tree, landing=True, base_tree=base_tree))
