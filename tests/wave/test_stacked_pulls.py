"""Stacks on a forge with pull requests: the GitHub stand-in, and a real Gitea."""

import json

import pytest

from tests.pipeline.test_pushes import lose_the_clone
from tests.support.repos import git
from tests.support.small_workflow import small_workflow
from tests.support.world import World, wait_until

pytestmark = pytest.mark.long


def chain_of_three(world):
    small_workflow(world)
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt", blocked_by=[2])
    world.leaf(4, "4.txt", blocked_by=[3])


def share_a_file(world):
    small_workflow(world)
    world.leaf(2, "2.txt", "shared.txt")
    world.leaf(3, "3.txt", "shared.txt")
    for leaf in (2, 3):
        world.script(role="implement", leaf=leaf, write={f"{leaf}.txt": f"{leaf}\n"})
    world.wave("--no-merge", "--only", 2)
    world.wave(code=1)


def shown(github, leaf):
    pull = github.pull(leaf)
    return github.hub.bare.git("diff", "--name-only", f"{pull.base}...{pull.head}").split()


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_each_pull_request_shows_its_own_diff_and_approving_the_top_first_merges_nothing(github, method):
    chain_of_three(github)
    github.configure(forge={"merge_method": method})
    github.hub.protect(approvals=1, checks=["test"])
    github.hub.job("test")

    github.wave(code=1)

    assert [shown(github, leaf) for leaf in (2, 3, 4)] == [["2.txt"], ["3.txt"], ["4.txt"]]
    assert "It stands on #2, #3" in github.pull(4).body
    assert [need["leaf"] for need in github.status()["needs_person"]] == [2, 3, 4]
    github.hub.review(github.pull(4))
    github.hub.review(github.pull(3))
    github.wave(code=1)
    assert not github.landed()

    github.hub.review(github.pull(2))
    github.wave()

    assert github.landed() == [2, 3, 4]
    assert len(github.calls()) == 6
    assert len(github.hub.pulls) == 3
    assert not github.hub.ahead_of_ci
    assert "Stand on" not in github.hub.bare.git("log", "--format=%s", "main")
    assert github.hub.bare.git("for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"


def test_a_dropped_leaf_is_never_offered_to_the_target_in_the_pull_request_above(github):
    github.hub.protect(approvals=1)
    share_a_file(github)
    pull = github.pull(3)
    github.hub.review(pull)
    github.run("skip", 1, 2)
    offered = set()

    def note(when, request):
        if pull.state == "open" and pull.base == "main":
            offered.update(shown(github, 3))

    github.server.hooks.append(note)
    github.wave()

    assert offered == {"3.txt"}
    assert github.landed() == [3]
    assert len(github.calls(leaf=3)) == 2


def test_a_stacked_pull_request_that_a_person_merges_too_early_is_opened_again(github):
    github.hub.protect(approvals=1)
    share_a_file(github)
    github.hub.merge(github.pull(3))

    github.wave(code=1)

    assert github.pull(3).state == "open"
    assert [shown(github, leaf) for leaf in (2, 3)] == [["2.txt"], ["3.txt"]]


def test_a_request_and_a_persons_commit_on_a_stacked_pull_request_are_taken_in(github):
    github.hub.protect(approvals=1)
    share_a_file(github)
    github.hub.review(github.pull(3), "CHANGES_REQUESTED", "Say more.")
    github.script(role="fix", leaf=3, append={"3.txt": "more\n"})
    github.wave(code=1)
    assert len(github.calls(role="fix")) == 1
    github.hub.push("orchestrator/leaf-3", {"hand.txt": "by hand\n"})
    github.hub.review(github.pull(3))
    github.run("skip", 1, 2)

    github.wave()

    files = github.hub.bare.git("diff", "--name-only", "main^", "main").split()
    assert files == ["3.txt", "hand.txt"]
    assert github.read("3.txt") == "3\nmore"


def with_a_persons_commit_and_merge_commits(github):
    github.configure(forge={"merge_method": "merge"})
    github.hub.protect(approvals=1)
    share_a_file(github)
    github.hub.push("orchestrator/leaf-3", {"hand.txt": "by hand\n"})
    github.hub.review(github.pull(3))


def files_ever_on_main(github):
    return set(github.hub.bare.git("log", "--name-only", "--format=", "main").split())


def test_a_persons_commit_brings_no_dropped_leaf_into_the_targets_history(github):
    with_a_persons_commit_and_merge_commits(github)
    github.run("skip", 1, 2)

    github.wave()

    assert {"3.txt", "hand.txt"} <= files_ever_on_main(github)
    assert "2.txt" not in files_ever_on_main(github)


@pytest.mark.parametrize("is_dropped", [True, False])
def test_where_no_squash_is_allowed_a_persons_commit_lands_unless_it_stood_on_a_dropped_leaf(github, is_dropped):
    github.hub.methods = ("merge",)
    with_a_persons_commit_and_merge_commits(github)
    if is_dropped:
        github.run("skip", 1, 2)
    else:
        github.hub.review(github.pull(2))

    said = github.wave(code=int(is_dropped)).text

    assert ("has dropped work of another leaf" in said) == is_dropped
    assert ("2.txt" not in files_ever_on_main(github)) == is_dropped
    assert github.states()[3] == ("failed" if is_dropped else "landed")


@pytest.mark.parametrize(("is_taken_in_first", "is_amend"), [(True, False), (False, False), (False, True)])
def test_a_conflict_under_a_persons_commit_is_resolved_once(github, is_taken_in_first, is_amend):
    small_workflow(github)
    github.hub.protect(approvals=1)
    for leaf in (2, 3):
        github.leaf(leaf, "a.txt")
        github.script(role="implement", leaf=leaf, shell=f"echo 'of {leaf}' >> a.txt")
    github.script(role="resolve", shell="sed -i '/^[<=>]/d' a.txt")
    github.wave("--no-merge", "--only", 2)
    github.wave(code=1)
    tip = github.hub.push("orchestrator/leaf-3", {"hand.txt": "by hand\n"})
    if is_amend:
        amended = github.hub.bare.git("commit-tree", "-p", f"{tip}~2", "-m", "Amended", f"{tip}^{{tree}}")
        github.hub.move("orchestrator/leaf-3", amended)
    if is_taken_in_first:
        github.wave(code=1)
    github.hub.review(github.pull(3))
    github.run("skip", 1, 2)

    github.wave()

    assert len(github.calls(role="resolve")) == 1
    assert github.landed() == [3]
    assert github.read("hand.txt") == "by hand"
    assert github.read("a.txt") == "a\nof 3"


@pytest.mark.parametrize("conflicts", [False, True])
def test_unreviewed_work_on_a_dropped_leaf_outlives_the_clone_and_takes_no_dropped_line_along(github, conflicts):
    small_workflow(github)
    for leaf in (2, 3):
        github.leaf(leaf, "a.txt")
    github.script(role="implement", leaf=2, shell="echo dropped >> a.txt")
    edit = "echo own >> a.txt" if conflicts else "echo own > b.txt"
    github.script(role="implement", leaf=3, wait_for="go", shell=edit)
    github.script(role="review", leaf=3, wait_for="never")
    github.wave("--no-merge", "--only", 2)
    github.hub.protect(approvals=1)
    github.start("wave", 1)
    wait_until(lambda: github.calls(leaf=3))
    github.run("skip", 1, 2)
    github.release("go")
    wait_until(lambda: github.calls(leaf=3, role="review"))
    World.close(github)

    shelved = github.hub.bare.git("log", "-p", "main..refs/orchestrator/held/leaf-3")
    assert "+own" in shelved
    assert "dropped" not in shelved
    lose_the_clone(github)
    github.script(role="implement", leaf=3, shell="true")
    if conflicts:
        assert "conflict markers are left in a.txt" in github.wave(code=1).text
        github.script(role="implement", leaf=3, shell="sed -i '/^[<=>]/d' a.txt")
        github.run("replay", 1, 3, code=1)
    else:
        github.wave(code=1)
    assert github.hub.bare.git("diff", "--shortstat", "main...orchestrator/leaf-3").startswith("1 file changed, 1 ins")
    assert len(github.calls(leaf=3, role="implement")) == (3 if conflicts else 1)


def test_a_dependent_that_waits_for_a_dropped_leaf_has_only_its_own_work_on_the_shelf(github):
    small_workflow(github)
    github.leaf(2, "2.txt")
    github.leaf(3, "3.txt", blocked_by=[2])
    github.script(role="review", leaf=3, wait_for="go")
    github.hub.protect(approvals=1)
    wave = github.start("wave", 1)
    wait_until(lambda: github.calls(leaf=3, role="review"))
    github.run("skip", 1, 2)
    github.release("go")
    github.finish(wave, code=1)

    shelved = github.hub.bare.git("log", "--name-only", "--format=", "main..refs/orchestrator/held/leaf-3")
    assert shelved.split() == ["3.txt"]


def test_doctor_says_when_a_rule_dismisses_the_approvals_in_a_stack(github):
    def checks():
        return [check["name"] for check in json.loads(github.run("doctor", "--json", code=None).stdout)["checks"]]

    github.hub.protect(approvals=1)
    assert "stacks" not in checks()
    github.hub.protect(approvals=1, dismisses_stale=True)
    assert "stacks" in checks()


def test_on_gitea_a_chain_gives_three_pull_requests_in_one_run_and_they_land_in_order(gitea):
    chain_of_three(gitea)
    gitea.protect(["test"], required_approvals=1, dismiss_stale_approvals=True)
    gitea.run_ci()

    gitea.wave(code=1)

    pulls = sorted(pull["number"] for pull in gitea.pulls())
    files = [[file["filename"] for file in gitea.listed(f"/pulls/{number}/files")] for number in pulls]
    assert files == [["2.txt"], ["3.txt"], ["4.txt"]]
    for number in reversed(pulls):
        gitea.call("POST", f"/pulls/{number}/reviews", event="APPROVED")

    gitea.wave()

    assert gitea.landed() == [2, 3, 4]
    assert len(gitea.calls()) == 6
    assert len(gitea.pulls()) == 3
    assert gitea.branches() == ["main"]


def test_on_gitea_deleting_a_dropped_leafs_branch_lets_none_of_its_lines_ride_in(gitea):
    gitea.protect(required_approvals=1)
    share_a_file(gitea)
    lower, upper = sorted(pull["number"] for pull in gitea.pulls())
    gitea.run("skip", 1, 2)
    gitea.call("PATCH", f"/pulls/{lower}", state="closed")
    gitea.push(":orchestrator/leaf-2")
    gitea.call("POST", f"/pulls/{upper}/reviews", event="APPROVED")

    gitea.wave()

    assert gitea.landed() == [3]
    assert [file["filename"] for file in gitea.listed(f"/pulls/{upper}/files")] == ["3.txt"]
    assert "2.txt" not in git(gitea.bare, "log", "--name-only", "--format=", "main")
