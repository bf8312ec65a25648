"""Umbrellas, edges, cycles, outside blockers and corrections from the settings."""

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import mark
from orchestrator.core.settings import LeafSettings
from orchestrator.planning.scheduler import Board, schedule, waves
from tests.planning.epics import EPIC, edges, issue, load


def root(*children, **fields):
    return issue(EPIC, children=children, **fields)


def groups(epic):
    return waves(epic, (), Board())


def test_umbrellas_are_no_work_and_come_before_their_parents():
    fetches = []
    epic = load(root(10, 1), issue(10, children=(11, 2)), issue(11, children=(3,)), fetches=fetches)
    assert {n: leaf.parent for n, leaf in epic.leaves.items()} == {1: EPIC, 2: 10, 3: 11}
    assert [(n, u.leaves) for n, u in epic.umbrellas.items()] == [(11, {3}), (10, {2, 3}), (EPIC, {1, 2, 3})]
    assert fetches == [[EPIC], [1, 10], [2, 11], [3]]


def test_an_edge_between_umbrellas_applies_to_their_leaves():
    epic = load(root(10, 20), issue(10, children=(1, 2)), issue(20, "Depends on #10", children=(3, 4)))
    assert groups(epic) == [[1, 2], [3, 4]]
    assert epic.leaves[3].sources == ('blocked by #10, through #20: "Depends on" in #20',)


def test_edges_between_a_parent_and_its_own_child_are_noise():
    epic = load(
        root(10, blocked_by=(1,)), issue(10, children=(1,), blocked_by=(1,)), issue(1, blocked_by=(10, EPIC, 1))
    )
    assert (edges(epic), groups(epic)) == (set(), [[1]])


def test_a_leaf_under_two_umbrellas_runs_once():
    epic = load(root(10, 20), issue(10, children=(1,)), issue(20, "- [ ] #1"))
    assert groups(epic) == [[1]]
    assert epic.warnings == ("#1 is under #10 and #20; it runs once",)


def test_what_cannot_be_a_child_is_left_out_with_a_warning():
    epic = load(issue(EPIC, "- [ ] #1\n- [ ] #2\n- [ ] #3"), issue(2, is_pull_request=True), missing=[3])
    assert set(epic.leaves) == {1}
    assert epic.warnings == (f"#{EPIC} lists #2, which is a pull request", f"#{EPIC} lists #3, which does not exist")


def test_a_deferred_issue_is_a_leaf_only_when_asked_for():
    issues = issue(1), issue(2, mark("deferred:1:abc"), blocked_by=(1,))
    assert groups(load(*issues)) == [[1]]
    assert groups(load(*issues, include_deferred=True)) == [[1], [2]]


@pytest.mark.parametrize(
    ("issues", "path"),
    [
        ([issue(1, "Needs #3"), issue(2, blocked_by=(1,)), issue(3, "Needs #2")], "#1 → #3 → #2 → #1"),
        ([root(10, 2), issue(10, "Needs #2", children=(1,)), issue(2, "Needs #10")], "#1 → #2 → #10 → #1"),
    ],
)
def test_a_cycle_is_refused_with_its_path(issues, path):
    with pytest.raises(UsageError, match=f"dependency cycle: {path}$"):
        load(*issues)


def test_a_cycle_through_a_closed_leaf_only_warns():
    epic = load(issue(1, blocked_by=(2,), state="closed"), issue(2, blocked_by=(1,)))
    assert groups(epic) == [[2]]
    assert "#1 is in a dependency cycle" in epic.warnings[0]


def test_a_missing_or_empty_epic_is_refused():
    with pytest.raises(UsageError, match="does not exist"):
        load(missing=[EPIC])
    with pytest.raises(UsageError, match="has no leaves"):
        load(issue(EPIC, "- [ ] Think about it", title="Epic: checkout"))


@pytest.mark.parametrize(
    ("blocker", "reason"),
    [
        (issue(9), "is open and outside this epic"),
        (issue(9, state="not_planned"), "is closed as not planned"),
        (issue(9, is_pull_request=True), "is an open pull request"),
        (issue(9, state="closed"), None),
    ],
)
def test_a_blocker_outside_the_epic_holds_a_leaf_and_its_dependents_until_completed(blocker, reason):
    epic = load(root(1, 2, 3), issue(1, "Blocked by #9"), issue(2, blocked_by=(1,)), blocker)
    assert epic.leaves[1].outside == ((f"waits for #9, which {reason}",) if reason else ())
    assert groups(epic) == ([[3]] if reason else [[1, 3], [2]])


@pytest.mark.parametrize("leaf", [issue(1, "Needs Acme/Infra#2"), issue(1, foreign_blockers=("acme/infra#2",))])
def test_a_blocker_in_another_repository_makes_the_leaf_wait(leaf):
    epic = load(leaf, issue(2))
    assert (edges(epic), groups(epic)) == (set(), [[2]])
    assert "waits for acme/infra#2" in schedule(epic, (), Board(free_lanes=3)).waits[1].reason
    assert groups(load(leaf, issue(2), completed=["acme/infra#2"])) == [[1, 2]]


def test_an_open_child_in_another_repository_keeps_its_umbrellas_open():
    epic = load(root(10), issue(10, "- [ ] #1\n- [ ] acme/app#5"))
    assert [umbrella.open_elsewhere for umbrella in epic.umbrellas.values()] == [("acme/app#5",)] * 2


def test_a_leaf_closed_as_not_planned_holds_its_dependents_and_a_completed_one_frees_them():
    epic = load(issue(1, state="closed"), issue(2, state="not_planned"), issue(3, "Needs #1"), issue(4, "Needs #2"))
    decision = schedule(epic, (), Board(free_lanes=3))
    assert decision.start == (3,)
    assert decision.waits[4].reason == "blocked by #2, which is closed as not planned"


def test_an_issue_cannot_order_issues_that_are_not_its_own():
    epic = load(issue(1, "#2 depends on #3"), issue(2), issue(3))
    assert edges(epic) == set()
    assert "#1 says that #2 waits for #3" in epic.warnings[0]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({3: LeafSettings(blocked_by=(2,))}, [[1], [2], [3]]),
        ({2: LeafSettings(not_blocked_by=(1,))}, [[1, 2, 3]]),
        ({2: LeafSettings(blocks=(1,))}, [[2, 3], [1]]),
        ({77: LeafSettings(blocked_by=(1,), not_blocked_by=(2,))}, [[1, 3], [2]]),
    ],
)
def test_settings_add_drop_and_reverse_an_edge(overrides, expected):
    assert groups(load(issue(1), issue(2, "Needs #1", blocked_by=(1,)), issue(3), overrides=overrides)) == expected


def test_settings_drop_a_foreign_or_inherited_blocker_for_one_leaf():
    dropped = {1: LeafSettings(not_blocked_by=("acme/infra#2",))}
    epic = load(root(10), issue(10, "Needs acme/infra#2", children=(1, 2)), overrides=dropped)
    assert groups(epic) == [[1]]
    assert epic.leaves[1].sources == ("not blocked by acme/infra#2: settings",)
    with pytest.raises(UsageError, match="which is no issue"):
        load(issue(1), overrides={1: LeafSettings(not_blocked_by=("soon",))})
