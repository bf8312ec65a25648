"""The command line as a whole, and the demo."""

import json
import re
import subprocess
import sys

from orchestrator.core.version import VERSION
from tests.support.repos import git


def test_version_and_completion(world):
    assert world.run("--version").stdout == f"orchestrator {VERSION}\n"
    asking = {"_ORCHESTRATOR_COMPLETE": "complete_bash", "COMP_WORDS": "orchestrator re", "COMP_CWORD": "1"}
    assert world.run(env=asking).stdout.split() == ["report", "replay", "revert", "remember", "review"]


def test_the_demo_lands_its_epic_and_shows_all_that_it_promises(world):
    folder, elsewhere = world.folder / "demo", world.folder / "another-bus"
    said = world.run("demo", "--dir", folder, env={"GAIA_INTERAGENT_DATA_DIR": str(elsewhere)}).stdout
    for part in ("scripted", "overloaded", "plan     CSV; HTML", "refuted:", "fixed:", "deferred filed #12", "init"):
        assert part in said
    assert re.search(r"#10 +closed +already done", said)
    assert re.search(r"(?s)#11 +question.*11.comments/answer.md.*#11 +replay +its question was answered", said)
    assert re.search(r"#\d+ +stacked +on #\d+", said)
    assert not elsewhere.exists() and (folder / "report.html").exists()
    status = json.loads(world.run("status", 1, "--json", cwd=folder / "shop").stdout)
    assert [leaf["state"] for leaf in status["leaves"]] == ["landed"] * 8 + ["closed", "landed"]

    assert [leaf["proof"]["verdict"] for leaf in status["leaves"] if leaf["proof"]] == ["proven"] * 9
    assert re.search(r"#8 +proof +unproven", said)
    assert [leaf["id"] for leaf in status["leaves"] if leaf["reproduced"]] == [5]
    assert "My reproduction passes" in (folder / "report.html").read_text()

    git(folder / "shop", "checkout", "orchestrator/epic-1", "--", "tests")
    suite = [sys.executable, "-m", "unittest"]
    before = subprocess.run(suite, cwd=folder / "shop", capture_output=True, text=True)
    assert "failures=10" in before.stderr, "each leaf's tests must show a real bug"
    assert "not an empty folder" in world.run("demo", "--dir", folder, code=2).stderr


def loaded_by(world, command):
    argv = [sys.executable, "-X", "importtime", "-m", "orchestrator", command, "1"]
    done = subprocess.run(argv, cwd=world.repo, capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +([\w.]+)$", done.stderr, re.M))


def test_a_plain_wave_and_its_status_load_no_slow_library(world):
    world.leaf(2, "a.txt")
    assert "networkx" not in loaded_by(world, "wave")
    assert world.landed() == [2]
    loaded = loaded_by(world, "status")
    assert "orchestrator.views.status" in loaded
    assert not loaded & {"asyncio", "jinja2", "git", "networkx"}
