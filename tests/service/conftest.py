import json

import pytest

LABEL = ["orchestrator"]


@pytest.fixture
def served(world):
    """A world with a budget, quick polls and a `[notify]` command, whose notices `told` gives."""
    notices = world.folder / "notices"
    notices.touch()
    world.configure(forge={"poll_s": 0.1}, limits={"daily_budget_usd": 100}, notify={"command": f"cat >> {notices}"})

    def told(event):
        return [each for each in map(json.loads, notices.read_text().splitlines()) if each["event"] == event]

    def single(number, labels=LABEL, **front):
        world.issue(number, f"Issue {number}", "Do it.", files=[f"f{number}.txt"], labels=labels, **front)

    world.told, world.single = told, single
    world.overview = lambda: json.loads(world.run("status", "--json").stdout)
    world.log = lambda process: process.log.with_suffix(".out").read_text()
    return world
