"""Faults of the set-up are found before any agent is paid, by `doctor` and by the commands that pay."""

import json

import pytest

from tests.support.small_workflow import small_workflow

FORGE = """
from orchestrator.forge.local import LocalForge
from orchestrator.forge.protocol import Check
from orchestrator.workspace.git import Git

class Locked(LocalForge):
    def __init__(self, project):
        super().__init__(project, Git(project.root))

    def free_checks(self):
        return [Check("push", "failed", "the repository is archived", "Unarchive it.")]
"""


def failed_checks(world, **options):
    checks = json.loads(world.run("doctor", "--json", code=1, **options).stdout)["checks"]
    return {check["name"]: check for check in checks if check["status"] == "failed"}


def test_a_key_that_cannot_sign_and_a_branch_in_the_way_stop_the_wave_once_and_it_then_carries_on(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.git("branch", "orchestrator")
    for key, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": "/no/such/key"}.items():
        world.git("config", key, value)
    assert failed_checks(world).keys() == {"signing", "branches"}
    refusal = world.wave(code=4).stderr
    assert "cannot sign" in refusal
    assert "git branch -m orchestrator" in refusal
    assert not world.calls()
    world.git("config", "commit.gpgsign", "false")
    world.git("branch", "-m", "orchestrator", "settings")
    world.wave()
    assert world.landed() == [2]


@pytest.mark.parametrize("command", [["wave", "1"], ["merge", "1"], ["replay", "1", "2"], ["revert", "1", "2"]])
def test_a_forges_free_checks_stop_every_command_that_lands(world, command):
    world.leaf(2, "a.txt")
    (world.folder / "locked.py").write_text(FORGE)
    world.configure(forge={"kind": "locked:Locked"})
    refusal = world.run(*command, code=4, env={"PYTHONPATH": str(world.folder)}).stderr
    assert "the repository is archived" in refusal
    assert "Unarchive it." in refusal
    assert not world.calls()


def test_a_scout_lands_nothing_so_a_branch_in_the_way_does_not_stop_it(world):
    world.leaf(2)
    world.git("branch", "orchestrator")
    world.run("plan", "1", "--scout")
    assert len(world.calls(role="scout")) == 1
