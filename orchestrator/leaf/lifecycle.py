"""The one place where a leaf's record changes. Pure: a record and an event give the next record, or are refused."""

from typing import assert_never

from msgspec.structs import replace

from orchestrator.leaf import events, holds
from orchestrator.leaf.findings import debts_of, owing, unanswered
from orchestrator.leaf.holds import HoldKind
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stages import Stage
from orchestrator.leaf.transitions import TRANSITIONS
from orchestrator.planning.footprint import Footprint


class IllegalTransition(Exception):
    """A fault of ours: the record is left as it was."""

    def __init__(self, record: LeafRecord, event: events.LeafEvent) -> None:
        super().__init__(f"#{record.id} is {record.state}, where {type(event).__name__} cannot happen")


def transition(record: LeafRecord, event: events.LeafEvent) -> LeafRecord:
    allowed = TRANSITIONS[type(event)].get(record.state)
    if not allowed:
        raise IllegalTransition(record, event)
    result = _after(record, event)
    if result.state not in allowed:
        raise IllegalTransition(record, event)
    return result


def _after(record: LeafRecord, event: events.LeafEvent) -> LeafRecord:
    if isinstance(event, events.IssueEvent):
        return _after_issue(record, event)
    if isinstance(event, events.LaneEvent):
        return _after_lane(record, event)
    if isinstance(event, events.ReviewEvent):
        return _after_review(record, event)
    if isinstance(event, events.OutcomeEvent):
        return _after_outcome(record, event)
    if isinstance(event, events.QueueEvent):
        return _after_queue(record, event)
    if isinstance(event, events.TargetEvent):
        return _after_target(record, event)
    return _after_steering(record, event)


def _after_issue(record: LeafRecord, event: events.IssueEvent) -> LeafRecord:
    match event:
        case events.Listed(title, identity, needs, size):
            # A landing is found by the identity that its issue had then, whatever is edited later.
            kept = record.identity if record.state == "landed" else ""
            return replace(record, member=True, title=title, identity=kept or identity, needs=needs, size=size)
        case events.Unlisted():
            return replace(record if record.state == "running" else _let_go(record), member=False)
        case events.NumberReused():
            return LeafRecord(record.epic, record.id)
        case events.IssueClosed(how):
            if record.reopened and record.stands:
                return replace(_at_rest(record), state="landed")
            reason = "closed as completed" if how == "closed" else "closed as not planned"
            if record.already_done and how == "closed":
                reason = f"already done: {record.already_done.claim}"
            released = how == "closed" or (record.dropped and record.released)
            record = replace(_let_go(record), state="closed", stage=None, left_closed=False)
            return replace(record, reason=reason, next="", released=released)
        case events.IssueReopened():
            return _reopened(record)
        case events.TakenByOther(reason):
            return replace(_let_go(record), state="skipped", reason=reason)
        case events.GivenBack():
            return _resumed(record)
        case _:
            assert_never(event)


def _after_lane(record: LeafRecord, event: events.LaneEvent) -> LeafRecord:
    match event:
        case events.Waits(reason, blocked):
            return replace(record, state="blocked" if blocked else "waiting", reason=reason)
        case events.Claimed(owner, lane, lease):
            record = replace(record, state="running", stage=record.stage or Stage.IMPLEMENT, reason="")
            return replace(record, owner=owner, lane=lane, lease=lease, progress=None)
        case events.Scouted(footprint, scouted_size, size):
            record = replace(record, scouted=footprint, scouted_size=scouted_size, size=size)
            return replace(_let_go(record), state="waiting", stage=None) if record.state == "running" else record
        case events.EnteredStage(stage):
            return replace(record, stage=stage)
        case events.Reached(progress):
            return replace(record, progress=progress)
        case events.Advanced(changed):
            return replace(record, lease=(record.lease or Footprint()).grown(changed), touched=changed)
        case events.BranchMoved(tip):
            return replace(record, tip=tip)
        case events.Drafted(url):
            return replace(record, url=url, proposed=None)
        case events.Flaked(names):
            return replace(record, flaky=tuple(sorted({*record.flaky, *names})))
        case events.Paused(reason, keeps_files):
            return replace(_let_go(record), state="waiting", reason=reason, lease=record.lease if keeps_files else None)
        case _:
            assert_never(event)


def _after_review(record: LeafRecord, event: events.ReviewEvent) -> LeafRecord:
    match event:
        case events.Proved(proof):
            return replace(record, proof=proof)
        case events.FindingsNoted(findings):
            return replace(record, findings=findings, owed=owing(record.owed, findings))
        case events.FindingsOwed(findings):
            return replace(record, owed=owing(record.owed, findings))
        case events.Reviewed(change, findings, at):
            used = record.repairs_used + bool(record.repair and record.repair.counts)
            record = replace(record, change=change, findings=findings, owed=owing(record.owed, findings))
            return replace(record, stage=Stage.DEFER, repair=None, repairs_used=used, ready_at=record.ready_at or at)
        case events.HandedOff(url, owner):
            record = replace(record, state="ready", stage=Stage.LAND, reason="in the merge queue")
            record = replace(record, owner=owner, lane=None, progress=None)
            return record if url is None else replace(record, url=url, proposed=_commit_of(record))
        case events.Failed(reason, redo, advice, traces):
            again = f"{record.command('replay')} {advice}".strip()
            return replace(_stopped(record, traces), state="failed", reason=reason, redo=redo, next=again)
        case events.PutOnHold(why, reason, redo, traces):
            command = record.command("approve" if all(hold.kind.approvable for hold in why) else "replay")
            if any(hold.kind == HoldKind.QUESTION for hold in why):
                command += ' --note "YOUR ANSWER"'
            record = replace(_stopped(record, traces), state="held", reason=reason, redo=redo, repair=None)
            return replace(record, holds=tuple(hold.key for hold in why), next=command)
        case _:
            assert_never(event)


