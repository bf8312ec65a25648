"""What earlier reviews of a change found, and what they have read."""

import asyncio

from msgspec.structs import replace

from orchestrator.branch_review.subjects import Subject
from orchestrator.core.stored import Stored
from orchestrator.core.stored.findings import Finding
from orchestrator.engine.journal import Journal
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.repository import Git
from orchestrator.review.lines import moved_line
from orchestrator.steps.steps import Steps

REVIEWED_REFS = "refs/orchestrator/reviewed/"
# A review further back than this many commits is found only by its branch's name.
_LOOKED_BACK = 200


class Reviewed(Stored, frozen=True):
    """A finished review. This is a stored format."""

    base: str
    tip: str
    open: tuple[Finding, ...]


class Earlier(Stored, frozen=True):
    """An earlier review, as it bears on the commit under review. This is a stored format."""

    tip: str = ""
    since: str = ""
    """What it has read, on today's base. Empty if all must be read again."""
    open: tuple[Finding, ...] = ()


def remember(journal: Journal, subject: Subject, found: list[Finding]) -> None:
    for name in (subject.name, subject.tip):
        journal.set_fact(_key(subject, name), Reviewed(subject.base, subject.tip, tuple(found)))


async def earlier_review(steps: Steps, subject: Subject) -> Earlier:
    """The last under this name, else that of its nearest commit."""
    span = f"{subject.base}..{subject.tip}"
    commits = await asyncio.to_thread(steps.git.run, "rev-list", f"--max-count={_LOOKED_BACK}", span, "--")
    recorded = [steps.journal.fact(_key(subject, name), Reviewed) for name in (subject.name, *commits.split())]
    earlier = await asyncio.to_thread(_first_that_fits, steps.git, subject, recorded)
    if earlier.since:
        await asyncio.to_thread(steps.keep, None, earlier.since)
    return earlier


def without_lost_commits(git: Git, earlier: Earlier) -> Earlier:
    """After `clean --force`, git may have dropped what was read. Its findings still stand."""
    if all(git.resolve(commit) for commit in (earlier.tip, earlier.since) if commit):
        return earlier
    return Earlier(open=earlier.open)


def _first_that_fits(git: Git, subject: Subject, recorded: list[Reviewed | None]) -> Earlier:
    last = next((each for each in recorded if each and _is_same_work(git, each, subject)), None)
    if not last:
        return Earlier()
    moved = [replace(each, line=moved_line(git, last.tip, subject.tip, each.file, each.line)) for each in last.open]
    return Earlier(last.tip, _on_todays_base(git, last, subject), tuple(moved))


def _is_same_work(git: Git, last: Reviewed, subject: Subject) -> bool:
    """A branch's name may be used again."""
    if not git.resolve(last.tip) or git.is_ancestor(last.tip, subject.base):
        return False
    if git.is_ancestor(last.tip, subject.tip):
        return True
    return not set(git.changed(last.base, last.tip)).isdisjoint(git.changed(subject.base, subject.tip))


def _on_todays_base(git: Git, last: Reviewed, subject: Subject) -> str:
    """What a rebase or a merge has brought from the base is not the change's."""
    if last.base == subject.base:
        return last.tip
    merged = git.apply(last.base, last.tip, subject.base)
    return "" if merged.conflicts else scratch_commit(git, merged.tree, subject.base)


def _key(subject: Subject, name: str) -> str:
    return f"reviewed:{'stranger' if subject.is_strangers else 'trusted'}:{name}"
