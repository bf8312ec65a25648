"""Each condition alone keeps a commit off the target."""

import dataclasses

import pytest
from msgspec.structs import replace

from orchestrator.core.stored.findings import Finding
from orchestrator.leaf.clearance import (
    Blocked,
    Candidate,
    Cleared,
    LeafFacts,
    OnHold,
    TargetFacts,
    Unfit,
    Ungated,
    Unwanted,
    clearance,
)
from orchestrator.leaf.record import Change, LeafRecord, Repair, ReviewNotes, Steering

RECORD = LeafRecord(1, 2, state="ready", change=Change("base", "work", "text", checked="work"))
CANDIDATE = Candidate("merged", ("head",), "new tree", green=True)
TARGET = TargetFacts("head", "old tree", holds_base=True, tree_with_change="new tree")
LEAF = LeafFacts("open", "text")
HOLE = Finding("blocking", "A hole", "Why.", "a.txt", 1, "How.", id="F1", lenses=("security",), fate="confirmed")


def record_with(change=RECORD.change, approved=(), **review):
    return replace(RECORD, change=change, steering=Steering(approved), review=ReviewNotes(**review))


def verdict(record=(), candidate=(), target=(), leaf=()):
    return clearance(
        record_with(**dict(record)),
        dataclasses.replace(CANDIDATE, **dict(candidate)),
        dataclasses.replace(TARGET, **dict(target)),
        dataclasses.replace(LEAF, **dict(leaf)),
    )


def test_the_head_with_the_reviewed_change_is_cleared_when_green():
    assert verdict() == Cleared("head", "merged")


@pytest.mark.parametrize(
    ("flaw", "answer"),
    [
        ({"record": {"change": None}}, Unfit),
        ({"candidate": {"parents": ("older",)}}, Unfit),
        ({"candidate": {"parents": ("head", "other")}}, Unfit),
        ({"candidate": {"tree": "more than the change"}}, Unfit),
        ({"candidate": {"green": False}}, Ungated),
        ({"target": {"tree": "new tree"}}, Unfit),
        ({"target": {"holds_base": False}}, Repair),
        ({"target": {"conflicts": ("a.txt",)}}, Repair),
        ({"target": {"stale_files": ("uv.lock",)}}, Repair),
        ({"target": {"missing_blockers": (3,)}}, Blocked),
        ({"leaf": {"issue": "not_planned"}}, Unwanted),
        ({"leaf": {"taken": "it is assigned"}}, Unwanted),
        ({"leaf": {"text_digest": "edited"}}, OnHold),
        ({"leaf": {"branch_deleted": True}}, OnHold),
        ({"leaf": {"amendment": Repair("amended", "head", ref="theirs")}}, Repair),
        ({"leaf": {"protected": {"ci.cfg": "blob"}}}, OnHold),
        ({"leaf": {"protected": {"ci.cfg": "blob"}}, "record": {"approved": ("protected:ci.cfg:other",)}}, OnHold),
        ({"record": {"findings": (HOLE,)}}, OnHold),
        ({"record": {"findings": (HOLE,), "approved": ("blocking:F2",)}}, OnHold),
        ({"record": {"owed": (HOLE,)}}, Repair),
        ({"record": {"owed": (HOLE,), "findings": (replace(HOLE, fate="refuted"),)}}, Repair),
        ({"record": {"findings": (replace(HOLE, fate="fixed", fixed_in="earlier"),)}}, Repair),
    ],
    ids=str,
)
def test_one_flaw_is_enough(flaw, answer):
    assert type(verdict(**flaw)) is answer


@pytest.mark.parametrize(
    "excuse",
    [
        {"record": {"owed": (HOLE,), "findings": (replace(HOLE, fate="fixed", fixed_in="work"),)}},
        {"record": {"findings": (HOLE,), "approved": ("blocking:F1",)}},
        {"record": {"findings": (HOLE,)}, "leaf": {"let_through": True}},
        {"record": {"findings": (replace(HOLE, severity="major"),)}},
    ],
)
def test_a_finding_that_is_fixed_approved_let_through_or_deferrable_lands(excuse):
    assert isinstance(verdict(**excuse), Cleared)


def test_only_a_revert_lands_without_a_look_at_its_issue():
    revert = replace(RECORD, change=Change("landed", "undo", revert=True))
    assert isinstance(clearance(revert, CANDIDATE, TARGET, None), Cleared)
    assert isinstance(clearance(RECORD, CANDIDATE, TARGET, None), Unfit)


@pytest.mark.parametrize(
    ("flaw", "answer"),
    [
        ({"leaf": {"protected": {"ci.cfg": "blob"}}}, OnHold),
        ({"leaf": {"branch_deleted": True}}, OnHold),
        ({"record": {"owed": (HOLE,)}}, Repair),
        ({"candidate": {"green": False}}, Ungated),
    ],
    ids=str,
)
def test_letting_findings_through_waives_nothing_else(flaw, answer):
    leaf = flaw.get("leaf", {}) | {"let_through": True}
    assert type(verdict(**flaw | {"leaf": leaf})) is answer


def test_an_approval_of_an_edited_issue_covers_that_text_and_no_later_one():
    [hold] = verdict(leaf={"text_digest": "first edit"}).holds
    approved = {"approved": (hold.key,)}
    assert verdict(approved, leaf={"text_digest": "first edit"}) == Cleared("head", "merged")
    assert isinstance(verdict(approved, leaf={"text_digest": "second edit"}), OnHold)


def test_a_revert_needs_the_gates_too():
    revert = replace(RECORD, change=Change("landed", "undo", revert=True))
    assert clearance(revert, dataclasses.replace(CANDIDATE, green=False), TARGET, None) == Ungated()
