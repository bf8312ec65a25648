"""Reads afresh, from git and the forge, all that `clearance` judges."""

import asyncio

from orchestrator.changes import branches
from orchestrator.changes.issues import missing_blockers, owed_elsewhere, text_digest
from orchestrator.changes.proposals import protected_content
from orchestrator.gates.made_files import made_by, to_remake
from orchestrator.leaf import events
from orchestrator.leaf.clearance import Candidate, LeafFacts, TargetFacts
from orchestrator.leaf.record import Change, LeafRecord
from orchestrator.runs.context import RunContext


async def target_facts(run: RunContext, record: LeafRecord, change: Change, head: str) -> TargetFacts:
    """`head` must have been observed, so that the blockers' records are current."""
    git, lost = run.git, missing_blockers(run, record)

    def read() -> TargetFacts:
        holds_base = git.is_ancestor(change.base, head)
        is_plain = change.base == head or (holds_base and git.merge_base(head, change.commit) == change.base)
        merge = git.merge(head, change.commit) if is_plain else git.apply(change.base, change.commit, head)
        missing = (*lost, *sorted(run.survey.unheld_outsiders(head, [record.id])))
        makers = {} if change.revert else to_remake(run.settings, git, change.base, change.commit, head)
        conflicts = tuple(path for path in merge.conflicts if not made_by(makers, [path]))
        stale = tuple(made for command in makers.values() for made in command.makes)
        return TargetFacts(head, git.tree(head), holds_base, merge.tree, conflicts, missing, stale)

    return await asyncio.to_thread(read)


async def leaf_facts(run: RunContext, record: LeafRecord, head: str) -> LeafFacts:
    """It also adds to the record what another epic's run has confirmed for the issue."""
    brief = await asyncio.to_thread(run.forge.brief, record.id)
    if owed := owed_elsewhere(run, brief.issue):
        run.store.apply_own(record.id, events.FindingsOwed(tuple(owed)))

    def read() -> LeafFacts:
        tip = branches.head(run.git, record)
        return LeafFacts(
            issue=brief.issue.state,
            text_digest=text_digest(brief.issue),
            taken=brief.taken,
            amendment=branches.amendment(run.git, record, tip, head),
            branch_deleted=branches.is_deleted(run.target, record, tip),
            protected=protected_content(run, record),
            let_through=run.settings.unresolved_blocking == "land",
        )

    return await asyncio.to_thread(read)


async def candidate_facts(run: RunContext, commit: str) -> Candidate:
    def read() -> tuple[tuple[str, ...], str, str]:
        parents = run.git.parents(commit)
        return parents, run.git.tree(commit), run.git.tree(parents[0]) if parents else ""

    parents, tree, base_tree = await asyncio.to_thread(read)
    return Candidate(commit, parents, tree, run.steps.is_green(tree, landing=True, base_tree=base_tree))
