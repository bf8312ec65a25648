"""What a release stored beside its runs still counts: audit state, baselines, records, the bus log and branches."""

import json
import shutil

import pytest

from tests.calibration.past import calibrate, one_fix
from tests.support.audits import audit, fault, with_code
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

pytestmark = pytest.mark.long


def test_an_audit_goes_on_from_the_state_that_the_release_left(world, release):
    with_code(world).script(role="audit", domain="security", output={"findings": [fault()]})
    release.run(world, "audit")

    manifest = audit(world)

    assert [finding["fate"] for finding in manifest["findings"]] == ["confirmed"]
    assert manifest["trend"] == {"since": "audit-1", "new": [], "gone": []}
    assert manifest["agent_calls"] == 0


def test_its_baseline_allows_what_it_allowed_and_no_more(world, release):
    commit(world.repo, {"old.py": "import os  # noqa\n"})
    world.run("scan", code=1)
    release.run(world, "scan", "--update-baseline")
    world.run("scan")
    commit(world.repo, {"new.py": "import re  # noqa\n"})
    assert "new.py" in world.run("scan", code=1).text


def test_its_verify_record_is_current_and_is_not_paid_for_again(world, release):
    small_workflow(world)
    world.leaf(2, "a.txt")
    release.run(world, "wave", 1, "--verify")
    paid = len(world.calls())
    checked = json.loads(world.run("verify", 1, "--check", "--json").stdout)
    assert checked == {"current": True, "holds": True, "changes": []}
    world.run("verify", 1)
    assert len(world.calls()) == paid


def test_its_calibration_is_not_paid_for_again(world, release):
    if not (release.root / "docs/calibration.md").exists():
        pytest.skip("this release has no `calibrate`")
    one_fix(world)
    released = json.loads(release.run(world, "calibrate", "--json").stdout)
    paid = len(world.calls())
    today = calibrate(world)
    assert released["author"]["tried"] == 1
    assert today["author"] == released["author"]
    assert today["review"] == released["review"]
    assert len(world.calls()) == paid


def test_a_message_in_its_bus_log_is_delivered(world, release):
    for actor in ("me", "you"):
        release.run(world, "bus", "register", "--actorId", actor)
    release.run(world, "bus", "send", "--from", "me", "--to", "you", "--text", "Sent before the upgrade")
    assert "Sent before the upgrade" in world.run("bus", "inbox", "--actorId", "you").stdout


def test_its_trailers_and_branches_stand_in_for_a_lost_state_folder(world, release):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])
    world.script(role="review", leaf=3, times=3, exit=75)
    release.run(world, "wave", 1, code=4)
    shutil.rmtree(world.state)
    world.wave()
    assert world.landed() == [2, 3]
    assert [call["leaf"] for call in world.calls(role="implement")] == [2, 3]


def test_a_follow_up_that_it_filed_just_before_a_kill_is_not_filed_twice(world, release):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.script(role="review", round=1, output={"findings": [finding()]})
    world.script(role="verify", output={"holds": False})
    world.finish(release.start_with_fuse(world, "after writing 3.md 1", "wave", 1), code=-9)
    paid = len(world.calls())
    world.wave()
    assert sorted(path.name for path in world.issues.glob("*.md")) == ["1.md", "2.md", "3.md"]
    assert world.rows()[2]["deferred"] == [3]
    assert len(world.calls()) == paid


def test_the_budget_that_it_was_given_still_binds(world, release):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.script(role="implement", usage={"cost_usd": 2})
    release.run(world, "wave", 1, "--budget", 1, code=4)
    world.wave(code=4)
    assert [call["role"] for call in world.calls()] == ["implement"]
    world.wave("--budget", 20)
    assert world.landed() == [2]
