"""Which leaves the scheduler starts on unlanded ones."""

from dataclasses import replace

import pytest

from orchestrator.planning.scheduler import Board, schedule
from tests.planning.epics import issue, load

EPIC = load(
    issue(2, files=("a.py",)),
    issue(3, files=("b.py",), blocked_by=(2,)),
    issue(4, files=("b.py",)),
    issue(5, files=("c.py",)),
)


def board(ready, **fields):
    held = {n: EPIC.leaves[n].footprint for n in ready}
    return replace(
        Board(active=frozenset(ready), firm=frozenset(ready), held=held, free_lanes=3, stack_depth=3), **fields
    )


@pytest.mark.parametrize(
    ("now", "leaf", "under"),
    [
        (board([2]), 3, (2,)),
        (board([2, 4]), 3, (2, 4)),
        (board([2, 3], stands_on={3: (2,)}), 4, (2, 3)),
        (board([2], refused={3: frozenset([2, 4])}), 3, (2,)),
    ],
)
def test_a_leaf_stands_on_all_that_it_waits_for_and_on_what_is_under_that(now, leaf, under):
    assert schedule(EPIC, (), replace(now, only=frozenset([leaf]))).stands_on == {leaf: under}


@pytest.mark.parametrize(
    ("now", "leaf"),
    [
        (board([2], stack_depth=0), 3),
        (board([2], firm=frozenset()), 3),
        (board([2, 4], firm=frozenset([2])), 3),
        (board([2, 3], stands_on={3: (2,)}, stack_depth=1), 4),
        (board([2], refused={3: frozenset([2])}), 3),
    ],
)
def test_it_waits_unless_all_of_that_is_firm_and_within_the_depth(now, leaf):
    decision = schedule(EPIC, (), replace(now, only=frozenset([leaf])))
    assert not decision.start
    assert decision.waits[leaf].on


def test_work_that_stands_on_nothing_goes_first_when_no_leaf_needs_the_other():
    now = board([2], free_lanes=1, only=frozenset([3, 5]))
    assert schedule(EPIC, (3, 5), now).start == (5,)
    assert schedule(EPIC, (3, 5), replace(now, free_lanes=2)).start == (5, 3)


def test_a_leaf_keeps_no_file_from_one_that_it_stands_on():
    now = board([3], stands_on={3: (4,)}, firm=frozenset(), done=frozenset([2]))
    assert 4 in schedule(EPIC, (), now).start
