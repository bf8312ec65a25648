"""The speculating merge queue: several trees are gated at once, and only a tree that was seen green lands."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.held_gate import HeldGate
from tests.support.needs import need
from tests.support.repos import commit
from tests.support.temporal import PROGRAM, Fleet, Server
from tests.support.world import wait_until


@pytest.fixture
def hold(world):
    gates = []
    yield lambda *leaves: gates.append(HeldGate(world, leaves)) or gates[-1]
    for gate in gates:
        gate.close()


@pytest.fixture
def fleet(world, tmp_path_factory):
    need(PROGRAM.exists(), "needs the Temporal server: tests/setup/conda-programs.sh")
    server = Server(tmp_path_factory.mktemp("temporal"))
    with closing(Fleet(world, server)) as made:
        yield made
    server.kill()


def unseen_trees(world, gate):
    trees = world.git("log", "--format=%T", "--grep=^Orchestrator-Leaf", world.target).split()
    return set(trees) - gate.green_trees()


def verdicts(world, leaf):
    with closing(sqlite3.connect(world.state / "journal.sqlite")) as journal:
        sql = "SELECT result FROM steps WHERE leaf = ? AND name = 'land/gates' AND result IS NOT NULL"
        return journal.execute(sql, [leaf]).fetchall()


def test_three_trees_are_gated_at_once_and_each_leaf_lands_when_it_and_those_ahead_are_green(world, hold):
    gate = hold(2, 3, 4, 5)
    merge = world.start("merge", 1)
    gate.expect("2", "23", "234")
    gate.say("23")
    wait_until(lambda: world.rows()[3]["reason"] == "green, and lands after #2")
    assert world.rows()[4]["reason"] == "gating on top of #2, #3"
    assert world.landed() == []
    gate.say("2")
    gate.expect("234", "2345")
    wait_until(lambda: world.landed() == [2, 3])
    gate.say("all")
    world.finish(merge)
    assert world.landed() == [2, 3, 4, 5]
    assert len(gate.runs()) == 4
    assert not unseen_trees(world, gate)


@pytest.mark.parametrize("engine", ["embedded", pytest.param("temporal", marks=pytest.mark.long)])
def test_a_red_tree_cancels_the_runs_behind_it_and_only_its_leaf_is_repaired(world, hold, engine, request):
    if engine == "temporal":
        request.getfixturevalue("fleet").hire()
    gate = hold(2, 3, 4)
    merge = world.start("merge", 1)
    gate.expect("2", "23", "234")
    gate.say("23", "red")
    gate.expect("2", "24")
    assert not verdicts(world, 4)
    assert not world.calls(role="fix")
    gate.say("all")
    world.finish(merge)
    assert world.landed() == [2, 4, 3]
    assert [call["leaf"] for call in world.calls(role="fix")] == [3]
    assert not unseen_trees(world, gate)


def test_a_leaf_that_was_red_only_on_top_of_a_red_one_pays_nothing(world, hold):
    gate = hold(2, 3)
    merge = world.start("merge", 1)
    gate.expect("2", "23")
    gate.say("23", "red")
    wait_until(lambda: world.rows()[3]["reason"].startswith("red on top of #2"))
    world.script(role="fix", exit=1)
    gate.say("2", "red")
    gate.say("3")
    world.finish(merge, code=1)
    assert world.states() == {2: "failed", 3: "landed"}
    assert not world.calls(role="fix", leaf=3)


def test_the_leaves_behind_a_red_one_start_again_while_its_base_is_still_being_tried(world, hold):
    gate = hold(2, 3, 4)
    gate.say("2")
    merge = world.start("merge", 1)
    wait_until(lambda: world.landed() == [2])
    (gate.folder / "2").unlink()
    gate.say("23", "red")
    gate.expect("2", "24")
    gate.say("all")
    world.finish(merge)
    assert world.landed() == [2, 4, 3]


def test_a_push_cancels_every_run_and_they_start_again_on_it(world, hold):
    gate = hold(2, 3)
    merge = world.start("merge", 1)
    gate.expect("2", "23")
    world.git("switch", "-c", "theirs", world.target)
    theirs = commit(world.repo, {"in-0": "A person's.\n"})
    world.git("branch", "--force", world.target, theirs)
    gate.expect("02", "023")
    gate.say("all")
    world.finish(merge)
    assert world.git("rev-parse", f"{world.target}~2") == theirs
    assert not unseen_trees(world, gate)


def test_a_leaf_that_is_closed_while_green_does_not_land_and_the_one_behind_is_gated_without_it(world, hold):
    gate = hold(2, 3)
    merge = world.start("merge", 1)
    gate.expect("2", "23")
    gate.say("23")
    gate.expect("2")
    world.leaf(2, "in-2", state="closed")
    gate.say("2")
    gate.expect("3")
    gate.say("3")
    world.finish(merge)
    assert world.landed() == [3]
    assert not unseen_trees(world, gate)


@pytest.mark.parametrize("limits", [{"merge_depth": 1}, {"gates_at_once": 1}])
def test_either_limit_makes_the_queue_serial(world, hold, limits):
    gate = hold(2, 3)
    world.configure(limits=limits)
    merge = world.start("merge", 1)
    gate.expect("2")
    wait_until(lambda: world.rows()[3]["reason"] == "in the merge queue, behind #2")
    gate.say("all")
    world.finish(merge)
    assert [name for name, _ in gate.runs()] == ["2", "23"]


def test_after_a_kill_a_green_tree_is_not_gated_again(world, hold):
    gate = hold(2, 3)
    merge = world.start("merge", 1)
    gate.expect("2", "23")
    gate.say("23")
    wait_until(lambda: world.rows()[3]["reason"].startswith("green"))
    merge.kill()
    merge.wait()
    gate.say("all")
    world.run("merge", 1)
    assert world.landed() == [2, 3]
    assert sorted(name for name, _ in gate.runs()) == ["2", "2", "23"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_second_process_stacks_its_leaf_on_those_of_the_first(world, hold, is_killed):
    gate = hold(2, 3)
    first = world.start("wave", 1, "--only", 2)
    gate.expect("2")
    second = world.start("merge", 1)
    gate.expect("2", "23")
    if is_killed:
        first.kill()
        first.wait()
    gate.say("all")
    world.finish(second)
    world.finish(first, code=None if is_killed else 0)
    assert world.landed() == [2, 3]
    assert is_killed or len(gate.runs()) == 2
    assert not unseen_trees(world, gate)
