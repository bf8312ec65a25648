"""Landing under branch rules, on the stand-in."""

import time

import pytest

from orchestrator.core.errors import StepFailed, UsageError
from tests.support.github import STORED_502, Fault


@pytest.mark.parametrize("classic", [False, True], ids=["ruleset", "classic"])
@pytest.mark.parametrize("status", [False, True], ids=["check run", "status"])
def test_nothing_is_merged_before_a_required_check_has_passed(desk, github, hub, server, classic, status):
    hub.protect(checks=["test"], classic=classic)
    hub.job("test", appears=2, takes=2, status=status)
    hub.job("optional", lambda *_: "failure", takes=0)
    leaf = desk.propose()
    assert "`test` has not appeared" in desk.standing(leaf).detail
    desk.land(leaf)
    assert not server.writes("pulls/merge")
    assert "`test` has not finished" in desk.standing(leaf).detail
    assert desk.settled(leaf).kind == "clear"
    desk.land(leaf)
    assert github.landed() == [2] and desk.standing(leaf).kind == "merged"


def test_a_check_that_never_appears_times_out_with_its_name(desk, hub):
    hub.protect(checks=["docs / build", "test"])
    hub.job("test", takes=0)
    desk.forge(check_timeout_s=0.3)
    leaf = desk.propose()
    assert desk.standing(leaf).kind == "pending"
    time.sleep(0.3)
    standing = desk.standing(leaf)
    assert standing.kind == "refused" and "`docs / build` has not appeared" in standing.detail


def test_a_check_from_another_app_does_not_stand_in_for_the_required_one(desk, hub):
    hub.protect(checks=["test"], app=99)
    hub.job("test", takes=0)
    assert "`test` has not appeared" in desk.settled(desk.propose(), looks=3).detail


def test_without_required_checks_all_that_appear_in_the_grace_period_must_pass(desk, hub):
    hub.job("late", lambda *_: "failure", appears=3, takes=0, status=True)
    desk.forge(check_grace_s=600)
    assert desk.settled(desk.propose()).kind == "red"


@pytest.mark.parametrize(
    ("rights", "said"), [({"checks", "actions"}, "cannot read acme/shop"), ({"rules"}, "cannot read the rules")]
)
def test_a_403_is_never_read_as_no_checks(desk, github, hub, server, rights, said):
    hub.job("test", takes=0)
    server.denied |= rights
    with pytest.raises(UsageError, match=said):
        desk.land(desk.propose())
    assert github.landed() == []


def test_a_plan_without_rulesets_or_drafts_still_lands_but_not_before_review(desk, github, hub, server):
    server.denied.add("plan")
    hub.has_drafts = False
    leaf = desk.propose(draft=True)
    assert github.pull(2).title == "[not ready] Leaf 2" and desk.settled(leaf).kind == "approval"
    leaf = desk.propose(onto=leaf.commit, files={"2.txt": "reviewed\n"})
    assert github.pull(2).title == "Leaf 2" and desk.settled(leaf).kind == "clear"


def test_a_flake_is_run_once_more_even_if_that_request_gets_a_502(desk, hub, server):
    hub.job("test", lambda commit, attempt: "failure" if attempt == 1 else "success")
    server.fail("actions/re-run-workflow-failed-jobs", STORED_502)
    assert desk.settled(desk.propose()).kind == "clear"
    assert len(server.writes("actions/re-run-workflow-failed-jobs")) == 1


def test_a_check_that_fails_twice_gives_its_log_and_no_restart_runs_it_a_third_time(desk, hub, server):
    hub.job("test", lambda *_: "failure", log=f"key ghp_{'x' * 36}\n\x1b[31mFAILED test_sum\x1b[0m")
    leaf = desk.propose()
    standing = desk.settled(leaf)
    assert standing.kind == "red" and "key [redacted]\nFAILED test_sum\n" in standing.detail
    desk.forge()
    assert desk.standing(leaf) == standing
    assert len(server.writes("actions/re-run-workflow-failed-jobs")) == 1


def test_a_token_that_may_not_use_actions_still_sees_red(desk, hub, server):
    server.denied.add("actions")
    hub.job("test", lambda *_: "timed_out")
    standing = desk.settled(desk.propose())
    assert standing.kind == "red" and "timed_out" in standing.detail and "could not be read" in standing.detail


def test_a_workflow_that_awaits_a_person_and_an_open_conversation_wait_as_approvals_do(desk, github, hub):
    leaf = desk.propose()
    github.pull(2).open_conversation = True
    assert desk.settled(leaf).kind == "approval"
    hub.job("test", lambda *_: "action_required")
    assert "let `test` run" in desk.settled(desk.propose(3)).detail


@pytest.mark.parametrize(("classic", "admin"), [(False, False), (True, False), (True, True)])
def test_an_up_to_date_rule_is_seen_even_by_a_token_that_may_not_read_it(desk, hub, server, classic, admin):
    server.denied -= {"administration"} if admin else set()
    hub.protect(checks=["test"], strict=True, classic=classic)
    hub.job("test", takes=0)
    leaf = desk.propose()
    hub.push("main", {"other.txt": "x\n"})
    assert desk.settled(leaf).kind == "behind"


