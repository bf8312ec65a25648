"""Review loses no finding and misses no edit."""

import pytest

from tests.support.small_workflow import small_workflow
from tests.support.world import finding


@pytest.fixture(autouse=True)
def leaf(world):
    small_workflow(world)
    world.leaf(2, "a.txt")


def assert_held_for(world, title):
    row = world.rows()[2]
    assert row["state"] == "held"
    assert title in row["reason"]
    assert world.landed() == []


def test_a_finding_in_the_last_part_of_a_large_diff_holds_the_leaf(world):
    small_workflow(world, diff_part_chars=1000)
    filler = "".join(f"line {n} of a file that fills the first part\n" for n in range(30))
    world.script(role="implement", write={"a.txt": filler, "z.txt": "the fault\n"})
    late = finding("blocking", "A late fault", "z.txt")
    world.script(role="review", round=1, prompt_has="+the fault", output={"findings": [late]})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    [first_part] = [call for call in world.calls(role="review", round=1) if "+line 0 " in call["prompt"]]
    assert "+the fault" not in first_part["prompt"]
    assert_held_for(world, "A late fault")


@pytest.mark.parametrize(
    "other",
    [finding(title="The lock is never released", line=1), finding(title="The total is rounded twice", line=200)],
    ids=["another fault on the same line", "the same words far away"],
)
def test_two_faults_in_one_file_are_each_judged_and_each_sent_to_fix(world, other):
    raised = [finding(title="The total is rounded twice", line=1), other]
    world.script(role="review", round=1, output={"findings": raised})
    world.wave()

    def places(findings):
        return sorted((each["title"], each["line"]) for each in findings)

    assert places(call["context"]["finding"] for call in world.calls(role="skeptic")) == places(raised)
    [fix] = world.calls(role="fix")
    assert places(fix["context"]["findings"]) == places(raised)


def test_a_fault_that_one_lens_calls_minor_and_another_blocking_holds_the_leaf(world):
    small_workflow(world, lenses={"mild": "Be mild.", "stern": "Be stern."})
    world.script(role="review", round=1, lens="mild", output={"findings": [finding("minor")]})
    world.script(role="review", round=1, lens="stern", output={"findings": [finding("blocking")]})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert_held_for(world, "A fault")


def test_a_fault_noted_as_minor_holds_the_leaf_when_a_later_review_calls_it_blocking(world):
    cause_of_a_fix = finding(title="Something else", file="b.txt")
    world.script(role="review", round=1, output={"findings": [finding("minor"), cause_of_a_fix]})
    world.script(role="review", round=2, output={"findings": [finding("blocking")]})
    world.wave(code=1)
    assert_held_for(world, "A fault")


def test_the_last_review_sees_both_a_fix_and_the_gate_fix_that_it_needed(world):
    world.script(role="review", round=1, output={"findings": [finding()]})
    world.script(role="fix", write={"b.txt": "edit for the gate\n"})
    world.script(role="fix", times=1, write={"a.txt": "edit for the finding\n", "b.txt": "BROKEN\n"})
    world.wave()
    assert len(world.calls(role="fix")) == 2
    [last] = world.calls(role="review", round=2)
    assert "+edit for the finding" in last["prompt"]
    assert "+edit for the gate" in last["prompt"]
