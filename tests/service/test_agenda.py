"""Which runs are due, and who gets a free lane."""

import math

from orchestrator.core.errors import QuotaSpent, SetupFault
from orchestrator.engine.budget import RunOverBudget
from orchestrator.service.agenda import AUDIT, Agenda, Ending
from orchestrator.service.lanes import LanePool, Seat

FAULT = Ending(halt=SetupFault("no key"), signature="no key")


def agenda_of(*numbers):
    agenda = Agenda(poll_s=15, now=0)
    for number in numbers:
        agenda.add(number, 0)
    return agenda


def sit(agenda, number, ending, now):
    agenda.begin(agenda.entries[number])
    return agenda.end(agenda.entries[number], ending, now)


def due(agenda, now):
    return [entry.number for entry in agenda.due(now)]


def test_a_waiting_run_is_due_only_for_news_of_its_own_issues():
    agenda = agenda_of(1)
    sit(agenda, 1, Ending(watched=frozenset({2, 7})), 1)
    agenda.hear(frozenset({3}))
    assert due(agenda, 500) == []
    agenda.hear(frozenset({7}))
    assert due(agenda, 500) == [1]


def test_news_that_came_while_it_ran_is_not_lost():
    agenda = agenda_of(1)
    agenda.begin(agenda.entries[1])
    agenda.hear(frozenset({2}))
    agenda.end(agenda.entries[1], Ending(watched=frozenset({2})), 1)
    assert due(agenda, 2) == [1]


def test_a_fault_is_tried_again_at_growing_intervals_up_to_an_hour():
    agenda, now, waits = agenda_of(1), 0, []
    for _ in range(9):
        retry_at = sit(agenda, 1, FAULT, now)
        assert due(agenda, retry_at - 1) == []
        assert due(agenda, retry_at) == [1]
        waits.append(retry_at - now)
        now = retry_at
    assert waits == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]


def test_a_fault_whose_try_is_not_free_waits_a_day():
    agenda, paid = agenda_of(1), Ending(halt=FAULT.halt, signature="no key", paid=True)
    assert sit(agenda, 1, paid, 0) == 30
    assert sit(agenda, 1, paid, 30) == 30 + 86400


def test_one_runs_fault_holds_back_no_other_and_a_fault_of_two_holds_back_the_queue():
    agenda = agenda_of(1, 2, 3)
    sit(agenda, 1, FAULT, 1)
    assert due(agenda, 2) == [2, 3]
    sit(agenda, 2, FAULT, 2)
    agenda.add(4, 3)
    assert due(agenda, 3) == [4]


def test_a_quota_holds_back_all_but_news_and_then_begun_work_goes_first():
    agenda = agenda_of(1, 2, 3)
    sit(agenda, 3, Ending(), 0)
    sit(agenda, 2, Ending(halt=QuotaSpent("spent", until=500), signature="spent"), 1)
    agenda.hear(frozenset({3}))
    assert due(agenda, 499) == [3]
    assert due(agenda, 500) == [3, 2, 1]


def test_a_runs_own_budget_waits_for_new_settings():
    agenda = agenda_of(1)
    assert sit(agenda, 1, Ending(halt=RunOverBudget("reached"), signature="reached"), 0) is None
    assert due(agenda, 10**9) == []
    agenda.try_faults_again()
    assert due(agenda, 10**9) == [1]
    assert agenda.entries[1].look_at == math.inf


def test_the_run_that_has_waited_longest_is_looked_at_again_and_never_the_audit():
    agenda = agenda_of(AUDIT, 1, 2)
    for at, number in enumerate((AUDIT, 2, 1)):
        sit(agenda, number, Ending(), at)
    assert due(agenda, 3000) == []
    assert due(agenda, 4000) == [2]


def test_a_free_lane_goes_to_the_run_that_has_the_fewest():
    pool, epic, small = LanePool(2), Seat(), Seat()
    pool.seats += [epic, small]
    pool.give(epic)
    pool.give(epic)
    assert not pool.has_lane_for(epic)
    assert not pool.has_lane_for(small)
    pool.take_back(epic)
    assert not pool.has_lane_for(epic)
    assert pool.has_lane_for(small)
