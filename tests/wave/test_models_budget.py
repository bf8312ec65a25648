"""Budgets through the command line. Every answer of the scripted agent costs $0.01 and 940 tokens."""

import pytest

CALL = {"usd": 0.01, "tokens": 940}


def test_an_epics_budget_holds_across_lanes_retries_and_resumes(world):
    for leaf in (2, 3, 4):
        world.leaf(leaf, f"{leaf}.txt")
    world.script(role="review", output={"findings": "none"}, times=2)

    for calls in (7.5, 7.5, 14.5):
        world.configure(limits={"budget_usd": calls * CALL["usd"]})
        assert "has reached its budget" in world.wave(code=4).stderr
        assert len(world.calls()) == int(calls)

    world.configure(limits={"budget_usd": None})
    world.wave()
    assert len(world.calls()) == 3 * 6 + 2


@pytest.mark.parametrize("unit", CALL)
def test_a_leaf_at_its_own_budget_waits_while_the_others_land(world, unit):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.script(role="implement", leaf=2, output={"summary": 7}, times=2)
    world.configure(limits={f"leaf_budget_{unit}": 7 * CALL[unit]})

    for _ in range(2):
        assert f"leaf_budget_{unit}" in world.wave(code=4).stderr
        assert len(world.calls(leaf=2)) == 7
    assert world.states() == {2: "waiting", 3: "landed"}

    world.configure(limits={f"leaf_budget_{unit}": 8 * CALL[unit]})
    world.wave()
    assert len(world.calls(leaf=2)) == 8