def _after_outcome(record: LeafRecord, event: events.OutcomeEvent) -> LeafRecord:
    match event:
        case events.Implemented(assumptions):
            return replace(record, assumptions=assumptions, declined=())
        case events.Declined(reason):
            return replace(record, declined=tuple(dict.fromkeys([*record.declined, reason])))
        case events.Asked(question):
            # A resumed run asks again, and what was written since the first time is still an answer.
            is_open = any(old.text == question.text and not old.answer for old in record.questions[-1:])
            return record if is_open else replace(record, questions=(*record.questions, question))
        case events.FoundDone(done):
            if record.state == "running":
                return replace(record, already_done=done)
            record = replace(_at_rest(record), already_done=done, reverted_by=None, settled=False)
            return _after_issue(record, events.IssueClosed("closed"))
        case events.CheckLost(done, leave_closed):
            reason = f"it was found already done on {done.commit[:12]}, which is not on the target"
            record = replace(_at_rest(record), state="reverted", reason=reason, next=record.command("replay"))
            return replace(record, already_done=done, reverted_by=done.commit, left_closed=leave_closed, settled=False)
        case _:
            assert_never(event)


def _after_queue(record: LeafRecord, event: events.QueueEvent) -> LeafRecord:
    match event:
        case events.Queued(owner):
            return replace(record, owner=owner)
        case events.Published(url):
            return replace(record, url=url, proposed=_commit_of(record))
        case events.QueueWaits(reason):
            return replace(record, reason=reason)
        case events.StandingRead(awaits_approval, may_be_merging):
            return replace(record, awaits_approval=awaits_approval, merging=record.merging and may_be_merging)
        case events.BroughtUpToDate(change):
            return replace(record, change=change)
        case events.MergeBegun():
            return replace(record, merging=True, reason="being merged")
        case events.SentToRepair(need, reason):
            return replace(record, state="waiting", merging=False, repair=need, reason=f"waits for repair: {reason}")
        case events.BlockerLost(reason):
            return replace(_let_go(record), state="waiting", reason=reason)
        case _:
            assert_never(event)


def _after_target(record: LeafRecord, event: events.TargetEvent) -> LeafRecord:
    match event:
        case events.Landed(landing):
            # What lands open is deferred. What was fixed may come back if the leaf is ever done over.
            owed = tuple(unanswered(record.owed, record.remaining))
            record = replace(record, restored=record.state == "reverted" and not record.left_closed)
            record = replace(_at_rest(record), state="landed", settled=False, owed=owed, reverted_by=None)
            change = None if record.reverting else record.change
            return replace(record, commit=landing.commit, written_at=landing.written_at, change=change)
        case events.Rebased(landing):
            if landing.reverted:
                return replace(record, reverted_by=landing.commit, written_at=landing.written_at)
            return replace(record, commit=landing.commit, written_at=landing.written_at)
        case events.Undone(landing, leave_closed, settled):
            gone, commit = landing.kind == "gone", landing.commit
            reason = f"its commit {commit[:12]} is not on the target" if gone else f"reverted by {commit[:12]}"
            record = replace(_at_rest(record), state="reverted", reason=reason, next=record.command("replay"))
            record = replace(record, commit=commit if gone else record.commit, written_at=landing.written_at)
            return replace(record, reverted_by=commit, gone=gone, left_closed=leave_closed, settled=settled)
        case events.Deferred(issue):
            return replace(record, deferred=tuple(dict.fromkeys([*record.deferred, issue])))
        case events.Settled():
            return replace(record, settled=True, tip=None)
        case _:
            assert_never(event)


def _after_steering(record: LeafRecord, event: events.SteeringEvent) -> LeafRecord:
    match event:
        case events.Skipped(release):
            reason = f"dropped; its dependents {'may go on' if release else 'stay blocked'}"
            record = replace(_let_go(record), dropped=True, released=release or record.released, reason=reason)
            return record if record.state in ("closed", "reverted") else replace(record, state="skipped", next="")
        case events.Approved():
            return replace(_resumed(record), approved=record.approved + record.holds)
        case events.Retried(wishes, land_afresh):
            record = replace(record, repair=None, repairs_used=0) if land_afresh else record
            return _wished(_resumed(record), wishes)
        case events.Rewound():
            return _wished(_resumed(_rewound(record, event)), event.wishes)
        case events.RevertQueued(change, touched, at):
            record = replace(_unstopped(record), change=change, touched=touched, settled=False, url="", ready_at=at)
            return replace(record, state="ready", stage=Stage.LAND, lease=Footprint().grown(touched), reopened=False)
        case events.RevertFailed(reason):
            return replace(_still_landed(record), reason=f"not reverted: {reason}")
        case events.WorkRemoved():
            return _without_work(record)
        case _:
            assert_never(event)


