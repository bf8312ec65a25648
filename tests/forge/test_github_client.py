"""Repeatable writes, rate limits, paging and the cost in requests, on the stand-in."""

import time

import pytest

from orchestrator.core.errors import Paused, SetupFault, StepFailed, UsageError
from orchestrator.core.issues import Draft
from orchestrator.core.loading import load_project
from orchestrator.runs.survey import survey
from tests.support.github import DROPPED, LIMITS, LOST_502, STORED_502, STORED_DROPPED, limit


@pytest.mark.parametrize("fault", [STORED_502, STORED_DROPPED, LOST_502], ids=["stored 502", "stored drop", "lost 502"])
def test_every_write_that_fails_once_takes_effect_once(desk, github, hub, server, fault):
    failed = set()

    def first_of_each(request):
        if request.writes and request.name not in failed:
            failed.add(request.name)
            return fault
        return None

    server.faults.append(first_of_each)
    github.leaf(2)
    for _ in ("first run", "restart"):
        forge = desk.forge()
        filed = hub.posts[forge.file(Draft("key", "Title", "Text", parent=1, blocked_by=(2,), size="large"))]
        forge.comment(1, "note", "Old")
        forge.comment(1, "note", "New")
        forge.close(2)
    draft = desk.propose(draft=True)
    desk.settled(leaf := desk.propose(onto=draft.commit, files={"2.txt": "fixed\n"}, body="Reviewed."))
    desk.land(leaf)
    desk.land(leaf)

    assert len(failed) == 11
    assert github.counts() == {"issues": 3, "pulls": 1, "comments": 1} and github.landed() == [2]
    assert (filed.parent, filed.blocked_by, filed.labels) == (1, [2], ["size:L"])
    assert hub.posts[1].comments[0].body.startswith("New") and github.pull(2).body.startswith("Reviewed.")


def test_an_issue_whose_links_were_cut_short_is_completed_by_the_next_run(desk, hub, server):
    draft = Draft("key", "Title", "Text", parent=1, also=("other",))
    server.fail("issues/add-sub-issue", *[LOST_502] * 5)
    with pytest.raises(Paused, match="status 502"):
        desk.forge().file(draft)
    assert desk.forge().file(draft) == 101 and hub.posts[101].parent == 1
    assert {key: issue.number for key, issue in desk.forge().filed("oth").items()} == {"other": 101}


def test_a_full_parent_is_named_in_a_comment(desk, github, hub):
    for number in range(2, 102):
        github.leaf(number)
    filed = hub.posts[desk.forge().file(Draft("key", "Title", "Text", parent=1))]
    assert filed.parent is None and "Part of #1" in filed.comments[0].body


@pytest.mark.parametrize("kind", LIMITS)
def test_a_short_rate_limit_is_waited_out_and_a_long_one_pauses_the_run(desk, server, kind):
    server.fail("query", limit(kind, 1), None, limit(kind, 3000))
    forge = desk.forge()
    assert forge.issues([1])[1].title == "The epic"
    assert server.requests[1].at - server.requests[0].at >= 1
    with pytest.raises(Paused, match="rate limit is spent until"):
        forge.issues([1])
    assert len(server.requests) == 3


def test_writes_keep_their_distance(desk, server):
    forge = desk.forge(write_gap_s=0.3)
    began = time.monotonic()
    forge.comment(1, "a", "Text")
    forge.comment(1, "b", "Text")
    assert server.writes()[1].at - began >= 0.3


def test_an_outage_pauses_the_run(desk, server):
    server.faults.append(lambda request: DROPPED)
    with pytest.raises(Paused, match="cannot reach"):
        desk.forge().issues([1])
    with pytest.raises(Paused, match="git cannot reach"):
        desk.target.head()


