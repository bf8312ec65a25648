"""What reaches a branch of the forge, where CI runs it."""

import shutil

import pytest

from tests.support import person
from tests.support.repos import git, write
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

pytestmark = pytest.mark.long

WORKFLOW = ".github/workflows/ci.yml"
SECRET = "canary-0123456789abcdef"
SHELF = "refs/orchestrator/held/leaf-2"


@pytest.fixture
def github(github):
    small_workflow(github)
    github.leaf(2, "a.txt")
    return github


def on_branches(github):
    return github.hub.bare.git("log", "--branches", "--tags", "-p")


def lose_the_clone(github):
    origin = github.git("remote", "get-url", "origin")
    shutil.rmtree(github.state)
    shutil.rmtree(github.repo)
    git(github.folder, "clone", "--quiet", "--no-local", github.hub.bare.path, github.repo)
    github.git("remote", "set-url", "origin", origin)
    github.configure()
    small_workflow(github)


def test_work_that_review_has_not_passed_is_on_no_branch_and_outlives_the_clone_with_its_finding(github):
    github.script(role="review", times=1, output={"findings": [finding("blocking", "A hole")]})
    github.script(role="verify", output={"holds": False})
    github.wave(code=1)
    assert github.hub.bare.branches() == ["main"]
    assert f"git fetch origin {SHELF}" in github.rows()[2]["reason"]

    lose_the_clone(github)
    assert "A hole" in github.wave(code=1).text
    assert github.hub.bare.branches() == ["main"]
    github.run("approve", 1, 2)
    github.wave()
    assert github.landed() == [2]
    assert len(github.calls(role="implement")) == 1
    assert not github.hub.bare.git("for-each-ref", "refs/orchestrator")


def test_a_workflow_reaches_a_branch_only_after_approve_whatever_else_is_protected(github):
    github.configure(protected_paths=["deploy"])
    github.script(role="implement", write={WORKFLOW: "on: push\njobs: {}\n"})
    github.wave(code=1)
    github.run("replay", 1, 2, code=1)
    assert github.states() == {2: "held"}
    assert github.hub.bare.branches() == ["main"]
    github.run("approve", 1, 2)
    github.wave()
    assert github.landed() == [2]


def test_a_step_that_was_undone_before_review_is_in_no_branchs_history(github):
    github.script(role="implement", write={"a.txt": "BROKEN\n", WORKFLOW: "on: push\njobs: {}\n"})
    github.script(role="fix", write={"a.txt": "mended\n", WORKFLOW: None})
    github.wave("--no-merge")
    assert "mended" in on_branches(github)
    assert WORKFLOW not in github.hub.bare.git("log", "--all", "-p")
    github.wave()
    assert not github.git("for-each-ref", "refs/orchestrator/keep/2")


def test_a_copied_secret_is_in_no_commit_or_post_and_a_fixer_is_told(github):
    write(github.repo, {".env": f"DEBUG=true\nSTRIPE={SECRET}\n"})
    github.configure(workspace={"copy": [".env"]})
    github.script(role="implement", shell="cp .env env.example", output={"summary": f"It is {SECRET}."})
    github.script(role="fix", write={"env.example": "DEBUG=true\nSTRIPE=\n"})
    github.wave("--no-merge")
    [fix] = github.calls(role="fix")
    assert "`env.example` held a secret from the copied file .env" in fix["prompt"]
    assert SECRET not in github.hub.bare.git("log", "--all", "-p") + github.pull(2).body

    person.add_commit(github, person.branch_of(github, 2), {"mine.txt": SECRET})
    assert "`mine.txt` holds a secret" in github.wave(code=1).text
    assert SECRET not in github.hub.bare.git("log", "--all", "-p")
