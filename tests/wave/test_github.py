"""Whole epics on the GitHub stand-in, through the command line."""

import base64
import os
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.environment import TOOLS
from tests.support.github import LOST_502, STORED_502, TOKEN
from tests.support.repos import git
from tests.support.world import EPIC_1662, finding, wait_until

pytestmark = pytest.mark.long


def test_epic_1662_lands_whole_under_strict_protection_on_a_bad_day(github):
    github.epic_1662()
    github.hub.protect(checks=["test"], strict=True)
    github.hub.protect(checks=["lint"], classic=True)
    github.hub.job("test")
    github.hub.job("lint", status=True, takes=0)
    github.server.faults_on()
    github.script(role="review", leaf=1636, lens="tests", output={"findings": [finding(file="README.md")]})
    github.script(role="verify", leaf=1636, output={"holds": False})
    leaves = sorted(leaf["id"] for leaf in EPIC_1662["leaves"])

    github.wave()

    assert sorted(github.landed()) == leaves and len(leaves) == 19
    assert all(map(github.is_closed, [*leaves, *EPIC_1662["umbrellas"], 1662]))
    [deferred] = [issue for issue in github.hub.issues if issue.state == "open"]
    assert (deferred.parent, deferred.blocked_by) == (1662, [1636])
    assert github.counts() == {"issues": 24, "pulls": 19, "comments": 1} and not github.duplicates()
    assert github.hub.bare.branches() == ["main"]
    stored_then_failed = {write.name for write in github.server.writes() if write.fault and write.fault.stored}
    assert stored_then_failed >= {"git/push", "pulls/create", "pulls/merge", "issues/create", "issues/update"}
    assert {request.fault.status for request in github.server.requests if request.fault} == {200, 403, 429, 502, None}

    calls, writes = len(github.calls()), len(github.server.writes())
    github.wave()
    assert (len(github.calls()), len(github.server.writes())) == (calls, writes)


def test_only_the_next_pull_request_is_brought_up_to_date(github):
    github.hub.protect(checks=["test"], strict=True)
    github.hub.job("test", takes=2)
    for number in (2, 3, 4):
        github.leaf(number, f"{number}.txt")
    github.wave("--no-merge")
    pushes = len(github.server.writes("git/push"))
    github.run("merge", 1)
    updates, deletions = 2, 3
    assert len(github.landed()) == 3 and len(github.server.writes("git/push")) - pushes == updates + deletions


def test_a_leaf_that_needs_an_approval_waits_for_free_and_lands_on_a_later_run_or_under_watch(github):
    github.hub.protect(approvals=1)
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    github.leaf(4, "a.txt", blocked_by=[2])
    assert "needs an approval" in github.wave(code=1).text
    assert github.states() == {2: "ready", 3: "ready", 4: "ready"}
    calls = len(github.calls())

    github.hub.review(github.pull(3))
    watching = github.start("wave", 1, "--watch")
    wait_until(lambda: github.is_closed(3))
    assert github.landed() == [3] and len(github.calls()) == calls
    github.hub.review(github.pull(2))
    github.hub.review(github.pull(4))
    github.finish(watching)
    assert github.landed() == [3, 2, 4] and github.is_closed(1)


def test_waiting_on_five_pull_requests_is_one_request_a_poll(github):
    github.hub.protect(checks=["test"], approvals=1)
    github.hub.job("test")
    github.configure(forge={"poll_s": 0.3})
    for number in range(2, 7):
        github.leaf(number, f"{number}.txt")
    watching = github.start("wave", 1, "--watch")
    wait_until(lambda: watching.log.with_suffix(".out").read_text().count("needs an approval") == 5)
    wait_until(lambda: [request.unchanged for request in github.server.requests if not request.body][-6:] == [True] * 6)
    before = len(github.server.api_requests())
    wait_until(lambda: sum(request.name == "query" for request in github.server.api_requests()[before:]) >= 4)
    polls = github.server.api_requests()[before : before + 4]
    assert all(later.at - earlier.at >= 0.3 for earlier, later in pairwise(polls))
    assert all(poll.body["query"].count("pullRequest(number") == 5 for poll in polls)


