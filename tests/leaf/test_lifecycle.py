"""Every pair of state and event, against the table that the manual's diagram is made from."""

import re
from typing import get_args

import pytest
from msgspec.structs import replace

from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.proofs import Proof
from orchestrator.leaf import events, holds
from orchestrator.leaf.lifecycle import IllegalTransition, transition
from orchestrator.leaf.record import (
    AlreadyDone,
    AuthorQuestion,
    Change,
    Claim,
    Doubt,
    Landing,
    LeafRecord,
    Progress,
    QueuePlace,
    Repair,
    ReviewNotes,
    Said,
)
from orchestrator.leaf.stages import Stage
from orchestrator.leaf.transitions import LANDINGS, STATES, TRANSITIONS, diagram
from orchestrator.planning.footprint import Footprint
from tests.support.environment import ROOT

CHANGE = Change("base", "work")
FAULT = Finding("blocking", "A hole", "Why.", "a.txt", 1, "How.", id="F1", lenses=("security",), fate="confirmed")
DONE = AlreadyDone("head", "It is there.", "So it is.")
SAMPLES = [
    events.Listed("Title", "a-b", (), "small"),
    events.Unlisted(),
    events.NumberReused(),
    events.IssueClosed("closed"),
    events.IssueReopened(),
    events.TakenByOther("assigned"),
    events.GivenBack(),
    events.Waits("for a lane"),
    events.Waits("for a failed leaf", blocked=True),
    events.Claimed("me", 1, Footprint()),
    events.StandsOn((3,)),
    events.Scouted(Footprint(), None, "small"),
    events.EnteredStage(Stage.REVIEW),
    events.Reached(Progress("base", "commit")),
    events.Advanced(("a.txt",)),
    events.BranchMoved("work"),
    events.Drafted("url"),
    events.Paused("budget"),
    events.FindingsNoted((FAULT,)),
    events.FindingsOwed((FAULT,)),
    events.Reviewed(CHANGE, (), 1.0),
    events.HandedOff("url", "me"),
    events.Replied(),
    events.Failed("red"),
    events.PutOnHold((holds.blocking(FAULT),), "a hole"),
    events.Implemented(("Cents.",)),
    events.Reassumed(("Cents.",), ("Euros.",)),
    events.Declined("It is right."),
    events.Asked(AuthorQuestion("Up or down?")),
    events.FoundDone(DONE),
    events.CheckLost(DONE, "to_leave"),
    events.Queued("me"),
    events.Published("url"),
    events.QueueWaits("checks"),
    events.StandingRead(False, False),
    events.BroughtUpToDate(CHANGE),
    events.MergeBegun(),
    events.SentToRepair(Repair("red", "head"), "red"),
    events.BlockerLost("waits"),
    events.Landed(Landing("landed", "new")),
    events.Rebased(Landing("landed", "new")),
    events.Undone(Landing("gone", "old")),
    events.Doubted(Landing("unclear", "old"), holds.unclear(Doubt("a part is gone", "digest"))),
    events.Deferred(9),
    events.Proved(Proof("proven")),
    events.Flaked(("test",)),
    events.Settled(),
    events.Skipped(False),
    events.Approved(),
    events.Heard("decision"),
    events.Retried(events.Wishes(), True),
    events.Rewound(events.Wishes(), None, 1),
    events.RevertQueued(replace(CHANGE, revert=True), (), 1.0),
    events.RevertFailed("red"),
    events.WorkRemoved(),
]


def plain_in(state, **fields):
    presence, settling = LANDINGS[state][0]
    return LeafRecord(1, 2, state=state, presence=presence, settling=settling, **fields)


def records_in(state):
    """Each kind of record that can be in this state."""
    plain = plain_in(state)
    reviewed = replace(plain, change=CHANGE)
    reopened = replace(reviewed, presence="reopened", settling="closed")
    special = {
        "ready": [replace(plain, change=replace(CHANGE, revert=True))],
        "reverted": [replace(plain, presence="gone"), replace(reviewed, presence="gone")],
        "closed": [replace(plain, said=Said(already_done=DONE))],
        "held": [reopened, replace(reopened, presence="doubted")],
        "skipped": [reopened],
    }
    return [plain, reviewed, *special.get(state, [])]


def test_the_table_and_the_samples_have_every_event():
    assert set(TRANSITIONS) == set(get_args(events.LeafEvent))
    assert set(map(type, SAMPLES)) == set(TRANSITIONS)


@pytest.mark.parametrize("state", STATES)
def test_each_event_leads_to_just_the_states_in_the_table_or_is_refused(state):
    reached = {}
    for event in SAMPLES:
        for record in records_in(state):
            if state in TRANSITIONS[type(event)]:
                reached.setdefault(type(event), set()).add(transition(record, event).state)
            else:
                with pytest.raises(IllegalTransition):
                    transition(record, event)
    assert reached == {event: set(moves[state]) for event, moves in TRANSITIONS.items() if state in moves}


@pytest.mark.parametrize("state", ["running", "ready"])
def test_a_leaf_that_stops_or_lands_holds_no_lane_and_no_files(state):
    busy = LeafRecord(1, 2, state=state, claim=Claim("me", 1, Footprint().grown(["a.txt"])), change=CHANGE)
    results = [transition(busy, event) for event in SAMPLES if state in TRANSITIONS[type(event)]]
    at_rest = [record for record in results if record.state not in ("running", "ready", "waiting")]
    assert {record.claim for record in at_rest} == {Claim()}


def test_only_its_deferral_or_another_issue_ends_what_is_owed():
    forgetful = set()
    for state in STATES:
        record = plain_in(state, change=CHANGE, review=ReviewNotes((FAULT,), owed=(FAULT,)))
        allowed = [event for event in SAMPLES if state in TRANSITIONS[type(event)]]
        forgetful |= {type(event) for event in allowed if not transition(record, event).review.owed}
    assert forgetful == {events.Landed, events.NumberReused}


def test_a_fixed_finding_is_owed_again_when_its_landed_leaf_is_done_over():
    record = LeafRecord(
        1, 2, state="ready", change=CHANGE, review=ReviewNotes((replace(FAULT, fate="fixed"),), (FAULT,))
    )
    undone = events.Undone(Landing("undone", "revert"))
    for event in (events.Landed(Landing("landed", "new")), undone, events.Rewound(events.Wishes(), None, 1)):
        record = transition(record, event)
    assert [debt.title for debt in record.review.owed] == [FAULT.title]


def test_a_leaf_that_is_to_land_again_has_all_its_repairs_again():
    gone = LeafRecord(1, 2, state="reverted", presence="gone", change=CHANGE, queue=QueuePlace(repairs_used=2))
    assert transition(gone, events.IssueReopened()).queue.repairs_used == 0


def test_the_manual_shows_the_diagram_of_the_table():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert diagram() in manual, "run: python -m orchestrator.leaf.transitions"


def sources_with(pattern):
    package = ROOT / "orchestrator"
    return {str(path.relative_to(package)) for path in package.rglob("*.py") if re.search(pattern, path.read_text())}


def test_only_the_lifecycle_sets_a_state_and_only_the_store_writes_it():
    setting = sources_with(rf"""\bstate=["']({"|".join(STATES)})["']""")
    # A check of CI has a state too.
    assert setting - {"forge/pulls/ci.py"} == {"leaf/lifecycle.py"}
    assert sources_with("INTO leaves") == {"runs/store.py"}


def test_one_place_asks_the_target_to_land():
    assert sources_with(r"\btarget\.land\b") == {"landing/flow.py"}
