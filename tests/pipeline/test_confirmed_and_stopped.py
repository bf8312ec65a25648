"""A finding is owed from the first vote that confirms it, whatever then stops its leaf."""

import pytest

from tests.support.small_workflow import small_workflow
from tests.support.world import finding, wait_until

# The wave has not yet seen the skip when the skeptic answers.
SLOW_TO_STOP = (
    "import orchestrator.wave.lanes as m; m.Lanes._is_unwanted = lambda *_: False\n"
    "import runpy; runpy.run_module('orchestrator', run_name='__main__')"
)


@pytest.fixture
def faulty(world):
    """Only the first review sees the fault, and no fix mends it."""
    world.leaf(2, "a.txt")
    world.script(role="review", times=1, output={"findings": [finding("blocking")]})
    world.script(role="verify", output={"holds": False, "reason": "It is still there."})
    return world


def assert_it_is_held_after_a_new_review(world):
    world.run("replay", 1, 2, "--from", "review", code=1)
    assert world.landed() == []
    assert "A fault" in world.rows()[2]["reason"]


def test_a_vote_that_comes_just_after_a_skip_is_kept(faulty):
    small_workflow(faulty)
    faulty.script(role="skeptic", wait_for="go", output={"real": True, "reason": "It is so."})
    wave = faulty.start("wave", 1, program=("-c", SLOW_TO_STOP))
    wait_until(lambda: faulty.calls(role="skeptic"))
    faulty.run("skip", 1, 2)
    faulty.release("go")
    faulty.finish(wave, code=None)
    assert_it_is_held_after_a_new_review(faulty)


def test_the_first_skeptics_vote_is_kept_when_the_second_fails(faulty):
    small_workflow(faulty, skeptics=["Doubt it.", "Doubt it more."])
    faulty.script(role="skeptic", raw="nonsense")
    faulty.script(role="skeptic", times=1, output={"real": True, "reason": "It is so."})
    faulty.wave(code=1)
    assert "skeptic-2" in faulty.rows()[2]["reason"]
    assert_it_is_held_after_a_new_review(faulty)
