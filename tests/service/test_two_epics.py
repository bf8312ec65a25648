"""An issue in two epics, each with a branch of its own."""

import pytest

from tests.support.repos import commit, git
from tests.support.world import finding

LABEL = ["orchestrator"]


def paid(world, leaf):
    return sorted(call["role"] for call in world.calls(leaf=leaf))


ONCE = ["implement", *["review"] * 5]


def test_it_is_worked_on_once_and_lands_on_both_branches_with_nothing_else_of_the_first(served):
    served.issue(1, "First", labels=LABEL)
    served.leaf(2, "only.txt")
    served.leaf(3, "a.txt")
    served.leaf(4, "a.txt", blocked_by=[3])
    served.issue(7, "Second", "- [ ] #3\n- [ ] #4\n- [ ] #8", labels=LABEL)
    served.issue(8, "On top", "Do it.", files=["a.txt"], blocked_by=[4])

    served.run("serve", "--once")

    assert [paid(served, leaf) for leaf in (2, 3, 4, 8)] == [ONCE] * 4
    assert sorted(served.landed()) == [2, 3, 4]
    served.epic = 7
    assert served.landed() == [3, 4, 8]
    assert served.read("a.txt") == "a\n# leaf 3\n# leaf 4\n# leaf 8"
    assert "only.txt" not in served.git("ls-tree", "--name-only", served.target)
    assert all(map(served.is_closed, (1, 2, 3, 4, 7, 8)))
    assert served.told("needs_person") == []
    assert "epic-" not in served.run("serve", "--once").stdout


def second_epic(world):
    world.leaf(2, "a.txt")
    world.wave()
    world.issue(7, "Second", "- [ ] #2")
    world.epic = 7


def test_a_leaf_that_names_no_file_is_scouted_once_and_its_follow_up_is_filed_once(world):
    world.issue(2, "Vague", "Do it.", parent=1)
    world.script(role="scout", output={"files": ["a.txt"], "size": "small"})
    world.script(role="implement", write={"a.txt": "new\n"})
    world.script(role="review", lens="tests", round=1, output={"findings": [finding("major")]})
    world.script(role="skeptic", output={"real": True})
    world.script(role="fix", shell="true")
    world.script(role="verify", output={"holds": False})
    world.wave()
    world.issue(70, "Second", "- [ ] #2")
    calls, issues = len(world.calls()), sorted(world.issues.glob("*.md"))
    world.epic = 70

    world.wave()

    assert world.read("a.txt") == "new"
    assert len(world.calls(role="scout")) == 1
    assert len(world.calls()) == calls
    assert world.rows()[2]["deferred"] != []
    assert sorted(world.issues.glob("*.md")) == issues


def test_the_second_branchs_gates_and_conflicts_still_count(world):
    second_epic(world)
    commit(world.repo, {"a.txt": "a\nlater\n"})

    world.wave()

    assert paid(world, 2).count("implement") == 1
    assert "resolve" in paid(world, 2)
    assert sorted(world.read("a.txt").splitlines()) == ["# leaf 2", "a", "later"]


@pytest.mark.parametrize("how", [["--ff-only"], ["--squash"]], ids=["merged", "squashed"])
def test_it_does_not_land_again_where_a_person_has_brought_it_along(world, how):
    second_epic(world)
    world.git("merge", *how, "orchestrator/epic-1")
    world.git("commit", "--allow-empty", "-m", "The first epic")

    world.wave()

    assert world.git("branch", "--list", world.target) == ""
    assert world.is_closed(7)
    assert paid(world, 2) == ONCE


def test_what_a_person_took_off_the_first_branch_is_not_carried_to_the_second(world):
    second_epic(world)
    world.git("worktree", "add", there := world.folder / "there", "orchestrator/epic-1")
    git(there, "revert", "--no-edit", "HEAD")

    world.wave(code=1)

    assert world.landed() == []
    assert paid(world, 2) == ONCE


@pytest.mark.long
def test_on_github_it_gets_a_pull_request_into_each_branch(github):
    github.configure(forge={"target": "epic-branch"}, limits={"daily_budget_usd": 10})
    github.leaf(2, "b.txt")
    github.leaf(3, "a.txt", blocked_by=[2])
    github.issue(7, "Second", "- [ ] #4\n- [ ] #5")
    github.leaf(4, "c.txt")
    github.issue(5, "Own", "Do it.", files=["c.txt"], blocked_by=[4])
    github.wave()

    github.run("wave", 7)

    assert paid(github, 4) == ONCE
    files = github.hub.bare.git("diff", "--name-only", "main", "orchestrator/epic-7")
    assert files == "c.txt"
    assert github.hub.bare.git("show", "orchestrator/epic-7:c.txt") == "# leaf 4\n# leaf 5"
