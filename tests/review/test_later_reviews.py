"""A small later change is read by one reviewer who has every concern."""

import pytest

from tests.support.repos import write
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

LENSES = {"tests": "Is it tested?", "security": "Is it safe?"}


@pytest.fixture(autouse=True)
def leaf_with_a_fault(world):
    small_workflow(world, rounds=2, lenses=LENSES, small_change_lines=5)
    world.leaf(2, "a.txt")
    world.script(role="review", round=1, lens="tests", output={"findings": [finding("blocking")]})


def lenses(world, number):
    return sorted(call["context"]["lenses"] for call in world.calls(role="review", round=number))


def test_one_reviewer_has_every_concern_and_sees_only_the_fix_whose_own_fault_is_stopped(world):
    world.script(role="implement", output={"assumptions": ["The unit is days."]})
    world.script(role="review", round=2, lens="security", output={"findings": [finding(title="Door", file="b.txt")]})
    world.wave()
    [later] = world.calls(role="review", round=2)
    assert later["context"]["lens"] == "tests"
    assert later["context"]["lenses"] == list(LENSES)
    for part in (*LENSES.values(), "+# fixed"):
        assert part in later["prompt"]
    assert "+# leaf 2" not in later["prompt"]
    assert ["unit is days" in call["prompt"] for call in world.calls(role="review")] == [True, True, False, False]
    assert world.calls(role="skeptic", round=2)[0]["context"]["lens"] == "tests"
    assert [found["title"] for found in world.calls(role="fix", round=2)[0]["context"]["findings"]] == ["Door"]
    assert world.status()["lenses"]["combined"]["agent_calls"] == 2


def test_an_assumption_that_a_fix_outdates_is_replaced_and_the_others_stay(world):
    world.script(role="implement", output={"assumptions": ["The unit is days.", "Prices are cents."]})
    world.script(role="fix", output={"outdated_assumptions": ["The unit is days."], "assumptions": ["It is hours."]})
    world.wave()
    [fixer] = world.calls(role="fix")
    assert "The unit is days." in fixer["prompt"]
    [leaf] = world.status()["leaves"]
    assert leaf["assumptions"] == ["Prices are cents.", "It is hours."]


def test_a_large_fix_gets_every_lens_even_if_its_lines_look_like_headers(world):
    world.script(role="fix", write={"b.txt": "++ x\n" * 4})
    world.wave()
    assert lenses(world, 2) == [["security"], ["tests"]]


def test_a_users_prompt_that_knows_one_lens_is_asked_for_each(world):
    prompts = {"review.md": "{{ diff }}{{ lens }}: {{ focus }}", "contract.md": "Our own contract."}
    write(world.repo / ".orchestrator/prompts", prompts)
    world.wave()
    assert lenses(world, 2) == [["security"], ["tests"]]
    assert all(call["prompt"].startswith("Our own contract.") for call in world.calls())


@pytest.mark.parametrize(("below", "calls"), [(1, 2), (2, 1)])
def test_a_first_review_is_one_call_only_below_the_setting(world, below, calls):
    world.configure(review={"one_call_below": below})
    world.script(role="review")
    world.wave()
    assert len(lenses(world, 1)) == calls


def test_one_fault_that_two_lenses_word_apart_and_one_skeptic_reproduces_is_judged_once(world):
    small_workflow(world, lenses=LENSES, skeptics=["One.", "Two."])
    world.script(role="review", round=1, lens="security", output={"findings": [finding(title="In other words")]})
    shows = {"files": [], "command": "! grep leaf a.txt", "symptom": "leaf 2"}
    world.script(role="skeptic", output={"reproduction": shows})
    world.script(role="fix", write={"a.txt": "good\n"})
    world.wave()
    judges = [call for call in world.calls() if call["role"] not in ("implement", "review")]
    assert [call["role"] for call in judges] == ["skeptic", "fix", "verify"]
    assert all("In other words" in call["prompt"] for call in judges)
