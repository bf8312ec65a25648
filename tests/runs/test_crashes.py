"""A bug in a plug-in, or in our own code, fails no leaf and leaves its traceback."""

import re
from pathlib import Path

import pytest

from tests.support.repos import write
from tests.support.small_workflow import small_workflow

FORGE = """
import os

from orchestrator import LocalForge


class Mine(LocalForge):
    def brief(self, number):
        if str(number) in os.environ.get("BUG", ""):
            return {}[os.environ.get("MY_API_KEY", "assignee")]
        return super().brief(number)

    def target(self, epic):
        target = super().target(epic)
        land = target.land

        def checked(proposal, *where):
            assert str(proposal.leaf) not in os.environ.get("LANDING_BUG", "")
            land(proposal, *where)

        target.land = checked
        return target

    def __init__(self, project):
        if os.environ.get("BUG") == "start":
            raise KeyError("at the start")
        super().__init__(project)
"""


@pytest.fixture
def plugged(world):
    small_workflow(world)
    write(world.folder, {"my_forge.py": FORGE, "my_agent.py": "class Mine:\n    async def run(self, job): 1 / 0\n"})
    world.configure(forge={"kind": "my_forge:Mine"}, limits={"lanes": 1})
    for number in (2, 3, 4):
        world.leaf(number, f"{number}.txt")
    return world


def run(world, *args, code=4, **env):
    return world.run(*args, 1, code=code, env={"PYTHONPATH": str(world.folder), **env})


def crash_log(done):
    return Path(re.search(r"The traceback is in (\S+)", done.stderr)[1]).read_text()


def test_a_bug_that_one_leaf_meets_holds_back_no_other_and_the_same_command_carries_on(plugged):
    log = crash_log(run(plugged, "wave", BUG="2", MY_API_KEY="dummy-secret-value-1234"))
    assert "my_forge.py" in log
    assert "dummy-secret" not in log
    assert plugged.landed() == [3, 4]

    run(plugged, "wave", code=0)
    assert plugged.landed() == [3, 4, 2]


def test_a_bug_in_one_leafs_landing_holds_back_no_other_and_nothing_is_paid_for_again(plugged):
    assert "AssertionError" in crash_log(run(plugged, "wave", LANDING_BUG="2"))
    assert plugged.landed() == [3, 4]
    paid = len(plugged.calls())

    run(plugged, "wave", code=0)
    assert plugged.landed() == [3, 4, 2]
    assert len(plugged.calls()) == paid


def test_a_bug_in_a_back_end_stops_the_run_at_the_second_leaf(plugged):
    plugged.configure(agents={"review": {"backend": "my_agent:Mine"}})
    assert "ZeroDivisionError" in crash_log(run(plugged, "wave"))
    assert len(plugged.calls(role="implement")) == 2
    assert set(plugged.states().values()) == {"waiting"}


def test_any_command_writes_a_crash_log(plugged):
    assert "at the start" in crash_log(run(plugged, "plan", BUG="start"))
