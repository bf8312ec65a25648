"""A person merges, rebases or squashes a stacked leaf's branch. Nothing from below may pass for their work."""

import pytest

from tests.landing import test_stacks
from tests.landing.test_stacks import LINES, roles, share_a_file, target_ever_had
from tests.support import person
from tests.support.repos import commit, git

UPPER, LOWER = "orchestrator/leaf-3", "orchestrator/leaf-2"
world = test_stacks.world


def merge_the_lower_branch(world, folder):
    git(folder, "switch", "--quiet", LOWER)
    commit(folder, {"more.txt": "two again\n"})
    git(folder, "switch", "--quiet", UPPER)
    git(folder, "merge", "--quiet", "--no-edit", LOWER)


def rebase_on_the_lower_branch(world, folder):
    git(folder, "rebase", "--quiet", LOWER)


def squash_with_the_footing(world, folder):
    git(folder, "reset", "--quiet", "--soft", "main")
    git(folder, "commit", "--quiet", "-m", "All in one")


@pytest.mark.parametrize("act", [merge_the_lower_branch, rebase_on_the_lower_branch, squash_with_the_footing])
def test_what_a_person_brings_in_from_a_leaf_that_is_then_dropped_does_not_land(world, act):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    with person.checked_out(world, UPPER) as folder:
        act(world, folder)
        commit(folder, {"hand.txt": "by hand\n"})
    world.run("skip", 1, 2)

    world.wave()

    assert world.read("list.txt") + "\n" == LINES + "three\n"
    assert world.read("hand.txt") == "by hand"
    assert not target_ever_had(world, "two")
    assert roles(world, 3) == ["implement", "review", "review"]


def moved_off_a_dropped_leaf(world):
    """Returns the commit that the branch had before. The leaf is held, so that it does not land yet."""
    before = world.git("rev-parse", UPPER)
    world.run("skip", 1, 2)
    world.configure(protected_paths=["list.txt"])
    world.wave(code=1)
    world.configure(protected_paths=[])
    assert "two" not in world.git("show", f"{UPPER}:list.txt")
    return before


@pytest.mark.parametrize("is_state_lost", [False, True])
def test_pulling_the_moved_branch_into_an_old_copy_brings_back_no_dropped_line(world, is_state_lost):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    before = moved_off_a_dropped_leaf(world)
    with person.checked_out(world, UPPER) as folder:
        git(folder, "merge", "--quiet", "--no-edit", before)
        commit(folder, {"hand.txt": "by hand\n"})
    assert "two" in world.git("show", f"{UPPER}:list.txt")
    if is_state_lost:
        person.lose_state(world)
    else:
        world.run("replay", 1, 3)

    world.wave()

    assert world.read("list.txt") + "\n" == LINES + "three\n"
    assert world.read("hand.txt") == "by hand"
    assert roles(world, 3).count("implement") == 1


def test_what_a_person_merged_from_the_target_is_not_their_work_when_the_target_takes_it_back(world):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    world.git("branch", "--force", world.target, "main")
    person.add_commit(world, world.target, {"mistake.txt": "A mistake.\n"})
    with person.checked_out(world, UPPER) as folder:
        git(folder, "merge", "--quiet", "--no-edit", world.target)
    person.revert(world, world.target, "HEAD")

    world.wave()

    assert world.landed() == [2, 3]
    assert "mistake.txt" not in world.git("ls-tree", "--name-only", world.target)
    assert roles(world, 3) == ["implement", "review"]