def _reopened(record: LeafRecord) -> LeafRecord:
    if record.state == "landed":
        hold = holds.reopened(record.commit or "")
        record = replace(record, state="held", reopened=True, settled=True)
        return replace(record, holds=(hold.key,), reason=hold.reason, next=record.command("replay"))
    if record.state == "closed" and record.already_done:
        hold = holds.disputed()
        said = f"A person reopened the issue after it was closed as already done: {record.already_done.claim}"
        record = replace(record, state="held", released=False, declined=(said,))
        return replace(record, holds=(hold.key,), reason=hold.reason, next=record.command("replay"))
    if record.state == "reverted" and not record.gone:
        return replace(record, left_closed=False)
    if record.state == "reverted":
        # A person took its commit away and asks for it again. Its reviewed change still stands.
        change = None if record.reverting else record.change
        record = replace(record, change=change, proposed=None, repairs_used=0)
        record = replace(record, settled=False, gone=False, left_closed=False)
    return _resumed(record)


def _rewound(record: LeafRecord, event: events.Rewound) -> LeafRecord:
    url = "" if record.has_landed else record.url
    record = _unreviewed(record, event.due_round)
    record = replace(record, already_done=None, assumptions=() if event.over else record.assumptions)
    record = replace(record, tip=event.tip, restart=event.restart or record.restart, url=url)
    record = replace(record, touched=() if event.over else record.touched)
    return replace(record, scouted=None if event.rescout else record.scouted)


def _unreviewed(record: LeafRecord, due_round: int) -> LeafRecord:
    """Findings are numbered afresh, so an approval of one lapses. The others are bound to content."""
    approved = tuple(key for key in record.approved if holds.kind_of(key) != HoldKind.BLOCKING)
    owed = tuple(replace(debt, due_round=min(debt.due_round or due_round, due_round)) for debt in debts_of(record))
    record = replace(record, change=None, repair=None, repairs_used=0, proposed=None, ready_at=0, stage=None)
    record = replace(record, proof=None)
    return replace(record, findings=(), owed=owed, approved=approved, settled=False, gone=False, left_closed=False)


def _without_work(record: LeafRecord) -> LeafRecord:
    if record.state == "reverted" or (record.stands and record.state != "ready"):
        return replace(record, tip=None)
    if record.state == "ready" and record.reverting:
        return replace(_still_landed(record), reason="")
    stage = record.stage
    record = replace(_let_go(_unreviewed(record, 1)), tip=None, restart=None, touched=(), worktree="")
    record = replace(record, redo="", holds=(), approved=())
    if record.state in ("failed", "held"):
        reason = f"{record.reason}\nIts work was removed by `clean`."
        return replace(record, state="failed", stage=stage, reason=reason, next=record.command("replay"))
    return replace(record, state="waiting", reason="") if record.state in ("ready", "waiting") else record


def _resumed(record: LeafRecord) -> LeafRecord:
    """Back where it was: in the merge queue if it is through review, else waiting for a lane."""
    record = replace(_let_go(_unstopped(record)), dropped=False, released=False)
    if record.change and not record.repair:
        return replace(record, state="ready", stage=Stage.LAND, lease=Footprint().grown(record.touched))
    return replace(record, state="waiting")


def _wished(record: LeafRecord, wishes: events.Wishes) -> LeafRecord:
    note = record.note if wishes.note is None else wishes.note
    if wishes.answer:
        *earlier, asked = record.questions
        record = replace(record, questions=(*earlier, replace(asked, answer=wishes.answer)))
    return replace(record, replayed=wishes.request, note=note, models=record.models | wishes.models)


def _still_landed(record: LeafRecord) -> LeafRecord:
    return replace(_let_go(record), state="landed", stage=None, change=None, settled=True)


def _at_rest(record: LeafRecord) -> LeafRecord:
    """With nothing left of a run at it, of a stop, or of an earlier landing's fate."""
    record = replace(_let_go(_unstopped(record)), stage=None, repair=None, restart=None)
    return replace(record, dropped=False, released=False, reopened=False, gone=False, left_closed=False)


def _stopped(record: LeafRecord, traces: events.Traces) -> LeafRecord:
    return replace(_let_go(record), transcript=traces.transcript, worktree=traces.worktree)


def _unstopped(record: LeafRecord) -> LeafRecord:
    return replace(record, reason="", next="", redo="", transcript="", worktree="", holds=())


def _let_go(record: LeafRecord) -> LeafRecord:
    """Holding no lane and no files."""
    return replace(record, owner=None, lane=None, lease=None, progress=None, merging=False)


def _commit_of(record: LeafRecord) -> str | None:
    return record.change.commit if record.change else None
