"""The real Gitea's Actions, with a scripted runner. Forgejo's replies are written from its source."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from orchestrator.core.errors import SetupFault
from orchestrator.forge.examining.facts import CiSetUp
from orchestrator.forge.gitea.rules import against_pushing
from orchestrator.forge.gitea.statuses import snapshot_of
from orchestrator.forge.gitea.workflows import jobs_of, workflow_files
from orchestrator.forge.pulls.ci import Demands, judge
from tests.forge.conftest import Desk
from tests.forge.test_examining import objections
from tests.support.gitea.runner import Runner
from tests.support.gitea.world import GiteaWorld
from tests.support.world import wait_until

WORKFLOW = """name: CI
on: [push, pull_request]
jobs:
  test: {runs-on: box, steps: [{run: "true"}]}
  done: {needs: test, runs-on: box, steps: [{run: "true"}]}
"""
DONE = "CI / done (pull_request)"


@pytest.fixture
def desk(gitea_server, tmp_path, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens["operator"])
    world = GiteaWorld(tmp_path, gitea_server, files={".gitea/workflows/ci.yml": WORKFLOW})
    wait_until(lambda: world.listed("/commits/main/statuses"))
    yield Desk(world)
    world.close()


def settled(desk, proposal, runner, passes):
    def look():
        runner.work(passes)
        return (standing := desk.standing(proposal)).kind != "pending" and standing

    return wait_until(look)


@pytest.mark.long
def test_a_required_job_that_is_skipped_because_another_failed_is_red_and_the_mended_leaf_lands(desk):
    desk.world.protect([DONE])
    runner, base = Runner(desk.world), desk.target.head()
    leaf = desk.propose()
    red = settled(desk, leaf, runner, lambda job: job["sha"] == base)
    assert red.kind == "red"
    assert "`CI / test (pull_request)` ended with failure" in red.detail
    mended = desk.propose(onto=leaf.commit, files={"2.txt": "mended\n"})
    assert settled(desk, mended, runner, lambda job: True).kind == "clear"
    wait_until(lambda: desk.land(mended) and desk.world.landed() == [2])


@pytest.mark.long
def test_a_job_that_fails_on_the_targets_push_too_is_not_the_leafs_fault(desk):
    desk.world.protect([DONE])
    with pytest.raises(SetupFault, match="red on the target too"):
        settled(desk, desk.propose(), Runner(desk.world), lambda job: False)


@pytest.mark.long
def test_actions_with_no_runner_are_found_before_a_run(desk):
    def found(**settings):
        return [check.status for check in desk.forge(**settings).free_checks() if check.name == "runners"]

    # The job is younger than this, so it is watched.
    assert found(check_grace_s=5) == ["failed"]
    runner = Runner(desk.world)
    wait_until(lambda: runner.work(lambda job: True) or not found(check_grace_s=0))


@pytest.mark.long
def test_a_workflow_for_pull_requests_alone_shows_its_lack_of_a_runner_on_one(gitea_server, tmp_path, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens["operator"])
    files = {".gitea/workflows/ci.yml": WORKFLOW.replace("push, ", "")}
    with closing(GiteaWorld(tmp_path, gitea_server, files=files)) as world:
        desk = Desk(world)
        leaf = desk.propose()
        wait_until(lambda: world.listed(f"/commits/{desk.target.published(leaf.branch)}/statuses"))
        assert [check.status for check in desk.forge().free_checks() if check.name == "runners"] == ["failed"]


@pytest.mark.parametrize(
    ("other", "ignored", "is_refused"),
    [
        (WORKFLOW, [], True),
        ("name: CI\non: {pull_request: }\njobs: {unit: {name: test}}", [], True),
        ("name: CI\non: {push: {branches: ['**']}}\njobs: {test: {}}", [], True),
        (WORKFLOW, ["CI"], False),
        (WORKFLOW.replace("name: CI", "name: Other"), [], False),
        ("name: CI\non: push\njobs: {lint: {}}", [], False),
        ("name: CI\non: {push: {tags: [v*]}}\njobs: {test: {}}", [], False),
        ("- no: [workflow", [], False),
    ],
)
def test_workflows_whose_jobs_would_share_a_status_are_refused(other, ignored, is_refused):
    files = {".gitea/workflows/ci.yml": WORKFLOW, ".gitea/workflows/b.yml": other, ".github/workflows/c.yml": WORKFLOW}
    git = SimpleNamespace(files=lambda head: list(files))
    jobs = [job for path in workflow_files(git, "head") for job in jobs_of(path, files[path].encode())]
    assert bool(objections({"ci": CiSetUp(jobs=jobs)}, ignore_checks=ignored)) == is_refused


@pytest.mark.long
def test_namesake_workflows_are_found_before_a_run(gitea_server, tmp_path, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens["operator"])
    files = {".gitea/workflows/a.yml": WORKFLOW, ".gitea/workflows/b.yml": WORKFLOW}
    with closing(GiteaWorld(tmp_path, gitea_server, files=files)) as world:
        (refusal,) = [check for check in Desk(world).forge().free_checks() if check.name == "workflows"]
        reported = wait_until(lambda: world.listed("/commits/main/statuses"))
    assert refusal.status == "failed"
    assert {status["context"] for status in reported} <= {"CI / test (push)", "CI / done (push)"}


def verdict(*statuses):
    """Each is a run, a job, a state and a description, oldest first."""
    listed = [
        {"id": n, "context": f"CI / {job} (pull_request)", "status": state, "description": said}
        | {"target_url": f"/acme/shop/actions/runs/{run}/jobs/0"}
        for n, (run, job, state, said) in enumerate(statuses)
    ]
    return judge(snapshot_of(listed[::-1], "https://example.invalid"), Demands([(DONE, None)]), {})


@pytest.mark.parametrize("skipped", ["skipped", "success"], ids=["Gitea", "Forgejo"])
def test_a_skipped_job_hides_neither_a_job_that_it_needs_nor_an_earlier_run(skipped):
    assert verdict((1, "test", "failure", ""), (1, "done", skipped, "Has been skipped")).failed
    assert verdict((1, "done", "failure", ""), (2, "done", skipped, "Has been skipped")).failed
    assert verdict((1, "done", "pending", ""), (2, "done", skipped, "Has been skipped")).unfinished


@pytest.mark.parametrize(
    ("states", "is_red"),
    [("failure pending skipped", True), ("failure success skipped", False), ("pending skipped", False)],
)
def test_another_services_skipped_status_replaces_no_result(states, is_red):
    listed = [
        {"id": n, "context": "ci/test", "status": state, "description": "", "target_url": ""}
        for n, state in enumerate(states.split())
    ]
    found = judge(snapshot_of(listed, "https://example.invalid"), Demands(), {})
    assert bool(found.failed) == is_red
    assert not found.unfinished


def test_a_job_that_a_cancelled_run_skipped_has_not_passed():
    cancelled = (1, "test", "failure", "Has been cancelled"), (1, "done", "skipped", "Has been skipped")
    assert verdict(*cancelled, (2, "test", "success", ""), (2, "done", "skipped", "Has been skipped")).failed


def test_a_run_whose_end_gitea_did_not_store_is_not_waited_for():
    assert not verdict((1, "done", "pending", ""), (2, "done", "success", "")).unfinished


def test_forgejos_rules_have_no_priority_and_a_plain_name_beats_a_pattern():
    lists = {"push_whitelist_usernames": None, "push_whitelist_teams": None, "enable_push_whitelist": False}
    rules = [lists | {"rule_name": "**", "enable_push": False}, lists | {"rule_name": "open", "enable_push": True}]
    forgejo = SimpleNamespace(login="operator", get=lambda path: list(rules))
    assert against_pushing(forgejo, "open") == ()
    assert [rule.name for rule in against_pushing(forgejo, "orchestrator/leaf-0")] == ["**"]
