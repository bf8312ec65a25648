"""The one place where a leaf's record changes. Pure: a record and an event give the next record, or are refused."""

from typing import assert_never

from msgspec.structs import replace

from orchestrator.core.issues import IssueState
from orchestrator.core.stored.findings import Finding
from orchestrator.leaf import events, holds
from orchestrator.leaf.findings import debts_of, owing, unanswered
from orchestrator.leaf.holds import Hold, HoldKind
from orchestrator.leaf.record import (
    Claim,
    Landing,
    LeafRecord,
    OnTarget,
    QueuePlace,
    ReviewNotes,
    Scouting,
    Settling,
    Stop,
    Waiver,
)
from orchestrator.leaf.stages import Stage
from orchestrator.leaf.transitions import REOPENED, SETTLED, TRANSITIONS, objection
from orchestrator.planning.footprint import Footprint


class IllegalTransition(Exception):
    """A fault of ours: the record is left as it was."""


def transition(record: LeafRecord, event: events.LeafEvent) -> LeafRecord:
    refusal = f"#{record.id} is {record.state}, where {type(event).__name__} cannot"
    if record.state not in TRANSITIONS[type(event)]:
        raise IllegalTransition(f"{refusal} happen")
    result = _after(record, event)
    if result.state not in ("waiting", "blocked", "running", "ready"):
        result = _let_go(result)
    if fault := objection(record, event, result):
        raise IllegalTransition(f"{refusal} lead to {fault}")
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
            return _closed(record, how)
        case events.IssueReopened():
            return _reopened(record)
        case events.TakenByOther(reason):
            return replace(record, state="skipped", reason=reason)
        case events.GivenBack():
            return _resumed(record)
        case _:
            assert_never(event)


def _after_lane(record: LeafRecord, event: events.LaneEvent) -> LeafRecord:
    match event:
        case events.Waits(reason, blocked):
            return replace(record, state="blocked" if blocked else "waiting", reason=reason)
        case events.Claimed(owner, lane, lease, stands_on):
            record = replace(record, stage=record.stage or Stage.IMPLEMENT, stands_on=stands_on)
            return replace(record, state="running", reason="", claim=Claim(owner, lane, lease))
        case events.StandsOn(leaves, refused):
            return replace(record, stands_on=leaves, refused=refused)
        case events.Scouted(footprint, scouted_size, size):
            record = replace(record, scouting=Scouting(footprint, scouted_size), size=size)
            return (
                replace(_let_go(record), state="waiting", stage=None, stands_on=())
                if record.state == "running"
                else record
            )
        case events.EnteredStage(stage):
            return replace(record, stage=stage)
        case events.Reached(progress):
            return replace(record, claim=replace(record.claim, progress=progress))
        case events.Advanced(changed):
            lease = (record.claim.lease or Footprint()).grown(changed)
            return replace(record, claim=replace(record.claim, lease=lease), touched=changed)
        case events.BranchMoved(tip):
            return replace(record, tip=tip)
        case events.Drafted(url):
            return replace(record, url=url, queue=replace(record.queue, proposed=None))
        case events.Flaked(names):
            return replace(record, flaky=tuple(sorted({*record.flaky, *names})))
        case events.Paused(reason, keeps_files):
            claim = Claim(lease=record.claim.lease if keeps_files else None)
            return replace(record, state="waiting", reason=reason, claim=claim)
        case _:
            assert_never(event)


def _after_review(record: LeafRecord, event: events.ReviewEvent) -> LeafRecord:
    review, queue = record.review, record.queue
    match event:
        case events.Proved(proof):
            return replace(record, review=replace(review, proof=proof))
        case events.FindingsNoted(findings):
            return _noted(record, findings)
        case events.FindingsOwed(findings):
            return replace(record, review=replace(review, owed=owing(review.owed, findings)))
        case events.Reviewed(change, findings, at, need):
            used = queue.repairs_used + bool(queue.repair and queue.repair.counts)
            queue = replace(queue, repair=need, repairs_used=used, ready_at=queue.ready_at or at)
            return replace(_noted(record, findings), change=change, stage=Stage.DEFER, queue=queue)
        case events.HandedOff(url, owner):
            claim = Claim(owner, lease=record.claim.lease)
            record = replace(record, state="ready", stage=Stage.LAND, reason="in the merge queue", claim=claim)
            return record if url is None else _published(record, url)
        case events.Replied():
            return replace(record, change=record.change and replace(record.change, reply=None))
        case events.Failed(reason, redo, advice, traces):
            again = f"{record.command('replay')} {advice}".strip()
            stop = Stop(again, redo, (), traces.transcript, traces.worktree)
            return replace(record, state="failed", reason=reason, stop=stop)
        case events.PutOnHold(why, reason, redo, traces):
            stop = Stop(redo=redo, transcript=traces.transcript, worktree=traces.worktree)
            return _held(replace(record, stop=stop, queue=replace(queue, repair=None)), reason, *why)
        case _:
            assert_never(event)


