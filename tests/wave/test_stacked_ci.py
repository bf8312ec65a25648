"""The CI that a stacked pull request has while it waits counts, if it is the whole of it, on the tree that lands."""

from dataclasses import replace

import pytest

from tests.support.small_workflow import small_workflow

pytestmark = pytest.mark.long


def approved_chain(github, leaves=(2, 3)):
    """Returns the tips that the pull requests had while they were stacked."""
    small_workflow(github)
    for leaf in leaves:
        github.leaf(leaf, f"{leaf}.txt", blocked_by=[leaf - 1] if leaf > 2 else [])
    github.wave(code=1)
    for leaf in leaves:
        github.hub.review(github.pull(leaf))
    return [github.pull(leaf).tip for leaf in leaves]


def tree(github, commit):
    return github.hub.bare.git("rev-parse", f"{commit}^{{tree}}")


def test_a_stack_lands_on_the_ci_that_ran_while_it_waited(github):
    github.hub.protect(approvals=1, checks=["test"])
    github.hub.job("test")
    tips = approved_chain(github, (2, 3, 4))
    # The top's CI is still running when its turn comes.
    (run,) = github.hub.runs[tips[2]]
    run.job, run.looks, run.conclusion = replace(run.job, takes=15), 1, None

    github.wave()

    assert github.landed() == [2, 3, 4]
    assert [github.pull(leaf).tip for leaf in (2, 3, 4)] == tips
    assert [tree(github, f"main~{n}") for n in (2, 1, 0)] == [tree(github, tip) for tip in tips]
    assert not github.hub.ahead_of_ci
    assert "Stand on" not in github.hub.bare.git("log", "--format=%s", "main")
    assert github.hub.bare.git("for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"


@pytest.mark.parametrize("why", ["other tree", "target only", "not required", "skipped", "reads its base", "elsewhere"])
def test_ci_runs_again_where_the_early_result_is_not_the_targets(github, why):
    hub = github.hub

    def result(commit, attempt):
        return "skipped" if why == "skipped" and hub.base_at_push[commit] != "main" else "success"

    hub.protect(approvals=1, checks=[] if why == "not required" else ["test", "full"])
    hub.job("test")
    hub.job("full", result, only_for="main" if why in ("target only", "not required") else "")
    if why == "reads its base":
        hub.push("main", {"ci.sh": 'test "$GITHUB_BASE_REF" != main || make slow-tests\n'})
    if why == "elsewhere":
        hub.push("main", {"ci.yml": "uses: acme/shared/.github/workflows/test.yml@v1\n"})
    tips = approved_chain(github)
    if why == "other tree":
        hub.push("main", {"other.txt": "A colleague's.\n"})

    github.wave()

    landed = github.pull(3).tip
    assert github.landed() == [2, 3]
    assert landed != tips[1]
    assert tree(github, landed) == tree(github, "main")
    assert [run.conclusion for run in hub.runs[landed]] == ["success", "success"]


def test_a_pull_request_that_still_needs_a_person_goes_to_the_target_with_its_own_diff(github):
    github.hub.protect(approvals=1, checks=["test"])
    github.hub.job("test")
    approved_chain(github)
    pull = github.pull(3)
    pull.reviews.clear()

    github.wave(code=1)

    assert github.landed() == [2]
    assert pull.base == "main"
    assert github.hub.bare.git("diff", "--name-only", f"main...{pull.head}") == "3.txt"


def test_on_gitea_a_stacked_pull_request_lands_on_its_early_statuses(gitea):
    small_workflow(gitea)
    gitea.leaf(2, "2.txt")
    gitea.leaf(3, "3.txt", blocked_by=[2])
    gitea.protect(["test"], required_approvals=1)
    gitea.wave(code=1)
    tips = {pull["number"]: pull["head"]["sha"] for pull in gitea.pulls()}
    for number, tip in tips.items():
        gitea.report(tip, "success")
        gitea.call("POST", f"/pulls/{number}/reviews", event="APPROVED")
    gitea.configure(forge={"check_timeout_s": 60})

    gitea.wave()

    assert gitea.landed() == [2, 3]
    assert gitea.read("3.txt")
    assert gitea.branches() == ["main"]
