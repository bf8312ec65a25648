"""Finds a leaf's change in git, landed or not, with no look at the forge. Blocking."""

from contextlib import suppress

from orchestrator.changes import branches
from orchestrator.core.errors import UsageError
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.tracking.history import History
from orchestrator.tracking.trailers import bases_in


def span(git: Git, record: LeafRecord) -> tuple[str, str] | None:
    """The commits before and after its change, if it has one that this clone holds."""
    if not record.has_landed and (on_branch := _on_branch(git, record)):
        return on_branch
    if (change := record.change) and not change.revert and git.resolve(change.commit):
        return change.base, change.commit
    if record.has_landed and record.on_target.commit and git.resolve(record.on_target.commit):
        # It is refused if several leaves were squashed into that commit.
        with suppress(UsageError):
            return History(git).span(record.on_target.commit, record.id, record.on_target.commit, record.branch)
    return None


def _on_branch(git: Git, record: LeafRecord) -> tuple[str, str] | None:
    if not (tip := branches.head(git, record)):
        return None
    if record.change and tip == record.change.commit:
        return record.change.base, tip
    ours = ["--basic-regexp", "--all-match", "--grep=^Orchestrator-Base: ", f"--grep=^Orchestrator-Leaf: #{record.id}$"]
    bases = bases_in(git.run("log", "-1", "--no-show-signature", "--format=%B", *ours, tip, "--"))
    return (bases[0], tip) if bases and git.resolve(bases[0]) else None
