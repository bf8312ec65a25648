"""Whether a commit may go on the target. Pure: it judges a leaf's record and facts that were read afresh.

Nothing moves the target, or merges a pull request, without a `Cleared` from here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orchestrator.core.issues import IssueState
from orchestrator.leaf import holds
from orchestrator.leaf.findings import stale, unanswered
from orchestrator.leaf.holds import Hold
from orchestrator.leaf.record import Change, LeafRecord, Repair


@dataclass(frozen=True)
class Candidate:
    """The commit that is offered, as git has it."""

    commit: str
    parents: tuple[str, ...]
    tree: str
    green: bool
    """Whether this very tree has passed all of today's gates."""


@dataclass(frozen=True)
class TargetFacts:
    head: str
    tree: str
    holds_base: bool
    """Whether the commit that the change was made on is in its history."""
    tree_with_change: str
    conflicts: tuple[str, ...] = ()
    missing_blockers: tuple[int, ...] = ()
    """The leaves that it needs or stands on, and that the head lacks."""
    stale_files: tuple[str, ...] = ()
    """What `[after_edit]` commands make from files that both sides have changed."""


@dataclass(frozen=True)
class LeafFacts:
    issue: IssueState
    text_digest: str
    taken: str = ""
    """Why the issue is someone else's work."""
    amendment: Repair | None = None
    """What a person has done to its branch."""
    unread: Repair | None = None
    """The comments on its issue that no agent has read."""
    branch_deleted: bool = False
    protected: Mapping[str, str] = field(default_factory=dict)
    """The content of each protected path that it changes."""
    let_through: bool = False
    """Whether the settings let it land with a blocking finding, or with an edited issue."""


@dataclass(frozen=True)
class Cleared:
    head: str
    commit: str
    warning: str = ""


@dataclass(frozen=True)
class Ungated:
    """All else is well, and the tree has not passed the gates."""


@dataclass(frozen=True)
class Unwanted:
    issue: IssueState
    taken: str


@dataclass(frozen=True)
class Blocked:
    by: tuple[int, ...]


@dataclass(frozen=True)
class OnHold:
    holds: tuple[Hold, ...]


@dataclass(frozen=True)
class Unfit:
    reason: str


Clearance = Cleared | Ungated | Unwanted | Blocked | OnHold | Repair | Unfit


def clearance(
    record: LeafRecord, candidate: Candidate | None, target: TargetFacts, leaf: LeafFacts | None
) -> Clearance:
    """A change that conflicts has no candidate. A revert has no `leaf`: it was asked for, and needs no review."""
    change = record.change
    if change is None or (leaf is None and not change.revert):
        return Unfit("it has no reviewed change")
    if leaf and (objection := _objection(record, change, target, leaf)):
        return objection
    if not target.holds_base:
        return Repair("moved", target.head, f"its base {change.ground[:12]} is not on the target")
    if target.conflicts:
        return Repair("conflict", target.head, f"it conflicts in {', '.join(target.conflicts)}")
    if target.stale_files:
        return Repair("remake", target.head, f"both sides changed what {', '.join(target.stale_files)} is made from")
    if target.tree_with_change == target.tree:
        return Unfit("the diff is empty: the target has all of this change already")
    if not candidate or candidate.parents != (target.head,) or candidate.tree != target.tree_with_change:
        return Unfit("the commit to land is not the target's head with the reviewed change")
    if not candidate.green:
        return Ungated()
    unapproved_edit = leaf is not None and _edit(record, change, leaf) is not None
    warning = "its issue was edited after the work began; it lands as it was first asked" if unapproved_edit else ""
    return Cleared(target.head, candidate.commit, warning)


def holds_on(record: LeafRecord, protected: Mapping[str, str], *, let_through: bool) -> tuple[Hold, ...]:
    """Why a reviewed change may not land without a person's approval."""
    blocking = [] if let_through else [finding for finding in record.remaining if finding.severity == "blocking"]
    found = [*map(holds.blocking, blocking), *(holds.protected(path, blob) for path, blob in protected.items())]
    return tuple(hold for hold in found if hold.key not in record.steering.approved)


def _objection(record: LeafRecord, change: Change, target: TargetFacts, leaf: LeafFacts) -> Clearance | None:
    if leaf.issue != "open" or leaf.taken:
        return Unwanted(leaf.issue, leaf.taken)
    if leaf.branch_deleted:
        return OnHold((holds.deleted(record.branch),))
    if target.missing_blockers:
        return Blocked(target.missing_blockers)
    if leaf.amendment:
        return leaf.amendment
    if leaf.unread:
        return leaf.unread
    review = record.review
    if unchecked := [*unanswered(review.owed, review.findings), *stale(review.findings, change.checked)]:
        return Repair("recheck", change.base, f"not shown fixed in this change: {unchecked[0].title}")
    found = holds_on(record, leaf.protected, let_through=leaf.let_through)
    if not leaf.let_through and (edit := _edit(record, change, leaf)):
        found += (edit,)
    return OnHold(found) if found else None


def _edit(record: LeafRecord, change: Change, leaf: LeafFacts) -> Hold | None:
    hold = holds.edited(leaf.text_digest)
    return hold if leaf.text_digest != change.issue and hold.key not in record.steering.approved else None
