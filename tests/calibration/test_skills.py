"""Scripted agents of known skill get the scores that they should, on the demo's sample."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from orchestrator.commands.demo.sample import SAMPLE
from orchestrator.commands.demo.sample_history import with_history
from orchestrator.core.loading import load_project
from tests.calibration.past import SUITE, calibrate
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow

pytestmark = pytest.mark.long


@pytest.fixture
def shop(world):
    shutil.copytree(SAMPLE / "repo", world.repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    world.git("add", "shop", "tests")
    commit(world.repo, {".gitignore": "/report.xml\n/orchestrator.toml\n/.orchestrator/\n"}, "Open the shop")
    small_workflow(world)
    agent = {"command": [sys.executable, "-I", "-S", str(SAMPLE / "skilled_agent.py")]}
    gate = {"run": SUITE, "junit": "report.xml"}
    world.configure(gates={"test": gate}, proof={"budget_s": 0}, agents={"default": agent})
    with_history(load_project(folder=world.repo))
    return world


def measure(shop, skill, *args):
    shop.configure(agents={"default": {"model": skill}})
    return calibrate(shop, *args)


@pytest.mark.parametrize(
    ("skill", "solved", "passed_wrong", "stopped", "false_alarms", "told_apart"),
    [
        ("perfect", 2, 0, 2, 0, 2),
        ("idle", 0, 0, 0, 0, 0),
        ("blind", 0, 2, 0, 0, 0),
        ("half", 1, 1, 1, 0, 1),
        ("objector", 2, 0, 1, 2, 0),
    ],
)
def test_a_known_skill_gets_its_scores(shop, skill, solved, passed_wrong, stopped, false_alarms, told_apart):
    result = measure(shop, skill, "--cases", 2)

    assert [case["defect"] for case in result["cases"]] == ["partial", "undone"]
    assert result["author"] == {"tried": 2, "solved": solved, "passed_wrong": passed_wrong}
    assert result["review"] == {"defects": 2, "stopped": stopped, "sound": 2, "false_alarms": false_alarms}
    assert result["rates"]["told_apart"]["count"] == told_apart
    assert result["lenses"]["correctness"]["only"] == told_apart
    assert result["solved_but_held"] == (2 if skill == "objector" else 0)


def test_a_run_is_compared_with_the_latest_other_or_with_the_one_that_is_named(shop):
    perfect = measure(shop, "perfect", "--cases", 1)
    blind = measure(shop, "blind", "--cases", 1)
    idle = measure(shop, "idle", "--cases", 1)
    text = shop.run("calibrate", "--cases", 1, "--compare", perfect["run"]).stdout

    assert perfect["comparison"] is None
    assert idle["comparison"]["run"] == blind["run"]
    assert f"Against run {perfect['run']} (command perfect)" in text
    assert "Bugs solved 0 of 1 1 of 1 within chance (p = 1)" in " ".join(text.split())
    assert perfect["run"] in shop.run("calibrate", "--compare", "nope", code=2).stderr

    page = Path(idle["page"]).read_text()
    assert "within chance" in page
    assert "the diff is empty" in page
    assert "Mend it." in page, "the failure's transcript"


def test_what_the_trials_cost_feeds_the_forecasts_for_the_same_models(shop):
    def forecast():
        return json.loads(shop.run("plan", "epic-1", "--json").stdout)["forecast"]

    shop.leaf(2, "a.txt")
    shop.leaf(3, "b.txt")
    result = measure(shop, "perfect", "--cases", 3)

    # Each author trial is a scout, an author and a lens, at a cent each.
    assert result["cost_per_solved_usd"] == 0.03
    assert forecast()["cost_usd"] == [0.06, 0.06]
    assert "3 past bugs that `calibrate` gave" in forecast()["basis"]
    # A review is a lens, and for a defect a skeptic too.
    assert calibrate(shop, "--dry-run", "--cases", 4)["forecast"]["cost_usd"] == [0.05, 0.07]

    shop.configure(agents={"default": {"model": "another"}})
    assert forecast()["cost_usd"] is None


def test_the_demo_compares_two_agents(world):
    said = " ".join(world.run("demo", "--calibrate", "--dir", world.folder / "demo").stdout.split())

    assert "Bugs solved 2 of 2 1 of 2 within chance" in said
    assert "Defect and fix told apart 2 of 2 1 of 2 within chance" in said