def test_every_list_is_read_to_its_end(desk, github, hub, server):
    desk.forge().file(Draft("oldest", "Title", "Text"))
    for number in (102, 103, 104):
        github.leaf(number)
        hub.comment(102, f"Remark {number}")
    github.leaf(105, blocked_by=[102, 103, 104], labels=["a", "b", "c"], assignees=["colleague", "reader", "operator"])
    desk.forge().comment(102, "note", "Text")
    hub.protect(approvals=0, linear=True)
    hub.protect(checks=["a", "b", "c"])
    for name in "abcd":
        hub.job(name, lambda *_, name=name: "failure" if name in "cd" else "success", status=True, takes=0)
    server.page_size = 2

    forge = desk.forge()
    found = forge.issues([1, 105])
    assert (found[1].children, found[105].blocked_by) == ((102, 103, 104, 105), (102, 103, 104))
    assert found[105].labels == ("a", "b", "c") and not forge.brief(105).taken and len(forge.brief(102).comments) == 3
    assert forge.file(Draft("oldest", "Title", "Text")) == 101
    forge.comment(102, "note", "Text")
    assert not github.duplicates()
    red = desk.settled(desk.propose()).detail
    assert "`c` ended with failure" in red and "`d`" not in red


def test_links_to_other_repositories_and_to_pull_requests(desk, github, hub):
    hub.elsewhere = {"acme/lib#1": "open", "acme/lib#2": "closed", "acme/lib#3": "not_planned"}
    github.leaf(2, blocked_by=[*hub.elsewhere, None])
    desk.propose()
    forge = desk.forge()
    found = forge.issues([2, 101, 999, 2**40])
    assert found.keys() == {2, 101} and found[101].is_pull_request
    assert found[2].foreign_blockers == ("acme/lib#1", "acme/lib#3", "private/repository#0")
    assert forge.completed([*hub.elsewhere, "acme/lib#4", "acme/gone#1"]) == {"acme/lib#2"}


def test_100_leaves_on_two_levels_load_in_three_requests(desk, github, server):
    for umbrella in range(2, 12):
        github.issue(umbrella, "Umbrella", parent=1)
        for number in range(umbrella * 100, umbrella * 100 + 10):
            github.leaf(number, f"{number}.txt", parent=umbrella, blocked_by=[number - 1] if number % 100 else [])
    leaves = survey(load_project(folder=github.repo), 1).epic.leaves
    assert len(leaves) == 100 and leaves[209].needs == {208} and all(leaf.trusted for leaf in leaves.values())
    assert len(server.api_requests()) == 3


def test_a_push_that_github_refuses_fails_the_leaf_with_the_cause(desk, hub, server):
    server.denied.add("workflows")
    with pytest.raises(StepFailed, match="refused the push") as caught:
        desk.propose(files={".github/workflows/ci.yml": "on: push\n"})
    assert "`workflow` scope" in caught.value.hint


def test_a_branch_in_the_way_of_ours_is_an_error_and_no_endless_loop(desk, hub):
    hub.push("orchestrator", {"x.txt": "x\n"})
    with pytest.raises(SetupFault, match="in the way of orchestrator/leaf-2"):
        desk.propose()
    with pytest.raises(SetupFault, match="in the way of orchestrator/epic-1"):
        desk.forge(target="epic-branch").target(1).prepare()


def test_a_missing_repository_or_base_and_a_fork_are_named(desk, github):
    with pytest.raises(UsageError, match="acme/other does not exist"):
        desk.forge(repo="acme/other").issues([1])
    with pytest.raises(UsageError, match="pull requests are to be opened in acme/other"):
        desk.target.prepare()
    github.configure(base="trunk")
    with pytest.raises(UsageError, match="`trunk` is no branch of acme/shop"):
        desk.forge(repo=None).target(1).head()


def test_a_part_of_a_batch_that_does_not_use_the_fragment_is_sent_without_it(desk):
    fields = ["a: issue(number: 1) { ...Named }", "b: issue(number: 1) { number }"]
    found = desk.forge()._client.batched(fields, fragments="fragment Named on Issue { title }", at_once=1)
    assert found == {"a": {"title": "The epic"}, "b": {"number": 1}}


def test_the_text_of_a_pull_request_is_not_edited_as_an_issues(desk, github):
    desk.propose()
    with pytest.raises(StepFailed, match="#101 is no longer an issue"):
        desk.forge().edit_body(101, lambda body: f"{body}More.")
    assert github.pull(2).body.startswith("Why.")
