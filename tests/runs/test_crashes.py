"""A bug in a plug-in, or in our own code, fails no leaf and leaves its traceback."""

import re
from pathlib import Path

import pytest

from tests.support.repos import write
from tests.support.small_workflow import small_workflow

FORGE = """
import os

from orchestrator import LocalForge


def meet(member, number):
    assert f"{member} {number}" not in os.environ.get("BUGS", "")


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

        def standings(proposals, usual=target.standings):
            for proposal in proposals:
                meet("standings", proposal.leaf)
            return usual(proposals)

        target.land, target.standings = checked, standings
        return target

    changes = None if "NO_FEED" in os.environ else LocalForge.changes

    def issues(self, numbers):
        if os.path.exists(os.environ.get("ONCE_THERE_IS", "")):
            for number in numbers:
                meet("issues", number)
        return super().issues(numbers)

    def talks(self, pulls):
        for number in pulls:
            meet("talks", number)
        return super().talks(pulls)

    def close(self, number):
        meet("close", number)
        super().close(number)

    def __init__(self, project):
        if os.environ.get("BUG") == "start":
            raise KeyError("at the start")
        super().__init__(project)
"""


@pytest.fixture
def plugged(world):
    small_workflow(world)
    write(world.repo, {"my_forge.py": FORGE, "my_agent.py": "class Mine:\n    async def run(self, job): 1 / 0\n"})
    world.configure(forge={"kind": "my_forge:Mine"}, limits={"lanes": 1})
    for number in (2, 3, 4):
        world.leaf(number, f"{number}.txt")
    return world


def run(world, *args, code=4, **env):
    return world.run(*args, 1, code=code, env=env)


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


@pytest.mark.parametrize(("member", "landed"), [("standings", [3, 4]), ("talks", [3, 4]), ("close", [2, 3, 4])])
def test_a_bug_in_polling_hearing_or_closing_one_leaf_holds_back_no_other(plugged, member, landed):
    assert f"in {member}" in crash_log(run(plugged, "wave", BUGS=f"{member} 2"))
    assert plugged.landed() == landed
    assert [number for number in (1, 2, 3, 4) if plugged.is_closed(number)] == [3, 4]

    run(plugged, "wave", code=0)
    assert plugged.is_closed(1)
    assert len(plugged.calls(role="implement")) == 3


def test_a_bug_in_reading_one_leaf_again_holds_back_no_other(plugged):
    flag = plugged.folder / "edited"
    edit = f"touch {flag}; echo More. >> {plugged.issues}/4.md; echo x > 2.txt"
    plugged.script(role="implement", leaf=2, shell=edit)
    done = run(plugged, "wave", code=1, BUGS="issues 4", ONCE_THERE_IS=str(flag))
    assert "The traceback is in" in done.text
    assert plugged.landed() == [2, 3]
    assert not plugged.calls(leaf=4)


def test_a_bug_in_one_revert_holds_back_no_leaf_and_the_revert_is_not_given_up(plugged):
    run(plugged, "wave", "--only", 2, code=0)
    write(plugged.issues, {"2.comments/person.md": "/orchestrator revert"})
    assert "AssertionError" in crash_log(run(plugged, "wave", LANDING_BUG="2"))
    assert plugged.landed() == [2, 3, 4]

    run(plugged, "wave", code=1)
    assert "2.txt" not in plugged.git("ls-tree", plugged.target)


def test_two_different_bugs_hold_back_only_their_two_leaves(plugged):
    run(plugged, "wave", BUG="2", BUGS="talks 3")
    assert plugged.landed() == [4]


def test_an_agents_words_about_the_account_stop_the_run_only_once_a_second_leaf_hears_them(plugged):
    source = "from orchestrator.agents.failures import from_vendor\nclass Mine:\n    async def run(self, job):\n"
    write(plugged.repo, {"my_agent.py": source + "        raise from_vendor(400, 'usage limit')\n"})
    plugged.configure(agents={"review": {"backend": "my_agent:Mine"}})
    assert "out of quota" in run(plugged, "wave").stderr
    assert len(plugged.calls(role="implement")) == 2


def test_a_bug_in_a_back_end_stops_the_run_at_the_second_leaf(plugged):
    plugged.configure(agents={"review": {"backend": "my_agent:Mine"}})
    assert "ZeroDivisionError" in crash_log(run(plugged, "wave"))
    assert len(plugged.calls(role="implement")) == 2
    assert set(plugged.states().values()) == {"waiting"}


def test_a_wave_ends_on_a_forge_that_cannot_say_what_has_changed(plugged):
    run(plugged, "wave", "--only", 2, code=0, NO_FEED="1")
    assert plugged.landed() == [2]


def test_any_command_writes_a_crash_log(plugged):
    assert "at the start" in crash_log(run(plugged, "plan", BUG="start"))
