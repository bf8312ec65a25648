"""What waiting costs of GitHub's limits, and trouble that passes, on the stand-in."""

import pytest

from orchestrator.core.errors import Paused, StepFailed
from tests.support.github import Fault


@pytest.fixture
def waiting(desk, hub):
    """More pull requests than one look reads whole, each read once."""
    hub.protect(approvals=1)
    leaves = [desk.propose(number) for number in range(2, 14)]
    desk.target.standings(leaves)
    return leaves


def test_a_look_at_pull_requests_that_have_not_changed_costs_one_point(desk, server, waiting):
    # The first look asked for reviewers, which the second finds.
    desk.target.standings(waiting)
    before = len(server.requests)
    desk.target.standings(waiting)
    assert sum(request.points for request in server.requests[before:]) == 1
    server.points_left = 0
    with pytest.raises(Paused, match="rate limit is spent"):
        desk.target.standings(waiting)


def test_a_restart_finds_the_waiting_pull_requests_for_less_than_a_point_each(desk, server, waiting):
    before = len(server.requests)
    standings = desk.forge().target(1).standings(waiting)
    assert {standing.kind for standing in standings.values()} == {"approval"}
    assert sum(request.points for request in server.requests[before:]) < len(waiting)


def test_a_push_is_seen_at_once_and_what_leaves_no_sign_is_seen_in_turn(desk, github, hub, waiting):
    for leaf in waiting:
        hub.push(leaf.branch, {"theirs.txt": "x\n"})
        hub.updated_at = lambda pull: 0
    assert {standing.kind for standing in desk.target.standings(waiting).values()} == {"amended"}
    for leaf in waiting:
        hub.move(leaf.branch, hub.bare.git("rev-parse", f"{leaf.branch}^"))
    desk.target.standings(waiting)
    for leaf in waiting:
        hub.thread(github.pull(leaf.leaf), "a.txt", 1, "Why?")
    *_, last = (desk.target.standings(waiting) for _ in range(3))
    assert {standing.kind for standing in last.values()} == {"requested"}


def test_a_pull_request_that_is_deleted_stops_no_other_and_is_opened_again(desk, github, hub):
    gone, other = desk.propose(2), desk.propose(3)
    desk.settled(gone), desk.settled(other)
    del hub.posts[github.pull(2).number]
    standings = desk.target.standings([gone, other])
    assert standings[2].detail.endswith("/pull/103 is new")
    assert standings[3].kind == "clear"


def test_threads_past_the_first_page_are_read(desk, github, hub):
    leaf = desk.propose()
    for line in range(1, 13):
        hub.thread(github.pull(2), "2.txt", line, "Why?").resolved = line < 12
    assert "2.txt:12" in desk.standing(leaf).detail


@pytest.mark.parametrize("name", ["pulls/create", "issues/create-comment"])
def test_the_limit_on_creating_content_is_waited_out_though_it_comes_as_422(desk, server, name):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "0"}
    server.fail(name, Fault(422, "Validation Failed; was submitted too quickly", headers=spent))
    desk.target.answer(desk.propose(), "1", "Done.")
    assert len(server.writes(name)) == 2


def test_a_push_that_the_server_breaks_down_on_is_tried_again_and_then_pauses_the_run(desk, hub):
    hook = hub.bare.path / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho >> tries; echo Internal Server Error; [ $(wc -l < tries) -gt 6 ]\n")
    leaf = desk.change()
    with pytest.raises(Paused, match="could not take a push"):
        desk.target.propose(leaf)
    assert desk.target.propose(leaf).endswith("/pull/101")


def test_a_push_is_a_leafs_fault_only_if_the_forge_takes_an_empty_one_whatever_it_says(desk, hub):
    hook, leaf = hub.bare.path / "hooks" / "pre-receive", desk.change()
    hook.write_text("#!/bin/sh\necho Your change breaks a rule; exit 1\n")
    with pytest.raises(Paused, match="nor one of an empty commit"):
        desk.target.propose(leaf)

    hook.write_text("#!/bin/sh\necho Internal Server Error: permission denied; ! grep -q leaf-2\n")
    with pytest.raises(StepFailed, match="refused the push to orchestrator/leaf-2"):
        desk.target.propose(leaf)
    assert "orchestrator/probe" not in hub.bare.branches()


def test_a_cancelled_twin_that_github_holds_against_the_pull_request_is_run_again(desk, github, hub, server):
    hub.protect(checks=["test"])
    hub.job("test", takes=0, gap=0)
    leaf = desk.propose()
    desk.standing(leaf)
    tip = github.pull(2).tip
    hub.runs[tip] += hub._new_runs(tip, hub.jobs, looks=99, conclusion="cancelled")
    assert desk.settled(leaf).kind == "clear"
    assert len(server.writes("actions/re-run-workflow-failed-jobs")) == 1
