"""What a run does with a landing that is undone, partial or none at all; and what outlives the state folder."""

import pytest

from tests.support import person
from tests.support.repos import commit, git
from tests.support.world import wait_until

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def pair(world):
    """Leaf 3 needs leaf 2."""
    person.use_short_workflow(world)
    world.leaf(2, "a.txt", "b.txt")
    world.leaf(3, "three.txt", blocked_by=[2])
    return world


@pytest.fixture
def doubted(pair):
    """A person has amended half of leaf 2 away."""
    pair.wave("--only", 2)
    person.amend(pair, pair.target, {"b.txt": "b\n"})
    assert "is it still done?" in pair.wave(code=1).text
    assert pair.states() == {2: "held", 3: "blocked"}
    assert not pair.calls(leaf=3)
    return pair


def merge_branch(world, leaf):
    with person.checked_out(world, world.target) as folder:
        git(folder, "merge", "--quiet", "--no-edit", person.branch_of(world, leaf))


@pytest.mark.long
def test_half_a_landing_waits_for_a_person_whose_approval_outlives_the_state(doubted):
    doubted.run("approve", 1, 2)
    person.lose_state(doubted)
    doubted.wave()
    assert doubted.states() == {2: "landed", 3: "landed"}
    assert len(doubted.calls(role="implement", leaf=2)) == 1


@pytest.mark.long
def test_replay_does_half_a_landing_over(doubted):
    doubted.run("replay", 1, 2)
    assert doubted.read("b.txt") == "b\n# leaf 2"
    assert doubted.is_closed(2)


@pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "state lost"])
def test_unfinished_work_that_a_person_merges_is_no_landing(pair, keeps_state):
    pair.script(role="implement", leaf=2, output={"outcome": "question", "question": "Up or down?"})
    pair.wave(code=1)
    merge_branch(pair, 2)
    if not keeps_state:
        person.lose_state(pair)
    pair.wave(code=1)
    assert pair.states() == {2: "held", 3: "blocked"}
    assert not pair.is_closed(2)


@pytest.mark.long
def test_a_held_branch_that_a_person_merges_is_a_landing_once_it_is_approved(pair):
    pair.configure(protected_paths=["b.txt"])
    pair.wave(code=1)
    merge_branch(pair, 2)
    pair.wave(code=1)
    assert not pair.is_closed(2)
    pair.run("approve", 1, 2)
    pair.wave()
    assert pair.read("b.txt") == "b\n# leaf 2"


@pytest.mark.parametrize("whose", ["a leaf's", "a person's"])
@pytest.mark.long
def test_already_done_lapses_with_the_work_that_it_rested_on_and_with_no_other(world, whose):
    person.use_short_workflow(world)
    world.leaf(5, "b.txt")
    world.script(role="implement", leaf=3, shell="true", output={"outcome": "already_done"})
    if whose == "a leaf's":
        world.leaf(2, "two.txt")
        world.leaf(3, "a.txt", blocked_by=[2])
    else:
        work = commit(world.repo, {"a.txt": "a\nthe feature\n"})
        world.leaf(3, "a.txt")
    world.wave("--only", 5)
    world.wave()
    person.revert(world, world.target, person.landing_of(world, 5))
    assert world.states()[3] == "closed"

    person.revert(world, world.target, person.landing_of(world, 2) if whose == "a leaf's" else work)
    world.wave(code=1)
    assert world.states()[3] == "reverted"
    assert not world.is_closed(3)


def test_no_issue_is_closed_as_already_done_by_work_that_was_undone_meanwhile(world):
    work = commit(world.repo, {"a.txt": "a\nthe feature\n"})
    world.leaf(2, "a.txt")
    world.script(role="implement", shell="true", output={"outcome": "already_done"})
    world.script(role="verify", wait_for="reverted")
    wave = world.start("wave", 1, "--only", 2)
    wait_until(lambda: world.calls(role="verify"))
    person.revert(world, world.target, work)
    world.release("reverted")
    assert "has been undone since" in world.finish(wave, code=1).text
    assert not world.is_closed(2)


def test_an_edit_that_a_rename_carries_into_a_protected_path_is_held_until_it_is_approved(world):
    person.use_short_workflow(world)
    commit(world.repo, {"deploy.sh": LINES})
    world.configure(protected_paths=["ci"])
    world.leaf(2, "deploy.sh")
    world.wave("--no-merge")
    person.add_commit(world, world.target, {"deploy.sh": None, "ci/deploy.sh": LINES})
    assert "ci/deploy.sh" in world.wave(code=1).text
    assert world.landed() == []

    world.run("approve", 1, 2)
    world.wave()
    assert world.read("ci/deploy.sh") == f"{LINES}# leaf 2"


def test_a_skip_outlives_the_state_folder_and_so_does_its_replay(pair):
    pair.run("skip", 1, 2)
    person.lose_state(pair)
    assert pair.states() == {2: "skipped", 3: "blocked"}
    pair.wave(code=1)
    assert not pair.calls()

    pair.script(role="implement", times=1, output={"outcome": "cannot"})
    pair.run("replay", 1, 2, code=1)
    person.lose_state(pair)
    assert pair.states()[2] == "waiting"


@pytest.mark.long
def test_on_github_a_skip_reaches_a_fresh_clone(github):
    person.use_short_workflow(github)
    github.leaf(2, "two.txt")
    github.leaf(3, "three.txt", blocked_by=[2])
    github.wave("--no-merge")
    github.run("skip", 1, 2, "--release")
    person.lose_state(github)
    clone = github.folder / "clone"
    git(github.folder, "clone", "--quiet", github.hub.bare.path, clone)
    git(clone, "remote", "set-url", "origin", github.git("remote", "get-url", "origin"))
    (clone / "orchestrator.toml").write_text((github.repo / "orchestrator.toml").read_text())
    github.wave(code=None, cwd=clone)
    assert github.landed() == [3]
