"""The one decision on whether a pull request may be merged."""

from dataclasses import replace

import pytest

from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.pulls.ci import CiCheck, CiRun, Snapshot, judge
from orchestrator.forge.pulls.decision import Cause, Situation, decide
from orchestrator.forge.pulls.discussion import discuss
from orchestrator.forge.pulls.values import (
    Conversation,
    Post,
    Pull,
    PullDetails,
    Removal,
    Restriction,
    Review,
    Rules,
    Thread,
)

PULL = Pull(7, "URL", "Round prices", "", "open", False, "main", "tip")
REQUIRED = {"checks": frozenset({("test", None)})}
BYPASS = {"restrictions": (Restriction("update", "updates", "merging"),)}
AND_DEPLOYING = {"restrictions": (*BYPASS["restrictions"], Restriction("deploy", "other systems", "merging"))}
BLOCKED = {"merge_state": "blocked"}
QUEUED = {"in_queue": True}
FAILED_TWICE = Removal("1", "failed_checks", False, "built")
TWINS = Snapshot(
    (CiCheck("test", "failed", 1, cancelled=True), CiCheck("test", "passed", 2)),
    (CiRun(1, "CI", "ci", "push", "failed", cancelled=True), CiRun(2, "CI", "ci", "pull_request", "passed")),
)


def ci(state, **more):
    return Snapshot((CiCheck("test", state),), **more)


def review(opinion, number=1, *, writer=True):
    return Review(Post(number, "colleague", "", writer), opinion, writer)


def thread(*, writer):
    return Thread("a.txt", 1, (Post(1, "someone", "Why?", writer),))


def decided(details=None, said=None, rules=None, settings=None, **facts):
    """Green, current and long open, but for what is given."""
    conversation = Conversation(**said or {})
    shown = replace(PullDetails(PULL, conversation, ci("passed"), "clean", 0, ""), **details or {})
    rules, settings = Rules(branch="main", methods=("squash",), **rules or {}), ForgeSettings(**settings or {})
    snapshot = shown.ci or Snapshot()
    verdict = judge(snapshot, rules.demands(snapshot, settings.ignore_checks), {})
    facts = {"current": True, "conflicts": False, "open_s": 999, "pushed_s": 999} | facts
    discussion = discuss(conversation, shown.pull.title, PULL.title)
    return decide(Situation(details=shown, rules=rules, settings=settings, said=discussion, ci=verdict, **facts))


