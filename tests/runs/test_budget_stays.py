"""A `--budget` binds every later command on its epic."""

import pytest

from tests.support import person


@pytest.fixture
def paused(world):
    """Leaf 2 has landed for $0.02, and the author of leaf 3 has spent the rest of a budget of $1."""
    person.use_short_workflow(world)
    world.leaf(2, "two.txt")
    world.leaf(3, "three.txt", blocked_by=[2])
    world.script(role="implement", leaf=3, usage={"input_tokens": 900, "output_tokens": 40, "cost_usd": 1})
    world.wave("--budget", 1, code=4)
    return world


@pytest.mark.parametrize("command", ["wave", "verify"])
def test_a_later_command_keeps_to_the_budget(paused, command):
    calls = len(paused.calls())
    assert "budget" in paused.run(command, 1, code=4).text
    assert len(paused.calls()) == calls


def test_another_budget_replaces_it(paused):
    paused.wave("--budget", 2)
    assert paused.landed() == [2, 3]


def test_a_changed_setting_replaces_it(paused):
    paused.configure(limits={"budget_usd": 2})
    paused.wave()
    assert paused.landed() == [2, 3]