def _after_outcome(record: LeafRecord, event: events.OutcomeEvent) -> LeafRecord:
    said = record.said
    match event:
        case events.Implemented(assumptions):
            said = replace(said, assumptions=assumptions, declined=())
        case events.Reassumed(outdated, added):
            kept = [text for text in said.assumptions if text not in outdated]
            said = replace(said, assumptions=tuple(dict.fromkeys([*kept, *added])))
        case events.Declined(reason):
            if reason not in said.declined:
                said = replace(said, declined=(*said.declined, reason))
        case events.Asked(question):
            # A resumed run asks again, and what was written since the first time is still an answer.
            if not any(old.text == question.text and not old.answer for old in said.questions[-1:]):
                said = replace(said, questions=(*said.questions, question))
        case events.FoundDone(done):
            said = replace(said, already_done=done)
            if record.state != "running":
                on_target = replace(record.on_target, reverted_by=None)
                record = replace(_at_rest(record), said=said, on_target=on_target, presence="absent", settling="none")
                return _closed(record, "closed")
        case events.CheckLost(done, settling, why):
            said = replace(said, already_done=done)
            reason = f"it was found already done on {done.commit[:12]}, {why}"
            record = replace(_taken_back(record, done.commit, reason), settling=settling)
        case _:
            assert_never(event)
    return replace(record, said=said)


def _after_queue(record: LeafRecord, event: events.QueueEvent) -> LeafRecord:
    match event:
        case events.Queued(owner):
            return replace(record, claim=replace(record.claim, owner=owner))
        case events.Published(url):
            return _published(record, url)
        case events.QueueWaits(reason):
            return replace(record, reason=reason)
        case events.StandingRead(awaits_approval, may_be_merging, others_threads):
            if others_threads is not None:
                record = replace(record, queue=replace(record.queue, others_threads=others_threads))
            if record.wait == "merge" and may_be_merging:
                return record
            return replace(record, wait="approval" if awaits_approval else "none")
        case events.BroughtUpToDate(change):
            return replace(record, change=change)
        case events.MergeBegun():
            return replace(record, wait="merge", reason="being merged")
        case events.SentToRepair(need, reason):
            queue = replace(record.queue, repair=need)
            if need.is_request and need.text not in record.said.requests:
                record = replace(record, said=replace(record.said, requests=(*record.said.requests, need.text)))
            return replace(record, state="waiting", wait="none", queue=queue, reason=f"waits for repair: {reason}")
        case events.BlockerLost(reason):
            return replace(_let_go(record), state="waiting", reason=reason)
        case _:
            assert_never(event)


def _after_target(record: LeafRecord, event: events.TargetEvent) -> LeafRecord:
    on_target = record.on_target
    match event:
        case events.Landed(landing):
            settling = _settling_of_landing(record)
            record = replace(_at_rest(_without_revert(record)), state="landed", presence="present", settling=settling)
            # What lands open is deferred. What was fixed may come back if the leaf is ever done over.
            review = replace(record.review, owed=tuple(unanswered(record.review.owed, record.remaining)))
            return replace(record, review=review, on_target=_landed_by(on_target, landing))
        case events.Doubted(landing, hold):
            was_closed = record.settling == "closed" and record.has_landed
            record = replace(_at_rest(_without_revert(record)), on_target=_landed_by(on_target, landing))
            record = replace(record, presence="doubted", settling="closed" if was_closed else "none")
            return _held(record, hold.reason, hold)
        case events.Rebased(landing):
            original = landing.original or on_target.original
            on_target = replace(on_target, written_at=landing.written_at, original=original)
            if landing.reverted:
                return replace(record, on_target=replace(on_target, reverted_by=landing.commit))
            return replace(record, on_target=replace(on_target, commit=landing.commit))
        case events.Undone(landing, settling):
            commit = landing.commit
            original = landing.original or on_target.original
            on_target = replace(on_target, written_at=landing.written_at, original=original)
            record = replace(record, settling=settling, on_target=on_target)
            if landing.kind != "gone":
                return _taken_back(record, commit, f"reverted by {commit[:12]}")
            record = _taken_back(record, commit, f"its commit {commit[:12]} is not on the target")
            return replace(record, presence="gone", on_target=replace(record.on_target, commit=commit))
        case events.Deferred(issue):
            deferred = tuple(dict.fromkeys([*on_target.deferred, issue]))
            return replace(record, on_target=replace(on_target, deferred=deferred))
        case events.Settled():
            return replace(record, settling=SETTLED.get(record.settling, record.settling), tip=None)
        case _:
            assert_never(event)