TABLE = {
    "green": ({}, "clear", None),
    "running": ({"details": {"ci": ci("running")}}, "pending", None),
    "running too long": ({"details": {"ci": ci("running")}, "waiting_for": "checks", "waited_s": 4e3}, "refused", None),
    "CI of an older push": ({"details": {"ci": None}}, "pending", None),
    "required and absent": ({"details": {"ci": Snapshot()}, "rules": REQUIRED}, "pending", None),
    "just pushed": ({"pushed_s": 1}, "pending", None),
    "just pushed, all required passed": ({"pushed_s": 1, "rules": REQUIRED}, "clear", None),
    "just pushed, a pattern may match more": ({"pushed_s": 1, "rules": {"check_patterns": ("t*",)}}, "pending", None),
    "just opened": ({"open_s": 1, "pushed_s": 1, "rules": REQUIRED}, "pending", None),
    "failed": ({"details": {"ci": ci("failed")}}, "pending", "examine checks"),
    "failed, unexplained": ({"details": {"ci": ci("failed")}, "cause": Cause()}, "pending", "examine checks"),
    "failed, runs again": ({"details": {"ci": ci("failed")}, "cause": Cause(awaited=("test",))}, "pending", None),
    "failed for good": ({"details": {"ci": ci("failed")}, "cause": Cause(log="Error")}, "red", None),
    "failed by the target": ({"details": {"ci": ci("failed")}, "cause": Cause(outdated=True)}, "behind", None),
    "held run": ({"details": {"ci": ci("held")}}, "approval", None),
    "hidden check": (
        {"details": {"ci": ci("passed", is_partial=True), "merge_state": "unstable"}},
        "pending",
        None,
    ),
    "draft": ({"details": {"pull": replace(PULL, draft=True)}}, "approval", None),
    "brake before red": ({"details": {"ci": ci("failed")}, "said": {"labels": ("wip",)}}, "approval", None),
    "objection": ({"said": {"reviews": (review("objects"),)}}, "requested", None),
    "a stranger's objection": ({"said": {"reviews": (review("objects", writer=False),)}}, "clear", None),
    "objection, then a remark": ({"said": {"reviews": (review("objects"), review("comments", 2))}}, "requested", None),
    "objection, then approval": ({"said": {"reviews": (review("objects"), review("approves", 2))}}, "clear", None),
    "thread": ({"said": {"threads": (thread(writer=True),)}}, "requested", None),
    "nobody asked": ({"rules": {"approvals": 1}}, "approval", "ask reviewer"),
    "somebody asked": ({"rules": {"approvals": 1}, "said": {"has_reviewer": True}}, "approval", None),
    "approved": ({"rules": {"approvals": 1}, "said": {"reviews": (review("approves"),)}}, "clear", None),
    "approved by a stranger": (
        {"rules": {"approvals": 1}, "said": {"reviews": (review("approves", writer=False),)}},
        "approval",
        "ask reviewer",
    ),
    "merge refused": ({"refusal": "protected files"}, "approval", None),
    "conflict": ({"current": False, "conflicts": True}, "behind", None),
    "target moved": ({"current": False}, "clear", None),
    "target moved, up-to-date rule": ({"current": False, "rules": {"up_to_date": True}}, "behind", None),
    "unsure": ({"current": False, "details": {"merge_state": "unknown"}}, "pending", None),
    "unsure for long": ({"current": False, "details": {"merge_state": "unknown"}, "unsure_s": 200}, "behind", None),
    "queued": ({"details": QUEUED}, "pending", None),
    "queued, brake": ({"details": QUEUED, "said": {"labels": ("wip",)}}, "pending", "leave queue"),
    "taken out": ({"drop": Removal("1", "manual", True)}, "refused", None),
    "dropped": ({"drop": FAILED_TWICE}, "pending", "examine drop"),
    "dropped, red": ({"drop": FAILED_TWICE, "cause": Cause(log="Error")}, "red", None),
    "dropped, no red check": ({"drop": FAILED_TWICE, "cause": Cause()}, "refused", None),
    "blocked for a moment": ({"details": BLOCKED}, "pending", None),
    "blocked": ({"details": BLOCKED, "waiting_for": "unblocking", "waited_s": 99}, "approval", None),
    "cancelled twin": ({"details": {"ci": TWINS}, "rules": REQUIRED}, "clear", None),
    "blocked by a twin": ({"details": BLOCKED | {"ci": TWINS}, "rules": REQUIRED}, "pending", "examine checks"),
    "bypass": ({"details": BLOCKED, "rules": BYPASS}, "clear", None),
    "no bypass of an approval": ({"details": BLOCKED, "rules": BYPASS | {"approvals": 1}}, "approval", "ask reviewer"),
    "no bypass of a code owner": ({"details": BLOCKED, "rules": BYPASS | {"names_approvers": True}}, "pending", None),
    "no bypass of a deployment": ({"details": BLOCKED, "rules": AND_DEPLOYING}, "pending", None),
    "no bypass of a bot's thread": (
        {"details": BLOCKED, "rules": BYPASS, "said": {"threads": (thread(writer=False),)}},
        "pending",
        None,
    ),
    "no bypass of an ignored required check": (
        {"details": BLOCKED | {"ci": ci("failed")}, "rules": BYPASS | REQUIRED, "settings": {"ignore_checks": ("*",)}},
        "pending",
        None,
    ),
}


@pytest.mark.parametrize(("facts", "kind", "step"), TABLE.values(), ids=TABLE)
def test_what_stands_between_a_pull_request_and_the_target(facts, kind, step):
    decision = decided(**facts)
    assert (decision.standing.kind, decision.step) == (kind, step)


def test_checks_are_timed_only_when_they_alone_are_left():
    running = {"ci": ci("running")}
    assert decided(running).wait == "checks"
    assert decided(running, rules={"approvals": 1}).wait is None
    assert decided(running, current=False, conflicts=True).wait is None
