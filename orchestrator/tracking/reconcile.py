"""The events that bring a leaf's record into line with git and the forge, which outrank it. Pure."""

from dataclasses import dataclass

from orchestrator.core.issues import IssueState, is_same_issue
from orchestrator.leaf import events, holds
from orchestrator.leaf.events import LeafEvent
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import AlreadyDone, Doubt, Landing, LeafRecord, Settling
from orchestrator.planning.epic import Leaf


@dataclass(frozen=True)
class Sighting:
    """What a fresh read has shown of one leaf."""

    leaf: Leaf
    """Its issue, as the forge has it."""
    landing: Landing | None
    """What the target's history says, if it knows the leaf."""


@dataclass(frozen=True)
class Reconciled:
    news: tuple[LeafEvent, ...]
    record: LeafRecord
    """As it is after the news."""

    def after(self, event: LeafEvent | None) -> "Reconciled":
        """An event that changes nothing is no news."""
        if event is None or (record := transition(self.record, event)) == self.record:
            return self
        return Reconciled((*self.news, event), record)


def reconcile(record: LeafRecord, seen: Sighting) -> Reconciled:
    leaf, landing = seen.leaf, seen.landing
    result = Reconciled((), record)
    if is_reused(record, leaf):
        result = result.after(events.NumberReused())
    size = leaf.size if leaf.size_declared else result.record.scouting.size or leaf.size
    result = result.after(events.Listed(leaf.title, leaf.identity, tuple(sorted(leaf.needs)), size))
    result = result.after(on_target(result.record, landing, leaf.state))
    return result.after(_of_issue(result.record, leaf.state, landing))


def is_reused(record: LeafRecord, leaf: Leaf) -> bool:
    """Whether the record is of a finished issue, and another that is open now has its number."""
    is_over = record.state in ("reverted", "closed") or (record.has_landed and record.settled)
    differs = bool(record.identity) and not is_same_issue(record.identity, leaf.identity, same_epic=True)
    return is_over and differs and leaf.state == "open"


def on_target(record: LeafRecord, landing: Landing | None, issue: IssueState) -> LeafEvent | None:
    """What the target's history says of a leaf that its record does not."""
    if landing is None:
        return None
    if landing.done:
        return _of_check(record, landing, landing.done, issue)
    if landing.doubt:
        return _doubted(record, landing, landing.doubt)
    return _taken_back(record, landing, issue) if landing.reverted else _standing(record, landing)


def _of_check(record: LeafRecord, landing: Landing, done: AlreadyDone, issue: IssueState) -> LeafEvent | None:
    """For a leaf that was found already done. One that is in hand has its word from the lane."""
    if record.state in ("running", "ready", "landed") or issue == "not_planned":
        return None
    if landing.kind == "already_done":
        is_news = record.state == "reverted" or (record.said.already_done is None and record.stage is None)
        return events.FoundDone(done) if is_news else None
    if record.on_target.reverted_by == done.commit:
        return None
    # Without a record, we cannot tell our own closing from a person's after the revert.
    reopens = issue == "open" or (landing.kind == "check_lapsed" and record.said.already_done is not None)
    settling: Settling = "to_reopen" if reopens else "to_leave"
    if landing.doubt:
        return events.CheckLost(done, settling, landing.doubt.text)
    return events.CheckLost(done, settling)


def _doubted(record: LeafRecord, landing: Landing, doubt: Doubt) -> LeafEvent | None:
    """A part of a landing is no news of a leaf that is reverted, closed or being done over."""
    if record.state in ("running", "closed", "reverted") or record.dropped:
        return None
    if record.state == "ready" and record.reverting:
        return None
    if not record.has_landed and record.on_target.written_at and landing.written_at <= record.on_target.written_at:
        return None
    return events.Doubted(landing, holds.unclear(doubt))


def _standing(record: LeafRecord, landing: Landing) -> LeafEvent | None:
    last = record.on_target
    is_known = (landing.commit, landing.written_at) == (last.commit, last.written_at)
    if is_known and (record.stands or record.presence == "redone"):
        return None
    if record.stands:
        return events.Rebased(landing)
    if record.presence == "redone":
        is_later = record.wait == "merge" or landing.written_at > last.written_at
        is_new_work = record.has_work and is_later and landing.commit != last.commit
        return events.Landed(landing) if is_new_work else events.Rebased(landing)
    # An earlier landing of the issue does not make up for a later one that was taken away.
    return events.Landed(landing) if landing.written_at >= last.written_at else None


def _taken_back(record: LeafRecord, landing: Landing, issue: IssueState) -> LeafEvent | None:
    last = record.on_target
    is_same = landing.commit == last.reverted_by or landing.written_at <= last.written_at
    if not record.stands and is_same and (last.reverted_by or record.presence == "redone"):
        renamed = (landing.commit, landing.written_at) != (last.reverted_by, last.written_at)
        return events.Rebased(landing) if renamed and last.reverted_by else None
    is_known = last.commit is not None or record.has_work
    if landing.kind == "reverted":
        # Our revert from before this journal has had its issue reopened already.
        return events.Undone(landing, "to_reopen" if is_known else "open_again")
    if landing.kind == "gone":
        # We do not reopen it, because a person's reopening is how they ask for it again.
        stays_closed = record.settled or issue != "open"
    else:
        # Without a record, we cannot tell our own closing from a person's after the revert.
        stays_closed = issue == "not_planned" or (issue == "closed" and not is_known)
    return events.Undone(landing, "to_leave" if stays_closed else "to_reopen")


def _of_issue(record: LeafRecord, issue: IssueState, landing: Landing | None) -> LeafEvent | None:
    if record.state == "running" or (record.state == "ready" and record.reverting):
        return None
    if record.presence == "doubted" and record.state != "closed":
        return None
    if record.state == "landed":
        is_ours_to_close = record.settling == "restored" or (record.settling == "to_close" and record.has_work)
        return events.IssueReopened() if issue == "open" and not is_ours_to_close else None
    if record.state == "reverted":
        if issue == "open":
            return events.IssueReopened() if record.left_closed else None
        closed_by_person = issue == "not_planned" if record.left_closed else record.settled
        return events.IssueClosed(issue) if closed_by_person else None
    if issue != "open":
        return events.IssueClosed(issue)
    if record.state == "closed":
        if landing and landing.done:
            return events.IssueReopened()
        return events.Undone(landing, "open_again") if landing and landing.reverted else events.IssueReopened()
    return events.GivenBack() if record.state == "skipped" and not record.dropped else None
