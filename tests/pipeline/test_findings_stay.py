"""A confirmed finding stays with its issue. As real ones do, these reviewers raise a finding only once."""

import pytest

from tests.support import person
from tests.support.repos import git
from tests.support.world import finding

HOLE = finding("blocking", "A hole", "two.txt")


def with_a_hole(world):
    """Leaf 2's author writes a fault, which no fix mends."""
    person.use_short_workflow(world)
    world.leaf(2, "two.txt")
    world.script(role="implement", leaf=2, write={"two.txt": "FAULT\n"})
    world.script(role="review", leaf=2, times=1, output={"findings": [HOLE]})
    world.script(role="verify", output={"holds": False})
    return world


@pytest.fixture
def held(world):
    with_a_hole(world).wave(code=1)
    return world


def verified_since(world, calls):
    return [call["context"]["finding"]["title"] for call in world.calls()[calls:] if call["role"] == "verify"]


@pytest.mark.parametrize("stage", [None, "scout", "implement", "review", "validate", "fix", "land"])
def test_no_kind_of_replay_forgets_a_blocking_finding(held, stage):
    held.run("replay", 1, 2, *(["--from", stage] if stage else []), code=1)
    assert held.states() == {2: "held"}
    assert held.landed() == []


def test_a_leaf_that_is_done_over_lands_once_its_earlier_finding_is_shown_fixed(held):
    calls = len(held.calls())
    held.script(role="implement", write={"two.txt": "sound\n"})
    held.script(role="verify", output={"holds": True})
    held.run("replay", 1, 2, "--from", "implement")
    assert verified_since(held, calls) == ["A hole"]
    assert held.read("two.txt") == "sound"
    assert held.rows()[2]["deferred"] == []


def test_replay_keeps_a_finding_from_the_review_of_the_last_fix(world):
    with_a_hole(world)
    world.script(role="review", output={"findings": []})
    world.script(role="review", round=1, times=1, output={"findings": [finding(title="Weak", file="two.txt", line=40)]})
    world.script(role="review", round=2, times=1, output={"findings": [HOLE]})
    world.script(role="verify", prompt_has="Weak", output={"holds": True})
    world.wave(code=1)
    world.run("replay", 1, 2, code=1)
    assert world.landed() == []


def test_replay_keeps_a_finding_in_the_resolution_of_a_conflict(world):
    person.use_short_workflow(world)
    for leaf in (2, 3):
        world.leaf(leaf, f"{leaf}.txt")
        world.script(role="implement", leaf=leaf, write={"a.txt": f"{leaf}\n"})
        world.wave("--no-merge", "--only", leaf)
    world.script(role="resolve", write={"a.txt": "FAULT\n"})
    world.script(role="review", repair=1, times=1, output={"findings": [finding("blocking", "A hole")]})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert world.calls(role="skeptic", leaf=3)

    world.run("replay", 1, 3, code=1)
    assert world.read("a.txt") == "2"


def test_a_finding_outlives_the_state_folder(held):
    person.lose_state(held)
    held.wave(code=1)
    assert held.states() == {2: "held"}
    assert held.landed() == []


def test_a_finding_outlives_the_state_folder_and_an_amended_branch(held):
    person.amend(held, person.branch_of(held, 2), {"notes.txt": "by a person\n"})
    person.lose_state(held)
    held.wave(code=1)
    assert held.landed() == []


def test_a_finding_outlives_the_state_folder_and_a_branch_that_lost_its_trailers(held):
    with person.checked_out(held, person.branch_of(held, 2)) as folder:
        git(folder, "reset", "--quiet", "--soft", "main")
        git(folder, "commit", "--quiet", "-m", "All of it, in my own words")
    person.lose_state(held)
    held.wave(code=1)
    assert held.landed() == []


def test_a_finding_outlives_a_forced_clean(held):
    held.run("clean", "--force")
    held.run("replay", 1, 2, code=1)
    assert held.landed() == []


@pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "state lost"])
def test_a_finding_follows_its_issue_to_another_epic(held, keeps_state):
    held.epic = 7
    held.issue(7, "The next epic")
    held.leaf(2, "two.txt")
    if not keeps_state:
        person.lose_state(held)
    held.wave(code=1)
    assert held.states() == {2: "held"}
    assert held.landed() == []


def test_a_fixed_finding_is_checked_again_when_its_reverted_leaf_is_done_over_under_another_epic(world):
    with_a_hole(world).script(role="verify", times=1, output={"holds": True})
    world.wave()
    world.run("revert", 1, 2)
    world.epic = 7
    world.issue(7, "The next epic")
    world.leaf(2, "two.txt")
    world.wave(code=1)
    assert world.states() == {2: "held"}


def test_on_github_a_finding_outlives_the_state_folder(github):
    with_a_hole(github).wave(code=1)
    person.lose_state(github)
    github.wave(code=1)
    assert github.states() == {2: "held"}
    assert github.landed() == []


def test_a_finding_that_was_shown_fixed_is_checked_again_after_a_persons_commit(world):
    with_a_hole(world)
    world.script(role="fix", times=1, write={"two.txt": "sound\n"})
    world.script(role="verify", times=1, output={"holds": True})
    world.wave("--no-merge")
    calls = len(world.calls())
    person.add_commit(world, person.branch_of(world, 2), {"two.txt": "FAULT again\n"})
    world.wave(code=1)
    assert "A hole" in verified_since(world, calls)
    assert world.landed() == []


def test_a_finding_that_was_shown_fixed_is_checked_again_after_a_repair(world):
    with_a_hole(world)
    world.script(role="fix", times=1, write={"two.txt": "sound\n"})
    world.script(role="verify", times=1, output={"holds": True})
    world.wave("--no-merge")
    person.add_commit(world, world.target, {"two.txt": "theirs\n"})
    world.script(role="resolve", write={"two.txt": "FAULT again\n"})
    world.wave(code=1)
    assert world.read("two.txt") == "theirs"


def test_two_claims_with_one_title_both_reach_the_skeptics(world):
    person.use_short_workflow(world)
    world.leaf(2, "api.py")
    false = finding("blocking", "Missing check", "api.py", 2) | {"detail": "list_users lets anyone in"}
    real = finding("blocking", "Missing check", "api.py", 10) | {"detail": "delete_user lets anyone in"}
    world.script(role="implement", shell="seq 20 > api.py")
    world.script(role="review", times=1, output={"findings": [false, real]})
    world.script(role="skeptic", output={"real": False})
    world.script(role="skeptic", prompt_has=real["detail"], output={"real": True})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert any(false["detail"] in call["prompt"] for call in world.calls(role="skeptic"))
    assert world.states() == {2: "held"}
