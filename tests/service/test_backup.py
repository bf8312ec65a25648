"""The copy on the forge, for a `serve` whose state folder or machine is lost."""

import shutil

import pytest

from orchestrator.core.loading import load_project
from orchestrator.engine.journal import Journal
from orchestrator.service.backup import Backup
from tests.support.repos import git
from tests.support.world import wait_until

COPY = "refs/orchestrator/held/state"
KEY = {"ORCHESTRATOR_STATE_KEY": "a long random text"}
HASTY = (
    "-c",
    "from orchestrator.service import backup; backup._GAP_S = 0.5; from orchestrator.cli import main; main()",
)


def fresh_machine(github):
    remote = github.git("remote", "get-url", "origin")
    shutil.rmtree(github.state, ignore_errors=True)
    shutil.rmtree(github.repo)
    git(github.folder, "clone", "--quiet", "--no-local", github.hub.bare.path, github.repo)
    github.git("remote", "set-url", "origin", remote)
    github.configure()


@pytest.mark.long
def test_a_machine_that_dies_leaves_its_answers_to_one_with_an_older_state(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.credentials["GITHUB_TOKEN"])
    github.configure(limits={"daily_budget_usd": 100})
    github.run("serve", "--once", env=KEY)
    shutil.copytree(github.state, older := github.folder / "older")
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=["orchestrator"])
    github.script(role="review", lens="tests", wait_for="never", times=1)

    service = github.start("serve", "--once", env=KEY, program=HASTY)
    wait_until(lambda: answers_in_copy(github) == 5, pause=1)
    service.kill()
    service.wait()
    github.release("never")
    fresh_machine(github)
    shutil.copytree(older, github.state)

    assert "restored" in github.run("serve", "--once", env=KEY).stdout
    assert github.landed() == [2]
    assert len(github.calls()) == 7
    assert not any("ORCHESTRATOR_STATE_KEY" in call["env"] for call in github.calls())


def answers_in_copy(github):
    copy = Backup(load_project(folder=github.repo), *KEY.values()).read()
    (folder := github.folder / "copy").mkdir(exist_ok=True)
    (folder / "journal.sqlite").write_bytes(copy.journal)
    with Journal(folder, write=False) as journal:
        return journal.db.value("SELECT count(*) FROM steps WHERE role NOT NULL AND status = 'done'")


def test_an_idle_pass_sends_nothing_and_a_wrong_key_pays_nothing(github):
    github.configure(limits={"daily_budget_usd": 100})
    github.run("serve", "--once", env=KEY)
    first = github.hub.bare.git("rev-parse", COPY)
    github.run("serve", "--once", env=KEY)
    assert github.hub.bare.git("rev-parse", COPY) == first

    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=["orchestrator"])
    said = github.run("serve", "--once", env={"ORCHESTRATOR_STATE_KEY": "another"}, code=2).stderr

    assert f":{COPY}" in said
    assert github.calls() == []
    assert github.hub.bare.git("rev-parse", COPY) == first
