"""Runs come first in a repair too: no lens reads one that is red or loses a test."""

from tests.proof.test_proof import code, start
from tests.support.repos import commit

BOTH = "by the leaf\nby a person\n"
DROPS_A_TEST = {"a.txt": BOTH, "tests/old": "other: A > 0\n"}


def conflict_with_a_person(world):
    start(world, {"a.txt": "by the leaf\n"}, labels=(), old="other: A > 0\nold: B == 1\n")
    world.wave("--no-merge")
    world.git("checkout", "--quiet", "-B", world.target, "main")
    commit(world.repo, {"a.txt": "by a person\n"})
    world.git("checkout", "--quiet", "main")


def roles_in_the_repair(world):
    return [call["role"] for call in world.calls(repair=1)]


def test_a_red_repair_is_mended_before_it_is_read_and_its_tree_is_gated_once(world):
    conflict_with_a_person(world)
    seen = world.folder / "seen"
    world.configure(gates={"seen": f"git rev-parse HEAD^{{tree}} >> {seen}"})
    world.script(role="resolve", write={"a.txt": BOTH} | code(b=2))
    world.script(role="fix", write=code(c=2))

    world.wave()

    assert roles_in_the_repair(world) == ["resolve", "fix", "review"]
    assert "+C = 2" in world.calls(role="review", repair=1)[0]["prompt"]
    assert seen.read_text().split().count(world.git("rev-parse", f"{world.target}^{{tree}}")) == 1


def test_a_repair_that_stays_red_is_never_read_and_a_replay_takes_it_up(world):
    conflict_with_a_person(world)
    world.script(role="resolve", write={"a.txt": BOTH} | code(b=2))

    world.wave(code=1)

    assert roles_in_the_repair(world) == ["resolve", "fix"]
    assert "after 2 repairs" in world.rows()[2]["reason"]
    world.script(role="fix", write=code())
    world.run("replay", 1, 2)
    assert world.states() == {2: "landed"}


def test_a_test_that_a_repair_loses_is_brought_back_before_it_is_read(world):
    conflict_with_a_person(world)
    world.script(role="resolve", write=DROPS_A_TEST)
    world.script(role="verify", output={"holds": False})
    world.script(role="fix", write={"tests/old": "other: A > 0\nold: B == 1\n"})

    world.wave()

    assert roles_in_the_repair(world) == ["resolve", "verify", "fix", "review"]
    assert "old: B == 1" in world.read("tests/old")


def test_a_loss_that_the_fixer_leaves_holds_the_leaf(world):
    conflict_with_a_person(world)
    world.script(role="resolve", write=DROPS_A_TEST)
    world.script(role="verify", output={"holds": False})

    world.wave(code=1)

    assert roles_in_the_repair(world) == ["resolve", "verify", "fix", "review"]
    assert world.states() == {2: "held"}
