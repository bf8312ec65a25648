"""What follows for a leaf's record from each thing that git and the forge can say."""

from functools import reduce

import pytest

from orchestrator.leaf import events
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import AlreadyDone, Change, Landing, LeafRecord
from orchestrator.planning.epic import Leaf
from orchestrator.tracking.reconcile import Sighting, reconcile

DONE = AlreadyDone("head", "It is there.", "So it is.")
ON_TARGET = Landing("landed", "ours", 100)
REBASED = Landing("landed", "copy", 100)
EARLIER = Landing("landed", "earlier", 50)
LATER = Landing("landed", "later", 200)
OUR_REVERT = Landing("reverted", "revert", 100)
THEIR_REVERT = Landing("undone", "revert", 100)
MISSING = Landing("gone", "ours", 100)
CHECK_HELD = Landing("already_done", "head", done=DONE)
CHECK_LOST = Landing("check_lost", "head", done=DONE)


def after(record, *happenings):
    return reduce(transition, happenings, record)


def reviewed(record):
    claimed = after(record, events.Claimed("me", 1, None), events.BranchMoved("work"))
    return after(claimed, events.Reviewed(Change("base", "work"), (), 1.0), events.HandedOff("url", "me"))


def seeing(record, issue, landing, identity="title-body"):
    return reconcile(record, Sighting(Leaf(2, "Two", state=issue, identity=identity), landing))


NEW = after(LeafRecord(1, 2), events.Listed("Two", "title-body", (), "small"))
RUNNING = after(NEW, events.Claimed("me", 1, None))
READY = reviewed(NEW)
JUST_LANDED = after(READY, events.Landed(ON_TARGET))
LANDED = after(JUST_LANDED, events.Settled())
REOPENED = after(LANDED, events.IssueReopened())
REDONE = reviewed(after(REOPENED, events.Rewound(events.Wishes(), None, 1)))
REVERTING = after(LANDED, events.RevertQueued(Change("ours", "undo", revert=True), (), 2.0))
JUST_REVERTED = seeing(LANDED, "closed", THEIR_REVERT).record
REVERTED = after(JUST_REVERTED, events.Settled())
GONE = after(seeing(LANDED, "closed", MISSING).record, events.Settled())
CLOSED = after(NEW, events.IssueClosed("closed"))
FOUND_DONE = after(NEW, events.FoundDone(DONE))
TAKEN = after(RUNNING, events.TakenByOther("assigned"))
DROPPED = after(NEW, events.Skipped(False))

# The record, its issue and what the target says; then the news, and the state that it leads to.
TABLE = {
    "nothing has happened": (NEW, "open", None, "", "waiting"),
    "a person did it": (NEW, "closed", None, "IssueClosed", "closed"),
    "a person does not want it": (NEW, "not_planned", None, "IssueClosed", "closed"),
    "not wanted in the queue": (READY, "not_planned", None, "IssueClosed", "closed"),
    "a lane hears of its issue itself": (RUNNING, "closed", None, "", "running"),
    "reviewed is not landed": (READY, "open", None, "", "ready"),
    "killed just after the merge": (READY, "open", ON_TARGET, "Landed", "landed"),
    "killed before the closing": (JUST_LANDED, "open", ON_TARGET, "", "landed"),
    "landed, and the journal lost": (NEW, "closed", ON_TARGET, "Landed", "landed"),
    "reopened, and the journal lost": (NEW, "open", ON_TARGET, "Landed IssueReopened", "held"),
    "reverted, and the journal lost": (NEW, "open", OUR_REVERT, "Undone", "reverted"),
    "it stands": (LANDED, "closed", ON_TARGET, "", "landed"),
    "the target was rebased": (LANDED, "closed", REBASED, "Rebased", "landed"),
    "a person reopened it": (LANDED, "open", ON_TARGET, "IssueReopened", "held"),
    "and closed it again": (REOPENED, "closed", ON_TARGET, "IssueClosed", "landed"),
    "the old landing is not the new work": (REDONE, "open", ON_TARGET, "", "ready"),
    "nor is a copy of it": (REDONE, "open", REBASED, "Rebased", "ready"),
    "the new work has landed": (REDONE, "open", LATER, "Landed", "landed"),
    "our revert waits": (REVERTING, "closed", ON_TARGET, "", "ready"),
    "our revert has landed": (REVERTING, "closed", OUR_REVERT, "Undone", "reverted"),
    "a person reverted it": (LANDED, "closed", THEIR_REVERT, "Undone", "reverted"),
    "reverted and not wanted": (LANDED, "not_planned", THEIR_REVERT, "Undone IssueClosed", "closed"),
    "we are yet to reopen it": (JUST_REVERTED, "closed", THEIR_REVERT, "", "reverted"),
    "closed after we reopened it": (REVERTED, "closed", THEIR_REVERT, "IssueClosed", "closed"),
    "a person brought it back": (REVERTED, "open", LATER, "Landed", "landed"),
    "a reset took it away": (LANDED, "closed", MISSING, "Undone", "reverted"),
    "it stays away": (GONE, "closed", MISSING, "", "reverted"),
    "an earlier landing is not it": (GONE, "closed", EARLIER, "", "reverted"),
    "gone and asked for again": (GONE, "open", MISSING, "IssueReopened", "ready"),
    "gone and not wanted": (GONE, "not_planned", MISSING, "IssueClosed", "closed"),
    "wanted after all": (CLOSED, "open", None, "IssueReopened", "waiting"),
    "found done, and the journal lost": (NEW, "closed", CHECK_HELD, "FoundDone", "closed"),
    "found done, but not wanted": (NEW, "not_planned", CHECK_LOST, "IssueClosed", "closed"),
    "found done, and disputed": (FOUND_DONE, "open", CHECK_HELD, "IssueReopened", "held"),
    "found done on a lost commit": (FOUND_DONE, "closed", CHECK_LOST, "CheckLost", "reverted"),
    "someone else had it": (TAKEN, "open", None, "GivenBack", "waiting"),
    "a person skipped it": (DROPPED, "open", None, "", "skipped"),
}


@pytest.mark.parametrize("case", TABLE)
def test_the_news_and_the_state_follow_from_git_and_the_issue(case):
    record, issue, landing, news, state = TABLE[case]
    result = seeing(record, issue, landing)
    assert [type(event).__name__ for event in result.news] == news.split()
    assert result.record.state == state


@pytest.mark.parametrize("case", TABLE)
def test_a_second_look_has_no_news(case):
    record, issue, landing, *_ = TABLE[case]
    assert seeing(seeing(record, issue, landing).record, issue, landing).news == ()


@pytest.mark.parametrize(("issue", "released"), [("closed", True), ("not_planned", False)])
def test_only_a_completed_issue_lets_its_dependents_go_on(issue, released):
    assert seeing(NEW, issue, None).record.released == released


def test_another_issue_with_a_finished_ones_number_starts_from_nothing():
    result = seeing(LANDED, "open", None, identity="other-text")
    assert result.record == after(LeafRecord(1, 2), events.Listed("Two", "other-text", (), "small"))
