"""The values that stand beside a leaf's state, against their tables."""

from typing import get_args

import pytest
from msgspec.structs import replace

from orchestrator.leaf import events, transitions
from orchestrator.leaf.lifecycle import IllegalTransition, transition
from orchestrator.leaf.record import AlreadyDone, Change, Landing, LeafRecord, Presence, Said, Settling, Wait, Waiver
from orchestrator.leaf.transitions import LANDINGS, SET_BY, STATES, TRANSITIONS, WAITS, WAIVERS
from tests.leaf.test_lifecycle import CHANGE, DONE, SAMPLES

VALUES = {"wait": Wait, "waiver": Waiver, "presence": Presence, "settling": Settling}
VARIANTS = [
    events.IssueClosed("not_planned"),
    events.StandingRead(True, False),
    events.Skipped(True),
    events.CheckLost(DONE, "to_reopen"),
    events.Undone(Landing("undone", "revert"), "to_leave"),
    events.Undone(Landing("reverted", "revert"), "open_again"),
]


def possible_records():
    for state in STATES:
        for presence, settling in LANDINGS[state]:
            for wait in ("none", *WAITS.get(state, ())):
                for waiver in ("none", *WAIVERS.get(state, ())):
                    record = LeafRecord(1, 2, state=state, wait=wait, waiver=waiver)
                    record = replace(record, presence=presence, settling=settling)
                    yield record
                    yield replace(record, change=CHANGE, said=Said(already_done=DONE))
                    yield replace(record, change=replace(CHANGE, revert=True))


def test_no_allowed_event_leads_out_of_the_tables_and_each_listed_move_is_made():
    set_by = {}
    for record in possible_records():
        for event in [*SAMPLES, *VARIANTS]:
            if record.state in TRANSITIONS[type(event)]:
                result = transition(record, event)
                for name in VALUES:
                    if (value := getattr(result, name)) not in (getattr(record, name), "none", "absent"):
                        set_by.setdefault(value, set()).add(type(event))
    assert set_by == {value: set(causes) for value, causes in SET_BY.items()}


def test_each_value_has_one_meaning_and_a_row():
    values = [value for kind in VALUES.values() for value in get_args(kind) if value not in ("none", "absent")]
    assert sorted(values) == sorted(SET_BY)


@pytest.mark.parametrize(
    "values",
    [
        {"state": "failed", "presence": "gone"},
        {"state": "waiting", "wait": "merge"},
        {"state": "held", "waiver": "dropped"},
        {"state": "held", "presence": "reopened"},
        {"state": "landed", "presence": "present", "settling": "left_closed"},
    ],
    ids=str,
)
def test_no_event_gives_an_impossible_record(values):
    with pytest.raises(IllegalTransition, match=f"cannot lead to {values['state']} with"):
        transition(LeafRecord(1, 2, **values), events.Flaked(("test",)))


def test_only_a_listed_event_sets_a_value(monkeypatch):
    monkeypatch.setitem(transitions.SET_BY, "merge", ())
    with pytest.raises(IllegalTransition, match="MergeBegun cannot lead to merge"):
        transition(LeafRecord(1, 2, state="ready"), events.MergeBegun())


def test_a_skipped_leaf_whose_issue_is_reopened_is_wanted_again():
    record = LeafRecord(1, 2)
    for event in (events.FoundDone(AlreadyDone("c", "", "")), events.Skipped(True), events.IssueReopened()):
        record = transition(record, event)
    assert (record.state, record.waiver) == ("held", "none")


def test_a_finished_revert_is_not_queued_again_when_its_issue_is_closed_and_reopened():
    record = LeafRecord(1, 2, state="ready", presence="present", change=Change("landed", "undo", revert=True))
    undone = events.Undone(Landing("reverted", "revert"))
    for event in (undone, events.Settled(), events.IssueClosed("closed"), events.IssueReopened()):
        record = transition(record, event)
    assert (record.state, record.change) == ("waiting", None)
