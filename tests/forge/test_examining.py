"""The one judgement of what would stop a run, whatever the forge."""

from dataclasses import replace

import pytest

from orchestrator.core.settings import ForgeSettings, Settings
from orchestrator.forge.examining.facts import EPIC, LEAF, Access, CiSetUp, Facts, Job, Runners
from orchestrator.forge.examining.judging import checks_of
from orchestrator.forge.pulls.ci import CiCheck, Snapshot
from orchestrator.forge.pulls.values import Pattern, Restriction, Rules

ACCESS = Access(credential="TOKEN", name_now="Acme/Shop")
TARGET = Rules(branch="main", methods=("squash",), up_to_date=True)
FINE = Facts(forge="Forge", repo="acme/shop", access=ACCESS, target=TARGET)
FIX = Pattern("starts_with", "fix: ")
TWINS = [Job("a.yml", "CI", "CI / test"), Job("b.yml", "CI", "CI / test")]


def access(**fields):
    return {"access": replace(ACCESS, **fields)}


def target(*restrictions, **fields):
    return {"target": replace(TARGET, restrictions=restrictions, **fields)}


def leaf(*restrictions, **fields):
    return {"leaf": replace(TARGET, branch=LEAF, restrictions=restrictions, **fields)}


def rule(limits, bypass="never", **fields):
    return Restriction("it", limits, bypass, **fields)


def runners(**fields):
    return {"ci": CiSetUp(runners=Runners(**fields))}


def objections(facts, with_advice=False, **forge):
    settings = Settings(base="main", forge=ForgeSettings(check_grace_s=60, **forge))
    checks = checks_of(replace(FINE, **facts), settings, with_advice=with_advice)
    assert all(check.remedy for check in checks if check.status != "ok")
    return ", ".join(f"{check.name} {check.status}" for check in checks if check.status != "ok")


BEFORE_A_RUN = {
    "nothing": ({}, ""),
    "an error": ({"access": None, "error": ("No token", "Set one.")}, "Forge failed"),
    "renamed": (access(name_now="acme/store"), "repository warning"),
    "archived": (access(is_read_only=True), "repository failed"),
    "no issues": (access(has_issues=False), "repository failed"),
    "no pull requests": (access(has_pulls=False, lacks=["pull requests"]), "repository failed"),
    "a right is lacking": (access(lacks=["issues"]), "token failed"),
    "a branch in the way": ({"in_the_way": "orchestrator"}, "branches failed"),
    "git may not push": ({"push_refusal": "Denied"}, "pushing failed"),
    "no merge method": (target(methods=()), "merging failed"),
    "a queue that drops trailers": (target(queue="squash", blank_squash=True), "merging failed"),
    "a red base": ({"on_base": Snapshot((CiCheck("test", "failed"),))}, "CI warning"),
    "we may not merge": (target(rule("updates")), "rules failed"),
    "we merge by bypass": (target(rule("updates", "merging")), ""),
    "one of two is bypassed": (target(rule("updates", "always"), rule("updates")), "rules failed"),
    "a bypass passes more": (target(rule("updates", "merging"), rule("other systems", "merging")), "merging failed"),
    "a deployment": (target(rule("other systems")), "rules warning"),
    "rules that landing meets": (target(rule("merging"), rule("deletion"), rule("merge commits")), ""),
    "the base is not cut": (target(rule("creation")), ""),
    "an epic's branch is": (target(rule("creation", "merging"), branch=EPIC), "rules failed"),
    "unsigned": (target(rule("signatures")), "signed commits failed"),
    "signed": (target(rule("signatures")) | leaf(rule("signatures")) | {"signs_commits": True}, ""),
    "an unknown rule": (target(rule("unknown")), "rules warning"),
    "a push is no merge": (leaf(rule("merging", "merging")), "rules failed"),
    "a push by bypass": (leaf(rule("creation", "always")), ""),
    "a leaf's branch stays": (leaf(rule("deletion")), "rules warning"),
    "a leaf's name": (leaf(rule("branch name", pattern=FIX)), "rules failed"),
    "a negated pattern": (leaf(rule("branch name", pattern=replace(FIX, is_negated=True))), ""),
    "a foreign regex": (leaf(rule("branch name", pattern=Pattern("regex", r"\pL"))), "rules warning"),
    "some messages": (leaf(rule("message", pattern=FIX)) | {"samples": {"message": ["fix: a", "b"]}}, "rules warning"),
    "our address": (leaf(rule("author", pattern=FIX)) | {"samples": {"author": ["a@b"]}}, "rules failed"),
    "the forge's address": (target(rule("author", pattern=FIX)) | {"samples": {"author": ["a@b"]}}, "rules warning"),
    "hidden statuses": ({"ci": CiSetUp(hides_statuses="No")}, "statuses failed"),
    "hidden check runs": ({"on_base": Snapshot(is_partial=True)}, "checks warning"),
    "hidden runs": ({"ci": CiSetUp(hides_runs=True)}, "Actions failed"),
    "namesakes": ({"ci": CiSetUp(jobs=TWINS)}, "workflows failed"),
    "no runner online": (runners(are_all_offline=True), "runners failed"),
    "a job has waited": (runners(waiting_s={"new": 1, "old": 61}), "runners failed"),
    "a job is young": (runners(waiting_s={"new": 59}), ""),
    "a runner is busy": (runners(waiting_s={"old": 61}, is_one_busy=True), ""),
    "no job yet": (runners(have_run_a_job=False), "runners warning"),
}
ADVICE = {
    "an extra right is lacking": (access(lacks_extras=["workflows"]), "token warning"),
    "extra rights are hidden": (access(lacks_extras=None), "token warning"),
    "writers are hidden": (access(tells_writers=False), "trust warning"),
    "rules are hidden": (leaf(hides_restrictions=True), "rules warning"),
    "approvals": (target(names_approvers=True), "approvals warning"),
    "stale approvals": (target(approvals=1, dismissing="stale"), "approvals warning, stacks warning"),
    "no up-to-date rule": (target(up_to_date=False), "racing pushes warning"),
    "a queue would be faster": (access(has_queues=True), "landing speed warning"),
    "a slow queue": (target(queue="merge", queue_builds=1), "landing speed warning"),
}


@pytest.mark.parametrize(("facts", "expected"), BEFORE_A_RUN.values(), ids=BEFORE_A_RUN)
def test_before_a_run(facts, expected):
    assert objections(facts) == expected


@pytest.mark.parametrize(("facts", "expected"), ADVICE.values(), ids=ADVICE)
def test_advice_is_given_only_when_asked_for(facts, expected):
    assert objections(facts) == ""
    assert objections(facts, with_advice=True) == expected


def test_the_settings_choose_the_merge_method_and_the_checks_that_bind():
    assert objections({}, merge_method="rebase") == "merging failed"
    assert objections({"ci": CiSetUp(jobs=TWINS)}, ignore_checks=("CI",)) == ""
    assert objections(runners(waiting_s={"old": 61}), ignore_checks=("old",)) == ""
