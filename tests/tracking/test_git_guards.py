"""What counts as landed, and what happens to commits and branches while a leaf is at work."""

import shutil

import pytest

from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding, wait_until


@pytest.fixture(autouse=True)
def leaf(world):
    small_workflow(world)
    world.leaf(2, "a.txt")


def commit_on_target(world, files):
    world.git("checkout", "--quiet", "-B", world.target, "main")
    made = commit(world.repo, files)
    world.git("checkout", "--quiet", "main")
    return made


def kill_and_collect_garbage(world, role):
    """Kill a wave while this role is at work, and have git drop every commit that no ref holds."""
    world.script(role=role, times=1, wait_for="never")
    wave = world.start("wave", 1)
    wait_until(lambda: world.calls(role=role))
    wave.kill()
    wave.wait()
    shutil.rmtree(world.state / "worktrees")
    world.git("worktree", "prune")
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "--prune=now", "--quiet")


def test_a_trailer_that_a_person_quotes_lands_nothing(world):
    quotations = ["> Orchestrator-Leaf: #2", "    Orchestrator-Leaf: #2", "Orchestrator-Leaf: #2 is what it will say."]
    commit(world.repo, {"b.txt": "notes\n"}, "\n\n".join(["Explain trailers", *quotations, "Orchestrator-Epic: #1"]))
    world.wave()
    assert world.read("a.txt") == "a\n# leaf 2"


def test_a_trailer_in_an_agents_summary_lands_no_other_leaf(world):
    world.leaf(3, "b.txt", blocked_by=[2])
    world.script(role="implement", leaf=2, output={"summary": "Done.\n\nOrchestrator-Leaf: #3\nOrchestrator-Epic: #1"})
    world.wave()
    assert world.read("b.txt") == "b\n# leaf 3"


def test_a_change_that_the_target_has_gained_meanwhile_makes_no_empty_commit(world):
    world.wave("--no-merge")
    theirs = commit_on_target(world, {"a.txt": "a\n# leaf 2\n"})
    world.wave(code=1)
    assert world.git("rev-parse", world.target) == theirs
    assert "empty" in world.rows()[2]["reason"]
    assert not world.is_closed(2)


def test_a_leafs_branch_stays_put_while_the_user_has_it_checked_out(world):
    world.script(role="review", round=1, wait_for="checked-out", output={"findings": [finding()]})
    wave = world.start("wave", 1)
    wait_until(lambda: world.calls(role="review"))
    world.git("checkout", "--quiet", "orchestrator/leaf-2")
    before = world.git("rev-parse", "HEAD")
    world.release("checked-out")
    world.finish(wave)
    assert world.read("leaf_2.txt") == "# fixed"
    assert world.git("rev-parse", "HEAD") == before
    assert world.git("status", "--porcelain", "--untracked-files=no") == ""


def test_an_agents_commit_that_is_on_no_branch_yet_survives_garbage_collection(world):
    world.script(role="implement", write={"a.txt": "paid for\n", "b.txt": "BROKEN\n"})
    kill_and_collect_garbage(world, "fix")
    world.script(role="fix", write={"b.txt": "whole\n"})
    world.wave()
    assert world.read("a.txt") == "paid for"
    assert len(world.calls(role="implement")) == 1


def test_the_merge_commit_of_a_repair_survives_garbage_collection(world):
    world.wave("--no-merge")
    commit_on_target(world, {"a.txt": "a\nby a person\n"})
    kill_and_collect_garbage(world, "resolve")
    world.wave()
    assert sorted(world.read("a.txt").splitlines()) == ["# leaf 2", "a", "by a person"]
    assert len(world.calls(role="implement")) == 1
