"""`review` on a branch."""

import json

import pytest

from orchestrator.git.repository import Git
from orchestrator.review.lines import is_in_diff, moved_line
from tests.support.repos import commit, make_repo
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

SHOWS = {"files": [], "command": "! grep wrong a.txt", "symptom": "wrong"}


@pytest.fixture
def branch(world):
    small_workflow(world, lenses={"tests": "Tests.", "security": "Holes."})
    world.git("switch", "--quiet", "--create", "mine")
    commit_only(world, {"a.txt": "wrong\n", "b.txt": "by a person\n"})
    world.script(role="review", lens="tests", prompt_has="+wrong", output={"findings": [finding("blocking")]})
    world.script(role="skeptic", output={"reproduction": SHOWS})
    return world


def commit_only(world, files):
    """The world's settings stay out of git."""
    for name, text in files.items():
        (world.repo / name).write_text(text)
    world.git("add", *files)
    world.git("commit", "--quiet", "--message", "Mend the sum")


def review(world, *args, code):
    before = len(world.calls())
    result = json.loads(world.run("review", *args, "--json", code=code).stdout)
    return result, world.calls()[before:]


def test_a_branch_is_judged_once_under_any_name_and_nothing_is_edited(branch):
    before = branch.git("for-each-ref", "refs/heads"), branch.git("status", "--porcelain")
    result, calls = review(branch, code=1)
    assert [(each["title"], each["line"], each["reproduced"]) for each in result["findings"]] == [("A fault", 1, True)]
    assert (result["gates_passed"], result["cost_usd"]) == (True, 0.03)
    assert [call["role"] for call in calls] == ["review", "review", "skeptic"]
    assert "Mend the sum" in calls[0]["prompt"]
    assert review(branch, "HEAD", code=1) == (result, [])
    assert (branch.git("for-each-ref", "refs/heads"), branch.git("status", "--porcelain")) == before


def test_after_a_push_and_a_rebase_only_the_new_is_read_and_a_finding_stays_until_it_is_fixed(branch):
    review(branch, code=1)
    commit_only(branch, {"a.txt": "above\nwrong\n"})
    result, [call] = review(branch, code=1)
    assert [each["line"] for each in result["findings"]] == [2]
    assert "+above" in call["prompt"]
    assert "+by a person" not in call["prompt"]

    branch.git("switch", "--quiet", "main")
    commit_only(branch, {"c.txt": "on the base\n"})
    branch.git("rebase", "--quiet", "main", "mine")
    commit_only(branch, {"a.txt": "right\n"})
    result, calls = review(branch, code=0)
    assert (result["findings"], [each["title"] for each in result["fixed"]]) == ([], ["A fault"])
    assert [call["role"] for call in calls] == ["verify", "review"]
    assert "+right" in calls[1]["prompt"]
    assert "+on the base" not in calls[1]["prompt"]
    assert "Now fixed:\n- blocking: A fault" in branch.run("review").stdout


def test_clean_drops_merged_commits_and_by_force_the_others_whose_findings_still_stand(branch):
    def kept():
        return branch.git("for-each-ref", "--format=%(objectname)", "refs/orchestrator/reviewed").split()

    review(branch, code=1)
    branch.git("commit", "--quiet", "--amend", "--message", "Reworded")
    review(branch, code=1)
    branch.run("clean")
    assert len(kept()) == 2
    branch.run("clean", "--force")
    assert not kept()

    branch.git("reflog", "expire", "--expire=now", "--all")
    branch.git("gc", "--quiet", "--prune=now")
    result, _ = review(branch, code=1)
    assert {each["title"] for each in result["findings"]} == {"A fault"}
    assert result["since"] is None

    branch.git("branch", "--force", "main", "mine")
    branch.run("clean")
    assert not kept()


def test_edits_that_are_not_committed_are_named_also_when_the_branch_is(branch):
    commit_only(branch, {"a.txt": "BROKEN\n"})
    (branch.repo / "a.txt").write_text("mended\n")
    assert "not committed" in branch.run("review", "mine", code=1).stderr


def test_a_red_branch_costs_no_call(branch):
    commit_only(branch, {"a.txt": "BROKEN\n"})
    result, calls = review(branch, code=1)
    assert (result["gates_passed"], calls) == (False, [])
    assert "BROKEN" in result["gate_failure"]


def test_a_lens_without_an_answer_is_no_pass_and_alone_is_asked_again(branch):
    branch.script(role="review", lens="security", times=3, raw="nothing")
    assert "review/security" in branch.run("review", code=1).stderr
    _, calls = review(branch, code=1)
    assert [call["role"] for call in calls] == ["review", "skeptic"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["main"], "nothing to review"),
        (["gone"], "no branch `gone`"),
        (["12"], "only GitHub"),
        (["--post"], "only Git"),
    ],
)
def test_bad_input_is_refused_before_any_call(branch, args, cause):
    assert cause in branch.run("review", *args, code=2).stderr
    assert not branch.calls()


def test_a_service_that_is_no_table_is_named(branch):
    (branch.repo / "orchestrator.toml").write_text('[services]\ndb = "postgres"\n')
    assert "`services.db` must be a table, whose keys may be run" in branch.run("review", code=2).stderr


def test_the_settings_of_a_checked_out_fork_are_not_read(branch):
    branch.git("config", "branch.mine.merge", "refs/pull/7/head")
    commit_only(branch, {"orchestrator.toml": "no TOML at all"})
    assert "may be a stranger's commit" in branch.run("review", code=2).stderr


def test_a_line_is_followed_through_a_diff(tmp_path, isolated):
    lines = [f"line {number}\n" for number in range(1, 41)]
    root = make_repo(tmp_path / "repo", {"f": "".join(lines)})
    git = Git(root)
    old = git.resolve("HEAD")
    commit(root, {"f": "".join([*lines[:9], "new\n", "new\n", *lines[9:29], *lines[30:]])})
    new = git.resolve("HEAD")
    assert [moved_line(git, old, new, "f", line) for line in (1, 9, 10, 20, 30, 40)] == [1, 9, 12, 22, 32, 41]
    assert [is_in_diff(git, old, new, "f", line) for line in (1, 10, 22)] == [False, True, False]
