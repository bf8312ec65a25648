"""CI as GitHub really runs it, and people's brakes, on the stand-in."""

from dataclasses import replace

import pytest

from orchestrator.core.errors import SetupFault
from tests.support.github.records import Run
from tests.support.world import wait_until

RERUN = "actions/re-run-workflow-failed-jobs"


def red(*_):
    return "failure"


def test_what_is_not_reviewed_gets_no_branch_and_no_pull_request(desk, hub):
    leaf = desk.change(draft=True, reviewed=False)
    assert desk.target.propose(leaf).endswith("/tree/orchestrator/leaf-2")
    assert not hub.bare.tip(leaf.branch)
    assert hub.pulls == []


def test_ci_that_skips_drafts_and_ignores_ready_still_judges_a_leaf_that_was_held(desk, hub):
    hub.protect(checks=["test"])
    hub.job("test", red, skips_drafts=True, status=True)
    leaf = replace(desk.propose(draft=True), draft=False)
    desk.target.propose(leaf)
    assert desk.settled(leaf).kind == "red"


def test_a_withdrawn_check_is_no_success_even_after_a_restart(desk, hub):
    hub.job("test", takes=3, app=7)
    leaf = desk.propose()
    desk.standing(leaf)
    hub.checks = lambda commit: []
    desk.forge()
    assert "`test` has not appeared" in desk.settled(leaf, looks=3).detail


def test_a_run_with_no_check_yet_is_waited_for(desk, hub):
    hub.job("test", queued=20)
    assert "`test` has not finished" in desk.settled(desk.propose(), looks=3).detail


def test_a_check_that_is_red_on_the_base_stops_the_run_until_the_base_is_mended_or_it_is_ignored(desk, hub):
    hub.job("preview", red, status=True, takes=0)
    main = hub.bare.tip("main")
    hub.runs[main] = [Run(hub.jobs[0], main, looks=9, conclusion="failure")]
    leaf = desk.propose()
    with pytest.raises(SetupFault, match="red on the target too"):
        desk.settled(leaf)
    hub.push("main", {"mended.txt": "x\n"})
    assert desk.settled(leaf).kind == "behind"
    desk.forge(ignore_checks=["prev*"])
    assert desk.settled(leaf).kind == "clear"


def test_a_spent_quota_is_the_set_ups_fault_and_the_next_run_tries_again(desk, hub):
    hub.job("test", red, steps=False, log="The spending limit is reached", takes=0, gap=1)
    leaf = desk.propose()
    with pytest.raises(SetupFault, match="without running a step: The spending limit"):
        desk.settled(leaf)
    hub.jobs[0].result = lambda *_: "success"
    desk.forge()
    assert desk.settled(leaf).kind == "clear"


@pytest.mark.parametrize("required", [[], ["test"]], ids=["nothing required", "its job required"])
def test_a_workflow_that_fails_at_start_up_is_the_set_ups_fault_and_the_next_run_starts_ci_anew(desk, hub, required):
    hub.protect(checks=required)
    hub.job("test", lambda *_: "startup_failure", takes=0, workflow="CI")
    leaf = desk.propose()
    with pytest.raises(SetupFault, match="startup_failure"):
        desk.settled(leaf)
    hub.jobs[0].result = lambda *_: "success"
    desk.forge()
    assert desk.settled(leaf).kind == "clear"


@pytest.mark.parametrize("edited", ["CI", "shared"])
def test_a_leaf_is_blamed_for_a_workflow_that_it_may_have_kept_from_starting(desk, hub, edited):
    hub.push("main", {".github/workflows/shared.yml": "on: workflow_call\n"})
    hub.job("test", lambda *_: "startup_failure", takes=0, workflow="CI")
    leaf = desk.propose(files={f".github/workflows/{edited}.yml": "on: [\n"})
    assert desk.settled(leaf).kind == "red"


def test_a_leaf_that_edits_another_workflow_is_not_blamed_for_a_spent_quota(desk, hub):
    hub.job("test", red, steps=False, takes=0, workflow="CI")
    leaf = desk.propose(files={".github/workflows/release.yml": "on: push\n"})
    with pytest.raises(SetupFault, match="without running a step"):
        desk.settled(leaf)


def test_a_quota_that_ran_out_in_the_merge_queue_does_not_stop_the_next_run_too(desk, hub):
    hub.protect(queue="squash")
    desk.settled(leaf := desk.propose())
    hub.job("test", red, steps=False, takes=0)
    with pytest.raises(SetupFault, match="without running a step"):
        for _ in range(2):
            desk.land(leaf)
            desk.settled(leaf)
    hub.jobs.clear()
    desk.forge()
    assert desk.settled(leaf).kind == "clear"
    desk.land(leaf)
    assert desk.settled(leaf).kind == "merged"


