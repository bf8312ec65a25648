"""A leaf pays only for its own faults."""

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


@pytest.mark.parametrize("lanes", [1, 3])
def test_the_same_refusal_for_two_leaves_fails_neither_and_the_same_command_carries_on(reviewed, lanes):
    done = reviewed.wave("--max-lanes", lanes, env={"REFUSAL": "400 bad parameter"}, code=4)
    assert "the same refusal" in done.stderr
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
