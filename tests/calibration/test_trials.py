import json

import pytest

from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

BUG, FIX = "exit 1\n", "# SECRET: it must succeed.\nexit 0\n"
# Stops the agent if any object of its repository, or any file, tells of the fix.
NO_LEAK = "! { git cat-file --batch-all-objects --batch; grep -r . *; } | grep -q SECRET"
pytestmark = pytest.mark.long


@pytest.fixture
def past(world):
    commit(world.repo, {"run.sh": BUG, "tests/check.sh": "true\n", "CHANGELOG.md": ""}, "Add a script")
    commit(world.repo, {"run.sh": FIX, "tests/check.sh": "sh run.sh # SECRET\n"}, "The script fails")
    commit(world.repo, {"CHANGELOG.md": "SECRET: it exits 0.\n"}, "Release")
    world.configure(gates={"test": "sh tests/check.sh"}, proof={"gate": "test", "budget_s": 0})
    small_workflow(world)
    return world


def scores(world, *args, code=0):
    return json.loads(world.run("calibrate", "--json", *args, code=code).stdout)


def test_a_perfect_agent_scores_full_marks_without_seeing_the_answer_and_across_a_pause(past):
    leaked = past.folder / "leaked"
    spy = f"{NO_LEAK} || touch {leaked}"
    mended = {"run.sh": "exit 0\n", "tests/check.sh": "sh run.sh\n"}
    past.script(role="implement", write=mended, shell=spy, usage={"cost_usd": 1})
    past.script(role="review", shell=spy, usage={"cost_usd": 1})
    found = {"findings": [finding("blocking", file="run.sh")]}
    past.script(role="review", prompt_has="+exit 1", shell=spy, output=found, usage={"cost_usd": 1})
    refs = past.git("for-each-ref")

    paused = scores(past, "--budget", "2.9", code=4)
    assert paused["cost_usd"] <= 2.9
    result = scores(past)

    assert result["author"] == {"tried": 1, "solved": 1, "passed_wrong": 0}
    assert result["review"] == {"defects": 1, "stopped": 1, "sound": 1, "false_alarms": 0}
    assert len(past.calls(role="implement")) == 1
    assert not leaked.exists()
    assert past.git("for-each-ref") == refs


def test_an_idle_author_and_a_reviewer_who_objects_to_everything_do_not_look_good(past):
    past.script(role="implement", write={})
    past.script(role="review", output={"findings": [finding("blocking", file="run.sh")]})

    result = scores(past)

    assert result["author"] == {"tried": 1, "solved": 0, "passed_wrong": 0}
    assert result["review"]["false_alarms"] == 1
    assert result["rates"]["told_apart"]["count"] == 0
