"""A leaf's branch, which people may add to. We move or delete it only while it holds nothing of theirs. Blocking."""

from orchestrator.core.errors import UsageError
from orchestrator.forge.protocol import Target
from orchestrator.leaf.record import LeafRecord
from orchestrator.steps.steps import keep_prefix
from orchestrator.workspace.git import Git


def head(git: Git, row: LeafRecord) -> str | None:
    return git.resolve(f"refs/heads/{row.branch}")


def is_foreign(git: Git, row: LeafRecord, commit: str, known: str) -> bool:
    """Whether someone else made `commit`, and `known` does not hold it."""
    if commit in (row.tip, known) or git.resolve(keep_prefix(row.id) + commit):
        return False
    return not git.is_ancestor(commit, known)


def persons_work(git: Git, target: Target, row: LeafRecord, *, ever: bool) -> str | None:
    """The branch's head, here or on the forge, if a person has added to it: since we last did, or `ever`."""
    landed = target.head()
    not_ours = ["-1", "--invert-grep", "--basic-regexp", "--grep=^Orchestrator-Epic: "]

    def is_theirs(commit: str) -> bool:
        return is_foreign(git, row, commit, landed) or (
            ever and bool(git.run("rev-list", *not_ours, commit, f"^{landed}"))
        )

    heads = [commit for commit in {head(git, row), target.published(row.branch)} if commit and is_theirs(commit)]
    newest = [commit for commit in heads if all(git.is_ancestor(other, commit) for other in heads)]
    if heads and not newest:
        raise UsageError(f"people have added to {row.branch} both here and on the forge", "Merge one into the other.")
    return next(iter(newest), None)


def put(git: Git, row: LeafRecord, commit: str) -> str | None:
    """Put the branch at `commit`, unless that would disturb a person. Returns where we last put it."""
    if commit == row.tip:
        return commit
    ref, now = f"refs/heads/{row.branch}", head(git, row)
    if now and now != commit and (is_foreign(git, row, now, commit) or git.checked_out(row.branch)):
        return row.tip
    return commit if git.move(ref, commit, now) else row.tip


def tidy(git: Git, row: LeafRecord, landed: str) -> None:
    """Delete the branch and the kept commits that went into `landed`. Abandoned attempts stay for `clean`."""
    names = [f"refs/heads/{row.branch}", keep_prefix(row.id)]
    merged = git.run("for-each-ref", "--format=%(refname)", f"--merged={landed}", *names).split()
    in_use = names[0] in merged and git.checked_out(row.branch)
    git.delete_refs(ref for ref in merged if not (in_use and ref == names[0]))