def _after_steering(record: LeafRecord, event: events.SteeringEvent) -> LeafRecord:
    match event:
        case events.Skipped(release):
            reason = f"dropped; its dependents {'may go on' if release else 'stay blocked'}"
            record = replace(record, waiver="released" if release or record.released else "dropped", reason=reason)
            if record.state in ("closed", "reverted"):
                return record
            return replace(record, state="skipped", stop=replace(record.stop, next=""))
        case events.Approved():
            approved = record.steering.approved + record.stop.holds
            record = replace(record, steering=replace(record.steering, approved=approved))
            return _accepted(record) if record.presence == "doubted" else _resumed(record)
        case events.Heard(decision):
            return replace(record, steering=replace(record.steering, heard=decision))
        case events.Retried(wishes, land_afresh):
            if land_afresh:
                record = replace(record, queue=replace(record.queue, repair=None, repairs_used=0))
            return _wished(_resumed(record), wishes)
        case events.Rewound():
            return _wished(_resumed(_rewound(record, event)), event.wishes)
        case events.RevertQueued(change, touched, at):
            queue = replace(record.queue, ready_at=at, repair=None)
            record = replace(record, change=change, touched=touched, url="", queue=queue)
            return replace(_resumed(record), presence="present")
        case events.RevertFailed(reason):
            return _still_landed(record, f"not reverted: {reason}")
        case events.WorkRemoved():
            return _without_work(record)
        case _:
            assert_never(event)


def _settling_of_landing(record: LeafRecord) -> Settling:
    if record.presence == "doubted" and record.settled:
        return "closed"
    return "restored" if record.settling in ("to_reopen", "open_again") else "to_close"


def _landed_by(on_target: OnTarget, landing: Landing) -> OnTarget:
    on_target = replace(on_target, commit=landing.commit, original=landing.original)
    return replace(on_target, written_at=landing.written_at, reverted_by=None)


def _accepted(record: LeafRecord) -> LeafRecord:
    """A person says that what the target has of it will do."""
    settling: Settling = "closed" if record.settled else "restored"
    return replace(_at_rest(record), state="landed", presence="present", settling=settling)


def _closed(record: LeafRecord, how: IssueState) -> LeafRecord:
    if record.presence == "reopened":
        return replace(_at_rest(record), state="landed", presence="present")
    waiver: Waiver
    if how == "closed":
        done = record.said.already_done
        reason = f"already done: {done.claim}" if done else "closed as completed"
        waiver = "released" if record.dropped else "completed"
    else:
        reason = "closed as not planned"
        waiver = record.waiver if record.dropped else "none"
    record = replace(record, state="closed", stage=None, reason=reason, stop=replace(record.stop, next=""))
    return replace(record, waiver=waiver, settling="closed" if record.settled else "none")


def _reopened(record: LeafRecord) -> LeafRecord:
    if record.state == "landed":
        hold = holds.reopened(record.on_target.commit or "")
        return replace(_held(record, hold.reason, hold), presence="reopened", settling="closed")
    if record.state == "closed" and (done := record.said.already_done):
        hold = holds.disputed()
        why = f"A person reopened the issue after it was closed as already done: {done.claim}"
        return replace(_held(_wanted(record), hold.reason, hold), said=replace(record.said, declined=(why,)))
    if record.state == "reverted":
        if record.presence != "gone":
            return replace(record, settling=REOPENED.get(record.settling, record.settling))
        # A person took its commit away and asks for it again. Its reviewed change still stands.
        record = replace(record, queue=replace(record.queue, proposed=None, repairs_used=0))
    return _resumed(_without_revert(record))


def _rewound(record: LeafRecord, event: events.Rewound) -> LeafRecord:
    if record.has_landed:
        record = replace(record, url="")
    if event.over:
        record = replace(record, touched=(), said=replace(record.said, assumptions=()))
    if event.rescout:
        record = replace(record, scouting=Scouting(size=record.scouting.size))
    if event.restart:
        record = replace(record, steering=replace(record.steering, restart=event.restart))
    return replace(_unreviewed(record, event.due_round), tip=event.tip, said=replace(record.said, already_done=None))


