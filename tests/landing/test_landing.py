"""The merge loop: only a reviewed tree that passed the gates lands."""

import pytest

from tests.support.repos import commit
from tests.support.world import finding, wait_until

NOT_BOTH = "! (test -e two && test -e three && ! test -e peace)"


@pytest.fixture(autouse=True)
def leaves(world):
    world.leaf(2, "two")
    world.leaf(3, "three")


def hand_off_both(world):
    """Both from the same base, with 2 first in the queue."""
    world.wave("--no-merge", "--only", 2)
    world.wave("--no-merge", "--only", 3)


def conflict(world, file="a.txt", tail=""):
    for leaf in (2, 3):
        world.script(role="implement", leaf=leaf, write={file: f"from {leaf}\n{tail}"})
    world.script(role="implement", wait_for="go", leaf=3, write={file: f"from 3\n{tail}"})
    wave = world.start("wave", 1)
    wait_until(lambda: world.landed() == [2] and world.calls(leaf=3))
    world.release("go")
    return wave


def test_leaves_red_together_never_both_land(world):
    world.configure(gates={"test": NOT_BOTH})
    hand_off_both(world)
    world.wave(code=1)
    assert world.states() == {2: "landed", 3: "failed"} and len(world.calls(role="fix")) == 2


def test_a_red_merge_is_repaired_and_the_repair_alone_is_reviewed(world):
    world.configure(gates={"test": NOT_BOTH})
    world.script(role="fix", write={"peace": "treaty\n"})
    hand_off_both(world)
    world.run("merge", 1)
    reviews = [call["prompt"] for call in world.calls(role="review", repair=1)]
    assert len(reviews) == 1 and all("+treaty" in prompt and "+# leaf" not in prompt for prompt in reviews)
    assert world.landed() == [2, 3] and world.git("rev-list", "--count", f"main..{world.target}") == "2"


def test_a_conflict_is_resolved_reviewed_and_landed(world):
    world.finish(conflict(world))
    assert sorted(world.read("a.txt").split("\n")) == ["from 2", "from 3"]
    assert len(world.calls(role="resolve")) == 1 and len(world.calls(role="review", repair=1)) == 1


def test_a_confirmed_finding_on_a_repair_fails_the_leaf(world):
    world.script(role="review", repair=1, lens="tests", output={"findings": [finding()]})
    world.finish(conflict(world), code=1)
    assert world.states() == {2: "landed", 3: "failed"} and world.read("a.txt") == "from 2"


def test_conflict_markers_never_land(world):
    world.script(role="resolve", write={})
    world.finish(conflict(world), code=1)
    assert "markers" in world.rows()[3]["reason"]


def test_a_binary_conflict_goes_to_a_person(world):
    world.finish(conflict(world, "logo.png", "\0" * 99), code=1)
    assert world.states()[3] == "held" and "binary" in world.rows()[3]["reason"] and not world.calls(role="resolve")
    assert "conflict" in world.run("approve", 1, 3, code=2).stderr


def test_others_land_while_one_is_repaired(world):
    world.leaf(4, "four")
    world.configure(gates={"test": NOT_BOTH})
    world.script(role="fix", wait_for="go", write={"peace": ""})
    hand_off_both(world)
    wave = world.start("wave", 1)
    wait_until(lambda: world.landed() == [2, 4] and world.calls(role="fix"))
    assert world.calls(role="fix")[0]["ended"] is None
    world.release("go")
    world.finish(wave)
    assert world.landed() == [2, 4, 3]


def test_every_tree_that_landed_is_one_that_the_landing_gates_saw(world):
    seen = world.folder / "seen"
    world.configure(gates={"slow": {"run": f"git rev-parse HEAD^{{tree}} >> {seen}", "when": "landing"}})
    hand_off_both(world)
    assert len(seen.read_text().split()) == 1
    world.wave()
    assert seen.read_text().split() == world.git("log", "--reverse", "--format=%T", world.target).split()


def test_a_push_during_the_gates_is_kept_and_the_leaf_is_gated_again(world):
    mark = world.folder / "mark"
    theirs = world.git("commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}")
    push = f"git -C {world.repo} update-ref refs/heads/{world.target} {theirs}"
    world.configure(
        gates={"slow": {"run": f"! test -e two || test -e {mark} || (touch {mark}; {push})", "when": "landing"}}
    )
    world.wave("--only", 2)
    assert world.git("rev-parse", f"{world.target}^") == theirs and world.landed() == [2]


def test_an_issue_that_is_closed_or_edited_meanwhile_does_not_land(world):
    hand_off_both(world)
    world.leaf(2, "two", state="closed")
    world.leaf(3, "three", body="Do something else.")
    world.wave(code=1)
    assert world.states() == {2: "closed", 3: "held"} and not world.landed()


def test_no_leaf_starts_from_a_red_push_and_none_fails_for_it(world):
    world.leaf(3, "three", blocked_by=[2])
    world.git("switch", "-c", "theirs")
    red = commit(world.repo, {"b.txt": "BROKEN"})
    world.git("switch", "main")
    world.script(role="scout", shell=f"git -C {world.repo} branch -f {world.target} {red}")
    world.leaf(2)
    assert "is red" in world.wave(code=1).stderr
    assert [call["role"] for call in world.calls()] == ["scout"] and world.states() == {2: "waiting", 3: "waiting"}
    world.git("branch", "-f", world.target, "main")
    world.wave()


def test_a_deletion_that_a_conflict_takes_back_is_reviewed(world):
    world.script(role="implement", leaf=2, write={"a.txt": "edited\n"})
    world.script(role="implement", leaf=3, write={"a.txt": None, "three": "moved\n"})
    world.script(role="resolve", write={})
    hand_off_both(world)
    world.run("merge", 1)
    reviews = world.calls(role="review", repair=1)
    assert len(reviews) == 1 and all("+edited" in call["prompt"] for call in reviews)


def test_status_follows_a_target_that_was_reset(world):
    hand_off_both(world)
    world.wave()
    world.git("branch", "--force", world.target, f"{world.target}^")
    assert world.states() == {2: "landed", 3: "reverted"}
