"""A link that an audit filed for a shared file orders two leaves, and holds nothing back."""

import pytest

from orchestrator.audit.diagnosis import _needed
from orchestrator.core.issues import mark, order_key
from orchestrator.planning.scheduler import Board, schedule, waves
from tests.planning.epics import issue, load

MARK = mark(order_key("audit:leaf:abc", 2))


def pair(body, *first_blockers):
    return load(issue(1, body, blocked_by=(2,)), issue(2, blocked_by=first_blockers), issue(3))


def starts(epic, **board):
    return set(schedule(epic, (1, 2, 3), Board(free_lanes=3, **board)).start)


def test_the_second_waits_while_the_first_can_land():
    assert starts(pair(MARK)) == {2, 3}
    assert starts(pair(MARK), active=frozenset([2])) == {3}
    assert waves(pair(MARK), (1, 2, 3), Board()) == [[2, 3], [1]]


def test_the_second_runs_when_the_first_has_failed_or_is_blocked():
    assert starts(pair(MARK), stopped={2: "failed"}) == {1, 3}
    assert starts(pair(MARK, 3), stopped={3: "failed"}) == {1}


@pytest.mark.parametrize("body", ["", f"Depends on #2.\n\n{MARK}"])
def test_a_link_without_the_mark_or_that_a_person_states_holds(body):
    assert starts(pair(body), stopped={2: "failed"}) == {3}


@pytest.mark.parametrize(("needs", "places"), [(None, []), ([2], [1]), (["A"], [0]), ([0], [0, 1]), ([3], [0, 1])])
def test_a_need_that_names_no_earlier_leaf_is_not_dropped(needs, places):
    assert _needed([{"title": "A"}, {"title": "B"}, {"title": "C", "needs": needs}], 2) == places
