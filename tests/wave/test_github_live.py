"""Against real GitHub, only when asked for.

    ORCHESTRATOR_LIVE_REPO=you/scratch ORCHESTRATOR_LIVE_TOKEN=… .venv/bin/pytest tests/wave/test_github_live.py

Use a scratch repository with at least one commit, with Actions on, and public or on a plan with rulesets. The token
needs admin rights and the `workflow` scope. The test adds a workflow that skips drafts and a ruleset that requires it.
It deletes its branch and its ruleset, and leaves four closed issues and two merged pull requests behind.
"""

import os
import socket
import uuid
from contextlib import contextmanager

import pytest

from orchestrator.core.issues import Draft
from orchestrator.core.loading import load_project
from orchestrator.forge.github.adapter import GitHubAdapter
from orchestrator.forge.github.client import Client
from orchestrator.forge.github.people import People
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.tracking.history import History
from tests.support.github import TOKEN
from tests.support.repos import commit
from tests.support.world import finding

REPO, LIVE_TOKEN = os.environ.get("ORCHESTRATOR_LIVE_REPO"), os.environ.get("ORCHESTRATOR_LIVE_TOKEN")
# As it is before each test is confined to loopback.
RESOLVE = socket.getaddrinfo
WORKFLOW = """\
on: pull_request
jobs:
  live-check:
    if: ${{ !github.event.pull_request.draft }}
    runs-on: ubuntu-latest
    steps:
      - run: sleep 20
"""


@contextmanager
def real_ruleset(client, base):
    required = {"required_status_checks": [{"context": "live-check"}], "strict_required_status_checks_policy": True}
    ruleset = {"name": base, "target": "branch", "enforcement": "active"}
    ruleset |= {"conditions": {"ref_name": {"include": [f"refs/heads/{base}"], "exclude": []}}}
    ruleset |= {"rules": [{"type": "required_status_checks", "parameters": required}]}
    made = client.write("POST", "/rulesets", **ruleset)
    try:
        yield
    finally:
        client.write("DELETE", f"/rulesets/{made['id']}")


def land_an_epic(world, base, protected):
    """Through the forge's own calls only, on a new base branch, so that the default one stays as it is."""
    world.configure(base=base)
    project, git = load_project(folder=world.repo), Git(world.repo)
    forge = open_forge(project, git)
    client = Client(project, git.remote_url("origin"))
    adapter = GitHubAdapter(client, People(client), git)
    remote = adapter.remote
    assert remote.push(base, commit(world.repo, {".github/workflows/live.yml": WORKFLOW}), None)
    world.epic = forge.file(Draft(f"{base}:epic", f"Test epic {base}", "Made by a test."))
    first = forge.file(Draft(f"{base}:a", "First leaf", "Do it.", world.epic, files=("a.txt",)))
    second = forge.file(Draft(f"{base}:b", "Second leaf", "Do it.", world.epic, (first,), ("b.txt",)))
    world.script(role="review", leaf=first, lens="tests", output={"findings": [finding()]})
    world.script(role="verify", output={"holds": False})

    with protected(client, base):
        world.wave()

    for leaf in (first, second):
        [[pull]] = adapter.pulls([f"orchestrator/leaf-{leaf}"]).values()
        checks = adapter.ci(pull.tip).current_checks
        assert {check.state for check in checks if check.name == "live-check"} - {"skipped"} == {"passed"}
    assert all(History(git).landing(remote.tip(base), leaf, bool) for leaf in (first, second))
    assert {issue.state for issue in forge.issues([world.epic, first, second]).values()} == {"closed"}
    [deferred] = forge.filed(f"deferred:{first}:").values()
    assert (deferred.parent, deferred.blocked_by) == (world.epic, (first,))
    calls = len(world.calls())
    world.wave()
    assert len(world.calls()) == calls
    forge.close(deferred.number)
    assert remote.push(base, None, remote.tip(base))


def test_the_live_test_passes_on_the_stand_in(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    github.hub.job("live-check", skips_drafts=True)

    @contextmanager
    def ruleset(client, base):
        github.hub.protect(base, checks=["live-check"], strict=True)
        yield
        github.hub.protections.clear()

    land_an_epic(github, "live-test", ruleset)


@pytest.mark.skipif(not (REPO and LIVE_TOKEN), reason="needs ORCHESTRATOR_LIVE_REPO and ORCHESTRATOR_LIVE_TOKEN")
def test_an_epic_lands_on_real_github(world, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", RESOLVE)
    monkeypatch.setenv("GITHUB_TOKEN", LIVE_TOKEN)
    world.git("remote", "add", "origin", f"https://github.com/{REPO}.git")
    world.configure(forge={"kind": "github", "poll_s": 5, "check_grace_s": 10})
    land_an_epic(world, f"live-test-{uuid.uuid4().hex[:8]}", real_ruleset)