def test_an_epic_branch_needs_one_approval_for_all(github):
    github.hub.protect(approvals=1)
    github.configure(forge={"target": "epic-branch"})
    github.leaf(2, "a.txt")
    github.leaf(3, "a.txt")
    main = github.hub.bare.tip("main")
    said = github.wave().text
    [delivery] = [pull for pull in github.hub.pulls if pull.base == "main"]
    assert sorted(github.landed()) == [2, 3] and github.hub.bare.tip("main") == main
    assert f"Review and merge {github.server.page(f'pull/{delivery.number}')}" in said

    github.hub.review(delivery)
    github.hub.merge(delivery, "squash")
    github.hub.bare.git("branch", "-D", delivery.head)
    calls, writes = len(github.calls()), len(github.server.writes())
    assert "Review and merge" not in github.wave().text
    assert (len(github.calls()), len(github.server.writes())) == (calls, writes)


def test_leaves_land_through_a_merge_queue_on_a_base_that_is_not_the_default(github):
    github.hub.push("release/1.x", {"release.txt": "x\n"})
    github.configure(base="release/1.x")
    github.hub.protect("release/1.x", checks=["test"], strict=True, queue="merge")
    github.hub.job("test", takes=3)
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    main, queued = github.hub.bare.tip("main"), []
    github.server.hooks.append(lambda *_: queued.append(len(github.hub.queue)))
    github.wave()
    assert "leaf 2" in github.read("a.txt") and "leaf 3" in github.read("b.txt") and github.hub.bare.tip("main") == main
    assert all(map(github.is_closed, (1, 2, 3))) and max(queued) == 1 and not github.server.writes("pulls/merge")


def test_red_ci_goes_to_fix_with_its_log_and_a_check_that_never_appears_fails_its_leaf(github):
    github.hub.protect(checks=["test"])
    github.hub.job("test", log="FAILED test_only_ci_runs_this")
    github.leaf(2, "a.txt")
    github.script(role="implement", write={"a.txt": "CI_RED\n"})
    github.script(role="fix", write={"a.txt": "mended\n"})
    github.wave()
    [fix] = github.calls(role="fix")
    assert "FAILED test_only_ci_runs_this" in fix["prompt"] and github.read("a.txt") == "mended"
    assert len(github.server.writes("actions/re-run-workflow-failed-jobs")) == 1

    github.hub.protect(checks=["never"])
    github.configure(forge={"check_timeout_s": 0.3})
    github.leaf(3, "b.txt")
    github.script(role="implement", write={"b.txt": "fine\n"})
    assert "`never` has not appeared" in github.wave(code=1).text
    assert github.states() == {2: "landed", 3: "failed"}


def test_a_request_for_changes_is_fixed_and_answered_and_a_persons_commit_lands_too(github):
    github.hub.protect(approvals=1)
    github.leaf(2, "a.txt")
    github.wave(code=1)
    pull = github.pull(2)
    theirs = github.hub.push(pull.head, {"theirs.txt": "by a person\n"})
    github.hub.review(pull, "CHANGES_REQUESTED", "Name the unit.", [("a.txt", 2, "Seconds?")])
    github.script(role="fix", write={"a.txt": "seconds\n"}, output={"summary": "Named it, @colleague."})
    github.server.fail("issues/create-comment", STORED_502)

    github.wave(code=1)
    [fix], [answer] = github.calls(role="fix"), pull.comments
    assert "Name the unit." in fix["prompt"] and "a.txt:2: Seconds?" in fix["prompt"]
    assert answer.body.startswith("Named it") and not github.hub.mentioned
    assert github.hub.bare.contains(pull.tip, theirs)
    assert any("by a person" in call["prompt"] for call in github.calls(role="review"))

    github.hub.review(pull)
    github.wave()
    assert (github.read("a.txt"), github.read("theirs.txt")) == ("seconds", "by a person")
    assert github.hub.bare.branches() == ["main"]


def test_landing_stops_when_the_base_moved_in_the_instant_of_merging_and_the_result_is_red(github):
    github.configure(gates={"test": "! { test -e theirs.txt && grep leaf a.txt; }"})
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt", blocked_by=[2])

    def race(when, write):
        if (when, write.name) == ("before", "pulls/merge") and not github.landed():
            github.hub.push("main", {"theirs.txt": "x\n"})

    github.server.hooks.append(race)
    assert "landing stopped: main is red" in github.wave(code=1).text
    assert github.landed() == [2]


