"""A leaf pays only for its own faults."""

import subprocess

import pytest

from tests.support.repos import write
from tests.support.small_workflow import small_workflow

REVIEWER = """
import os

from orchestrator.core.errors import SetupFault, StepFailed


class Reviewer:
    async def run(self, job):
        if refusal := os.environ.get("REFUSAL"):
            raise StepFailed("the vendor says no", refusal=refusal.format(leaf=job.call.leaf))
        if os.environ.get("NO_RIGHT"):
            raise SetupFault("the key lacks a right", "Grant it.")
        return {"findings": []}
"""


@pytest.fixture
def reviewed(world):
    small_workflow(world)
    write(world.repo, {"reviewer.py": REVIEWER})
    world.configure(agents={"review": {"backend": "reviewer:Reviewer"}})
    for number in (2, 3, 4):
        world.leaf(number, f"{number}.txt")
    return world


@pytest.mark.parametrize("lanes", [1, pytest.param(3, marks=pytest.mark.long)])
def test_the_same_refusal_for_two_leaves_fails_neither_and_the_same_command_carries_on(reviewed, lanes):
    done = reviewed.wave("--max-lanes", lanes, env={"REFUSAL": "400 bad parameter"}, code=4)
    assert "the same failure" in done.stderr
    assert set(reviewed.states().values()) == {"waiting"}

    reviewed.wave()
    assert sorted(reviewed.landed()) == [2, 3, 4]
    assert len(reviewed.calls(role="implement")) == 3


def test_refusals_that_differ_are_each_leafs_own(reviewed):
    reviewed.wave(env={"REFUSAL": "leaf {leaf} is too long"}, code=1)
    assert set(reviewed.states().values()) == {"failed"}


def test_a_fault_of_the_set_up_stops_the_run_with_its_remedy(reviewed):
    done = reviewed.wave("--max-lanes", 1, env={"NO_RIGHT": "1"}, code=4)
    assert "Grant it." in done.stderr
    assert set(reviewed.states().values()) == {"waiting"}
    assert len(reviewed.calls(role="implement")) == 1


def edit_in_every_way(world, then):
    small_workflow(world)
    world.leaf(2, "a.txt", "b.txt", "new/run.sh")
    edits = {"a.txt": "changed", "b.txt": None, "new/run.sh": "true"}
    world.script(role="implement", write=edits, shell=f"chmod +x new/run.sh; ln -s a.txt link; {then}")


def assert_landed_on_one_call(world):
    assert len(world.calls(role="implement")) == 1
    changes = world.git("diff", "--raw", "main", world.target).splitlines()
    assert [(line.split()[1], line.split()[-1]) for line in changes] == [
        ("100644", "a.txt"),
        ("000000", "b.txt"),
        ("120000", "link"),
        ("100755", "new/run.sh"),
    ]
    assert not list((world.state / "answers").iterdir())


def test_a_signing_key_that_locks_while_an_agent_works_costs_no_answer(world):
    key = world.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for setting in (("commit.gpgsign", "true"), ("gpg.format", "ssh"), ("user.signingkey", str(key))):
        world.git("config", *setting)
    edit_in_every_way(world, then=f"mv {key} {key}.away")
    assert "signing key" in world.wave(code=4).stderr
    assert world.states() == {2: "waiting"}

    (world.folder / "key.away").rename(key)
    world.wave()
    assert_landed_on_one_call(world)


@pytest.mark.long
def test_a_filter_that_fails_on_an_agents_edits_costs_no_answer(world):
    locked = world.folder / "locked"
    write(world.repo, {".gitattributes": "*.sh filter=vault\n"})
    world.git("add", ".gitattributes")
    world.git("commit", "-m", "Filter scripts")
    for key, value in (("clean", f"test ! -e {locked} && cat"), ("smudge", "cat"), ("required", "true")):
        world.git("config", f"filter.vault.{key}", value)
    edit_in_every_way(world, then=f"touch {locked}")
    world.wave(code=1)
    assert "edits are kept" in world.rows()[2]["reason"]

    locked.unlink()
    world.run("replay", 1, 2)
    assert_landed_on_one_call(world)
