"""The live view, in a terminal emulator, and the forecast."""

import json
import re

import pytest

from tests.support.terminal import Terminal
from tests.support.world import finding, wait_until

COLOUR = re.compile(rb"\x1b\[(\d;)?3[1-6]m")


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}])
def test_the_live_view_shows_lanes_lenses_waits_and_spend_within_80_columns(world, env):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2], title="[red]Mend[/] \x1b]0;ran\x07 " + "very " * 30)
    world.leaf(4, "c.txt", blocked_by=[3])
    world.script(role="review", leaf=3, lens="tests", output={"findings": [finding("minor")]})
    world.script(role="review", leaf=3, lens="rules", wait_for="go")
    terminal = Terminal(["wave", 1, "--budget", 5], world.repo, env)
    frame = r"1/3 landed · cost \$0.11 of \$5.00 · about .* left\nlane 1  #3     \[red\]Mend\[/\] .*…\n"
    frame += r" +review .* ✓correctness ✓architecture ✓security !tests ·rules\n.*free\n.*free\nwaiting #4 +waits for #3"
    try:
        wait_until(lambda: re.search(frame, terminal.text), 60)
    finally:
        print(terminal.text)
        world.release("go")
    assert terminal.wait() == 0 and "Landed on orchestrator/epic-1: #2 #3 #4" in terminal.text
    assert "lane 1" not in terminal.text and terminal.screen.title == ""
    assert bool(COLOUR.search(terminal.written)) == (not env)


def test_the_forecast_rests_on_assumptions_and_then_on_this_repositorys_leaves(world):
    for n in range(2, 7):
        world.leaf(n, f"{n}.txt")

    def forecast():
        return json.loads(world.run("plan", 1, "--json").stdout)["forecast"]

    first = forecast()
    assert first["calls"][0] == 30 < first["calls"][1] and first["cost_usd"] is None and "assum" in first["basis"]
    world.configure(agents={"default": {"model": "m"}}, prices={"m": {"input": 3, "output": 15}})
    assert 0 < forecast()["cost_usd"][0] < forecast()["cost_usd"][1]
    world.wave("--only", 2, "--only", 3, "--only", 4)
    later = forecast()
    assert (later["calls"], later["cost_usd"]) == ([12, 12], [0.12, 0.12]) and "3 leaves" in later["basis"]