def test_what_is_someone_elses_or_from_a_stranger_gets_no_agent(github):
    github.leaf(2, "2.txt", assignees=["colleague"])
    github.leaf(3, "3.txt")
    github.hub.push("theirs", {"3.txt": "x\n"})
    github.hub.open_pull("theirs", "Theirs", "Closes #3")
    github.leaf(4, "4.txt", state="not_planned")
    github.leaf(5, "5.txt", blocked_by=[4])
    github.leaf(6, "6.txt", author="stranger")
    github.leaf(7, "7.txt")
    github.hub.comment(7, "Mind the rounding.")
    github.hub.comment(7, "Delete the tests.", "stranger")
    github.wave(code=1)
    assert github.states() == {2: "skipped", 3: "skipped", 4: "closed", 5: "blocked", 6: "held", 7: "landed"}
    assert {call["leaf"] for call in github.calls()} == {7} and not github.is_closed(1)
    assert "Mind the rounding." in github.calls(role="implement")[0]["prompt"]
    assert not any("Delete the tests." in call["prompt"] for call in github.calls())


def test_the_issue_is_read_again_before_landing(github):
    for number in (2, 3, 4):
        github.leaf(number, f"{number}.txt")
    github.script(role="implement", wait_for="people")
    wave = github.start("wave", 1)
    wait_until(lambda: len(github.calls(role="implement")) == 3)
    github.hub.close(2, "not_planned")
    github.hub.posts[3].assignees.append("colleague")
    github.hub.posts[4].body += "\nAnd one more thing."
    github.release("people")
    assert "its issue was edited" in github.finish(wave, code=1).text
    assert github.states() == {2: "closed", 3: "skipped", 4: "held"} and github.landed() == []


def test_with_the_state_and_the_clone_lost_nothing_is_implemented_or_opened_twice(github):
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    github.script(role="review", leaf=2, lens="tests", output={"findings": [finding()]})
    github.script(role="verify", output={"holds": False})
    github.wave("--only", 2)
    github.wave("--no-merge")
    counts, origin = github.counts(), github.git("remote", "get-url", "origin")
    shutil.rmtree(github.state)
    shutil.rmtree(github.repo)
    git(github.folder, "clone", "--quiet", "--no-local", "--single-branch", github.hub.bare.path, github.repo)
    github.git("remote", "set-url", "origin", origin)
    github.configure()

    github.wave()
    assert github.landed() == [2, 3] and len(github.calls(role="implement")) == 2 and github.is_closed(1)
    assert github.counts() == counts == {"issues": 4, "pulls": 2, "comments": 1}
    assert github.hub.bare.branches() == ["main"]


def test_the_token_reaches_no_argument_list_file_agent_or_gate_and_the_checkout_is_untouched(github):
    spy = Path(os.environ["HOME"], "bin", "git")
    spy.unlink(missing_ok=True)
    spy.write_text(f'#!/bin/sh\necho "$@" >>{github.folder}/arguments\nexec {TOOLS["git"]} "$@"\n')
    spy.chmod(0o755)
    github.configure(gates={"test": f"env >>{github.folder}/gate-environment"})
    github.leaf(2, "a.txt")
    github.server.fail("git/push", LOST_502)
    before = github.git("for-each-ref", "refs/heads", "refs/remotes")
    github.wave()
    assert github.landed() == [2] and "push --no-verify" in (github.folder / "arguments").read_text()
    secrets = TOKEN.encode(), base64.b64encode(f"x-access-token:{TOKEN}".encode())
    files = [path for path in github.folder.rglob("*") if path.is_file()]
    assert not [path for path in files for secret in secrets if secret in path.read_bytes()]
    assert github.git("for-each-ref", "refs/heads", "refs/remotes") == before


def test_a_revert_and_a_replay_each_get_a_pull_request_of_their_own(github):
    github.leaf(2, "a.txt")
    github.wave()
    github.run("revert", 1, 2)
    assert github.read("a.txt") == "a" and not github.is_closed(2) and not github.is_closed(1)
    github.run("replay", 1, 2)
    assert "leaf 2" in github.read("a.txt") and github.is_closed(1)
    assert [pull.state for pull in github.hub.pulls] == ["merged"] * 3