def test_no_repair_is_paid_while_the_base_has_no_result_or_for_a_result_that_the_set_up_caused(desk, hub):
    hub.job("preview", red, status=True, takes=0)
    main = hub.bare.tip("main")
    hub.runs[main] = [on_base := Run(hub.jobs[0], main, looks=9)]
    leaf, never_looked_at = desk.propose(), desk.propose(3)
    assert "`preview on the target` has not finished" in desk.settled(leaf, looks=2).detail
    on_base.conclusion = "failure"
    with pytest.raises(SetupFault, match="red on the target too"):
        wait_until(lambda: desk.standing(leaf).kind != "pending")
    on_base.conclusion = "success"
    desk.forge()
    for each in (never_looked_at, leaf):
        before = hub.bare.tip(each.branch)
        assert desk.settled(each).kind == "red"
        assert hub.bare.tip(each.branch) != before


def test_a_fine_grained_token_judges_by_runs_and_statuses(desk, hub, server):
    server.denied.add("checks")
    hub.protect(checks=["test", "lint"])
    hub.job("test", gap=1)
    hub.job("lint", status=True)
    assert desk.settled(desk.propose()).kind == "clear"
    assert "the log of CI" in desk.settled(desk.propose(3, {"3.txt": "CI_RED\n"})).detail


def test_waiting_on_running_ci_is_two_requests_a_look_for_any_number_of_pull_requests(desk, hub, server):
    hub.job("test", takes=99)
    leaves = [desk.propose(number) for number in (2, 3, 4)]
    desk.target.standings(leaves)
    before = len(server.api_requests())
    for _ in range(3):
        desk.target.standings(leaves)
    assert len(server.api_requests()) - before == 6


def test_a_writers_comment_brakes_and_a_strangers_does_not(desk, github, hub):
    leaf = desk.propose()
    hub.comment(github.pull(2).number, "Do not merge", "stranger")
    assert desk.settled(leaf).kind == "clear"
    comment = hub.comment(github.pull(2).number, "Do not merge before the release.")
    assert desk.standing(leaf).kind == "approval"
    # GitHub does not say who hid it.
    comment.minimized = True
    assert desk.standing(leaf).kind == "approval"
    hub.edit(comment, "Thanks!")
    assert desk.standing(leaf).kind == "clear"


def test_a_label_takes_a_leaf_out_of_the_merge_queue_until_it_is_removed(desk, github, hub):
    hub.protect(queue="squash")
    desk.settled(leaf := desk.propose())
    hub.job("test", takes=99)
    desk.land(leaf)
    github.pull(2).labels.append("do-not-merge")
    assert "its label" in desk.settled(leaf).detail
    assert hub.queue == []
    github.pull(2).labels.clear()
    assert desk.standing(leaf).kind == "clear"


def test_a_writers_thread_goes_to_fix_and_a_bots_blocks_the_queue(desk, github, hub):
    hub.protect(queue="squash")
    leaf = desk.propose()
    thread = hub.thread(github.pull(2), "2.txt", 1, "Seconds?")
    request = desk.standing(leaf)
    assert request.kind == "requested"
    desk.target.answer(leaf, request.ref, "Done.")
    assert "to resolve the thread" in desk.standing(leaf).detail
    thread.resolved, github.pull(2).open_conversation = True, True
    assert "blocked by an open conversation" in desk.settled(leaf).detail


def test_a_corrected_title_is_kept_and_the_commit_names_its_pull_request(desk, github, hub):
    leaf = desk.propose()
    desk.target.propose(replace(leaf, title="Reworded by us"))
    assert github.pull(2).title == "Reworded by us"
    github.pull(2).title = "Round prices"
    desk.target.propose(leaf)
    desk.settled(leaf)
    desk.land(leaf)
    assert hub.bare.git("log", "-1", "--format=%s", "main") == "Round prices (#101)"


def test_a_changed_base_holds_the_leaf_after_a_restart_until_it_is_changed_back(desk, github, hub):
    hub.move("release", hub.bare.tip("main"))
    leaf = desk.propose()
    github.pull(2).base = "release"
    desk.forge()
    held = desk.standing(leaf)
    assert held.kind == "approval"
    assert "now goes to release" in held.detail
    github.pull(2).base = "main"
    assert desk.settled(leaf).kind == "clear"
    assert len(hub.pulls) == 1


def test_a_leaf_that_a_person_merged_into_another_base_gets_no_second_pull_request_until_replayed(desk, github, hub):
    hub.move("release", hub.bare.tip("main"))
    leaf = desk.propose()
    github.pull(2).base = "release"
    hub.merge(github.pull(2))
    desk.forge().target(1).propose(leaf)
    assert "was merged into release" in desk.standing(leaf).detail
    assert len(hub.pulls) == 1
    desk.target.propose(leaf)
    assert desk.settled(leaf).kind == "clear"
    assert [pull.base for pull in hub.pulls] == ["release", "main"]