def _unreviewed(record: LeafRecord, due_round: int) -> LeafRecord:
    """Findings are numbered afresh, so an approval of one lapses. The others are bound to content."""
    approved = tuple(key for key in record.steering.approved if holds.kind_of(key) != HoldKind.BLOCKING)
    owed = tuple(replace(debt, due_round=min(debt.due_round or due_round, due_round)) for debt in debts_of(record))
    record = replace(_unlanded(record), change=None, stage=None, queue=QueuePlace(), review=ReviewNotes(owed=owed))
    return replace(record, steering=replace(record.steering, approved=approved))


def _without_work(record: LeafRecord) -> LeafRecord:
    if record.state == "ready" and record.reverting:
        return _still_landed(record, "")
    if record.has_landed:
        return replace(record, tip=None)
    bare = replace(_let_go(_unreviewed(record, 1)), tip=None, touched=())
    stop = Stop(record.stop.next, transcript=record.stop.transcript)
    bare = replace(bare, stop=stop, steering=replace(record.steering, restart=None, approved=()))
    if record.state in ("failed", "held"):
        reason = f"{record.reason}\nIts work was removed by `clean`."
        stop = replace(stop, next=record.command("replay"))
        return replace(bare, state="failed", stage=record.stage, reason=reason, stop=stop)
    return replace(bare, state="waiting", reason="") if record.state in ("ready", "waiting") else bare


def _resumed(record: LeafRecord) -> LeafRecord:
    """Back where it was: in the merge queue if it is through review, else waiting for a lane."""
    record = replace(_let_go(_wanted(record)), reason="", stop=Stop())
    if record.change and not record.queue.repair:
        return replace(record, state="ready", stage=Stage.LAND, claim=Claim(lease=Footprint().grown(record.touched)))
    return replace(record, state="waiting")


def _wished(record: LeafRecord, wishes: events.Wishes) -> LeafRecord:
    if wishes.answer:
        *earlier, asked = record.said.questions
        record = replace(record, said=replace(record.said, questions=(*earlier, replace(asked, answer=wishes.answer))))
    steering = replace(record.steering, replayed=wishes.request, models=record.steering.models | wishes.models)
    steering = replace(steering, replays=steering.replays + 1)
    if wishes.note is not None:
        steering = replace(steering, note=wishes.note)
    return replace(record, steering=steering)


def _held(record: LeafRecord, reason: str, *why: Hold) -> LeafRecord:
    command = record.command("approve" if all(hold.kind.approvable for hold in why) else "replay")
    if any(hold.kind == HoldKind.QUESTION for hold in why):
        command += ' --note "YOUR ANSWER"'
    stop = replace(record.stop, next=command, holds=tuple(hold.key for hold in why))
    return replace(record, state="held", reason=reason, stop=stop)


def _noted(record: LeafRecord, findings: tuple[Finding, ...]) -> LeafRecord:
    return replace(record, review=replace(record.review, findings=findings, owed=owing(record.review.owed, findings)))


def _published(record: LeafRecord, url: str) -> LeafRecord:
    commit = record.change.commit if record.change else None
    return replace(record, url=url, queue=replace(record.queue, proposed=commit))


def _taken_back(record: LeafRecord, commit: str, reason: str) -> LeafRecord:
    record = replace(_at_rest(record), state="reverted", presence="reverted", reason=reason)
    return replace(record, stop=Stop(record.command("replay")), on_target=replace(record.on_target, reverted_by=commit))


def _still_landed(record: LeafRecord, reason: str) -> LeafRecord:
    record = replace(record, state="landed", presence="present", settling="closed")
    return replace(record, stage=None, change=None, reason=reason)


def _at_rest(record: LeafRecord) -> LeafRecord:
    """With nothing left of a run at it, or of a stop."""
    record = replace(record, stage=None, reason="", waiver="none", stop=Stop(), stands_on=(), refused=())
    return replace(record, queue=replace(record.queue, repair=None), steering=replace(record.steering, restart=None))


def _wanted(record: LeafRecord) -> LeafRecord:
    return replace(_unlanded(record), waiver="none")


def _unlanded(record: LeafRecord) -> LeafRecord:
    """With its next landing still to come."""
    is_redone = record.presence in ("reopened", "doubted", "redone")
    return replace(record, presence="redone" if is_redone else "absent", settling="none")


def _without_revert(record: LeafRecord) -> LeafRecord:
    return replace(record, change=None) if record.reverting else record


def _let_go(record: LeafRecord) -> LeafRecord:
    """Holding no lane, no files and no place on the forge."""
    return replace(record, claim=Claim(), wait="none")