@pytest.mark.parametrize(
    ("allowed", "rules", "used", "parents"),
    [
        (("merge", "squash", "rebase"), {}, "squash", 1),
        (("merge", "rebase"), {}, "merge", 2),
        (("merge", "rebase"), {"linear": True, "classic": True}, "rebase", 1),
        (("merge", "squash", "rebase"), {"methods": ["rebase"]}, "rebase", 1),
    ],
)
def test_each_merge_method_lands_the_gated_tree_as_one_commit(desk, github, hub, server, allowed, rules, used, parents):
    hub.methods = allowed
    hub.protect(**rules)
    leaf = desk.propose(onto=desk.propose().commit, files={"more.txt": "x\n"})
    before = hub.push("main", {"other.txt": "x\n"})
    assert desk.settled(leaf).kind == "clear"
    tree = desk.land(leaf)
    assert [write.body["merge_method"] for write in server.writes("pulls/merge")] == [used]
    assert hub.bare.git("rev-parse", "main^{tree}", "main^").split() == [tree, before]
    assert github.landed() == [2] and len(hub.bare.git("log", "-1", "--format=%P", "main").split()) == parents


def test_a_way_of_merging_that_cannot_work_is_refused_before_any_work(desk, hub):
    hub.methods = ("squash",)
    with pytest.raises(UsageError, match="allows squash, not rebase"):
        desk.forge(merge_method="rebase").target(1).prepare()
    hub.protect(queue="squash")
    hub.squash_message = "BLANK"
    with pytest.raises(UsageError, match="no commit would name its leaf"):
        desk.forge(merge_method=None).target(1).prepare()


def test_nothing_is_merged_once_the_target_has_left_the_gated_head(desk, hub, server):
    leaf, head = desk.propose(), desk.target.head()
    assert desk.settled(leaf).kind == "clear"
    hub.push("main", {"other.txt": "x\n"})
    assert desk.settled(leaf).kind == "clear"
    desk.target.land(leaf, head, leaf.commit)
    assert not server.writes("pulls/merge")


def test_a_passing_405_is_tried_again_and_a_lasting_one_fails_the_leaf(desk, github, server):
    refusal = Fault(405, "Base branch was modified. Review and try the merge again.")
    server.fail("pulls/merge", refusal, None, *[refusal] * 8)
    desk.settled(leaf := desk.propose())
    desk.land(leaf)
    desk.land(leaf)
    desk.settled(other := desk.propose(3))
    with pytest.raises(StepFailed, match="Base branch was modified"):
        for _ in range(8):
            desk.land(other)
    assert github.landed() == [2]


def test_the_merge_queue_gets_one_leaf_at_a_time_and_a_leaf_twice_at_most(desk, github, hub, server):
    hub.protect(queue="squash")
    first, second = desk.propose(2), desk.propose(3)
    desk.settled(first), desk.settled(second)
    hub.job("test", lambda *_: "failure", takes=3)
    desk.land(first)
    assert "waits for another leaf" in desk.standing(second).detail
    assert desk.settled(first).kind == "clear"
    desk.land(first)
    standing = desk.settled(first)
    assert standing.kind == "red"
    assert "failed_checks" in standing.detail
    assert "the log of CI" in standing.detail
    assert len(server.writes("enqueuePullRequest")) == 2 and github.landed() == []

    assert desk.standing(first).kind == "red"
    hub.jobs.clear()
    desk.target.propose(first)
    desk.land(first)
    assert desk.settled(first).kind == "merged"


def test_a_leaf_that_a_person_takes_out_of_the_queue_is_not_put_back(desk, github, hub):
    hub.protect(queue="merge")
    desk.settled(leaf := desk.propose())
    desk.land(leaf)
    hub.dequeue(github.pull(2))
    assert desk.standing(leaf).kind == "refused"


@pytest.mark.parametrize("stored", [True, False])
def test_our_own_taking_out_is_not_a_persons_though_it_gets_no_answer(desk, hub, server, stored):
    hub.protect(queue="merge")
    desk.settled(leaf := desk.propose())
    hub.job("test", lambda *_: None)
    desk.land(leaf)
    server.fail("dequeuePullRequest", Fault(502, stored=stored))
    desk.target.take_out(leaf)
    assert not hub.queue
    assert desk.standing(leaf).kind != "refused"


def test_a_leaf_past_the_first_page_of_the_merge_queue_keeps_the_next_from_going_in_ungated(desk, github, hub, server):
    hub.protect(queue="squash")
    ahead, first, second = desk.propose(4, branch="theirs"), desk.propose(2), desk.propose(3)
    for leaf in (ahead, first, second):
        desk.settled(leaf)
    hub.job("test", lambda *_: None)
    desk.land(ahead)
    desk.land(first)
    server.page_size = 1
    desk.land(second)
    assert [pull.head for pull in hub.queue] == ["theirs", first.branch]


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_the_merge_queues_own_commit_names_the_leaf(desk, github, hub, method):
    hub.protect(queue=method)
    desk.settled(leaf := desk.propose())
    desk.land(leaf)
    assert desk.settled(leaf).kind == "merged" and github.landed() == [2]


def test_green_checks_of_an_older_push_count_for_nothing(desk, github, hub, server):
    desk.settled(old := desk.propose())
    shown = github.pull(2).tip
    new = desk.propose(onto=old.commit, files={"2.txt": "fixed\n"})
    github.pull(2).tip = shown
    assert "does not show the last push yet" in desk.standing(new).detail
    desk.land(new)
    assert not server.writes("pulls/merge")
