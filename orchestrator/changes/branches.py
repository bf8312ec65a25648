"""A leaf's branch, which people may add to, rewrite or delete. We never move it over what they did. Blocking."""

from orchestrator.changes.branch_notes import NOTE_SUBJECT, base_of
from orchestrator.changes.footings import footing_at
from orchestrator.changes.squashing import steps_behind
from orchestrator.core.errors import UsageError
from orchestrator.forge.protocol import Target
from orchestrator.git.grafting import SCRATCH_SUBJECT
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.runs.context import RunContext
from orchestrator.steps.steps import keep_prefix
from orchestrator.tracking.trailers import NOT_OURS


def head(git: Git, record: LeafRecord) -> str | None:
    return git.resolve(f"refs/heads/{record.branch}")


def is_deleted(target: Target, record: LeafRecord, now: str | None) -> bool:
    """Whether a person has deleted it. One who only tidies their own clone leaves it on the forge."""
    return record.tip is not None and now is None and target.published(record.branch) is None


def has_left_the_forge(run: RunContext, base: str, branch: str) -> bool:
    """A person may have removed `base` from the target because it leaks something. A push would put it back."""
    if run.git.is_ancestor(base, run.target.head()):
        return False
    if footing := footing_at(run.git, base):
        return has_left_the_forge(run, footing.ground, branch)
    published = run.target.published(branch)
    return not (published and run.git.is_ancestor(base, published))


def amendment(git: Git, record: LeafRecord, now: str | None, onto: str) -> Repair | None:
    """What a person has done to the branch of a reviewed change."""
    assert record.change
    if now is None or not _is_theirs(git, record, now, record.change.commit):
        return None
    rewritten = record.tip is not None and not git.is_ancestor(record.tip, now)
    return Repair("amended", onto, ref=now, replaced=record.tip if record.tip and rewritten else "", is_local=True)


def persons_work(run: RunContext, record: LeafRecord, *, ever: bool) -> str | None:
    """The branch's head, here or on the forge, if a person has changed it: since we last did, or `ever`."""
    git, target = run.git, run.target
    on_target, here = target.head(), head(git, record)
    if here and _is_reset(git, record, here):
        return here

    def has_their_commits(commit: str) -> bool:
        base = base_of(run, record, commit, on_target)
        return bool(git.run("rev-list", *NOT_OURS, "-1", commit, f"^{on_target}", f"^{base}"))

    def is_theirs(commit: str) -> bool:
        return _is_foreign(git, record, commit, on_target) or (ever and has_their_commits(commit))

    heads = [commit for commit in {here, target.published(record.branch)} if commit and is_theirs(commit)]
    newest = [commit for commit in heads if all(git.is_ancestor(other, commit) for other in heads)]
    if heads and not newest:
        raise UsageError(
            f"people have added to {record.branch} both here and on the forge", "Merge one into the other."
        )
    return next(iter(newest), None)


def put(git: Git, record: LeafRecord, commit: str) -> str | None:
    """Put the branch at `commit`, unless that would disturb a person. Returns where we last put it."""
    if commit == record.tip:
        return commit
    now = head(git, record)
    if now is None and record.tip:
        return record.tip
    if now and now != commit and (_is_theirs(git, record, now, commit) or git.checked_out(record.branch)):
        return record.tip
    return commit if git.move(f"refs/heads/{record.branch}", commit, now) else record.tip


def tidy(git: Git, record: LeafRecord, landed: str) -> None:
    """Delete the branch and the kept commits that served `landed`. Abandoned attempts stay for `clean`."""
    branch, kept = f"refs/heads/{record.branch}", keep_prefix(record.id)
    squashed = steps_behind(git, landed, record.change.base) if record.change else []
    merged = [f"--merged={commit}" for commit in (landed, *squashed)]
    spent = git.run("for-each-ref", "--format=%(refname)", *merged, branch, kept).split()
    if record.review.findings or record.review.proof:
        listed = git.run("for-each-ref", "--format=%(refname) %(subject)", kept).splitlines()
        spent += [line.partition(" ")[0] for line in listed if NOTE_SUBJECT in line or SCRATCH_SUBJECT in line]
    in_use = branch in spent and git.checked_out(record.branch)
    git.delete_refs(ref for ref in spent if not (in_use and ref == branch))


def _is_theirs(git: Git, record: LeafRecord, now: str, known: str) -> bool:
    return now != known and (_is_reset(git, record, now) or _is_foreign(git, record, now, known))


def _is_reset(git: Git, record: LeafRecord, now: str) -> bool:
    return record.tip is not None and now != record.tip and git.is_ancestor(now, record.tip)


def _is_foreign(git: Git, record: LeafRecord, commit: str, known: str) -> bool:
    """Whether someone else made `commit`, and `known` does not hold it."""
    if commit in (record.tip, known) or git.resolve(keep_prefix(record.id) + commit):
        return False
    return not git.is_ancestor(commit, known)
