"""The chain's policy, alone and on a simulated clock."""

import pytest

from benchmarks.landing import REPAIR_MINUTES, faults
from benchmarks.schedule import random_case, real_case
from orchestrator.landing.chain import Chain, FileTurn, Link
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board
from tests.support.simulation import Simulation, simulate


def link(leaf, on, state="gating", files=()):
    return Link(leaf, frozenset(files), on, f"{on}{leaf}", state)


def leaves(chain):
    return [link.leaf for link in chain.links]


def test_the_links_behind_a_red_one_are_void_and_the_next_leaf_goes_on_the_one_ahead_of_it():
    chain = Chain.of("", [link(2, ""), link(3, "2", "red"), link(4, "23")])
    assert leaves(chain) == [2, 3]
    assert chain.tip == "2"
    assert chain.due() is None


def test_a_landing_keeps_the_links_behind_it_and_a_push_voids_them():
    links = [link(2, "", "green"), link(3, "2"), link(4, "23")]
    assert leaves(Chain.of("2", links)) == [3, 4]
    assert leaves(Chain.of("pushed", links)) == []


def test_a_green_link_follows_into_a_forges_queue_only_behind_links_that_are_in_it():
    assert Chain.of("", [link(2, "", "queued"), link(3, "2", "green")]).due().leaf == 3
    assert Chain.of("", [link(2, "", "queued"), link(3, "2"), link(4, "23", "green")]).due() is None
    assert Chain.of("", [link(2, "", "queued"), link(3, "2", "red")]).due() is None


def test_a_link_that_is_set_aside_takes_no_room_and_keeps_its_files():
    chain = Chain.of("", [link(2, "", files=["a"]), link(3, "2", "unfit", files=["a", "b"])])
    assert chain.has_room(depth=2, gates_at_once=3)
    assert not chain.has_room(depth=2, gates_at_once=1)
    assert chain.turn_before(frozenset("bc"), {}) == FileTurn(3, "b")
    assert chain.turn_before(frozenset("c"), {7: frozenset("c")}) == FileTurn(7, "c")
    assert chain.turn_before(frozenset("c"), {}) is None


@pytest.mark.parametrize(
    ("head", "gone", "stranded"),
    [
        ("", None, []),
        ("", 2, [2, 3, 4]),
        ("", 3, [3, 4]),
        ("", 4, [4]),
        ("2", None, []),
        ("2", 3, [3, 4]),
        ("2", 4, [4]),
        ("23", None, []),
        ("23", 4, [4]),
        ("234", None, []),
        ("pushed", 3, []),
    ],
)
def test_a_forge_gives_back_each_link_from_the_one_that_is_gone_and_none_that_has_landed(head, gone, stranded):
    planned = Chain.of("", [link(2, "", "queued"), link(3, "2", "queued"), link(4, "23", "queued")])
    later = Chain.of(head, [each for each in planned.links if each.leaf != gone])
    assert [each.leaf for each in planned.stranded_in(later)] == stranded


@pytest.mark.parametrize(("depth", "gates_at_once", "has_room"), [(3, 2, True), (2, 2, False), (3, 1, False)])
def test_the_chain_fills_to_each_limit_and_no_further(depth, gates_at_once, has_room):
    chain = Chain.of("", [link(2, "", "green"), link(3, "2")])
    assert chain.has_room(depth, gates_at_once) is has_room


def test_ahead_of_a_link_are_exactly_the_leaves_in_the_tree_that_it_is_on():
    chain = Chain.of("", [link(2, ""), link(3, "2", "red"), link(4, "2"), link(5, "24")])
    assert [chain.ahead_of(each) for each in chain.links] == [[], [2], [2], [2, 4]]


@pytest.mark.parametrize("seed", range(20))
def test_every_leaf_lands_once_on_a_green_tree_and_only_faulty_ones_are_repaired(seed):
    case = random_case(seed)
    numbers = sorted(case.minutes)
    red = faults(numbers, seed)
    run = Simulation(case.epic, numbers, Board(), 3, case.minutes, 15, 3, red, REPAIR_MINUTES).run()
    assert sorted(map(int, run.chain.head.split())) == numbers
    assert set(run.landed_trees) <= run.green
    assert sorted(run.repaired) == red


def test_epic_1662_lands_near_the_limit_however_slow_its_ci_is():
    case = real_case()
    order = rank(case.epic, Board(), 3)
    for ci_minutes, target in {3: 154, 15: 220, 30: 310}.items():
        assert simulate(case.epic, order, Board(), 3, case.minutes, ci_minutes, depth=3) <= target
