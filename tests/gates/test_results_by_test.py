"""Gates with a JUnit report: known failures, flaky tests, and a base that is red too."""

import pytest

from orchestrator.leaf.record import Change, LeafRecord
from orchestrator.views.posts import pull_request
from tests.support.reports import start_with_tests
from tests.support.repos import write
from tests.support.small_workflow import small_workflow


def leaf(world, number, test, text, **front):
    world.leaf(number, f"{test}.txt", **front)
    world.script(role="implement", leaf=number, write={f"{test}.txt": text})


def test_a_red_base_is_refused_with_the_setting_that_would_tolerate_it(world):
    start_with_tests(world, a="bad")
    world.leaf(2, "b.txt")
    assert 'known_failures = "tolerate"' in world.wave(code=2).stderr


def test_known_failures_only_shrink(world):
    start_with_tests(world, "tolerate", a="bad", c="bad")
    leaf(world, 2, "a", "good")
    leaf(world, 3, "a", "bad", blocked_by=[2])
    world.script(role="fix", shell="true")
    world.wave(code=1)
    assert world.states() == {2: "landed", 3: "failed"}
    prompt = world.calls(role="fix")[0]["prompt"]
    assert "FAILED t::a\n    it is bad" in prompt
    assert "t::c" not in prompt
    assert "a long log" not in prompt


@pytest.mark.long
def test_a_known_failure_does_not_hide_the_gates_after_it(world):
    start_with_tests(world, "tolerate", a="bad")
    world.configure(gates={"lint": "! grep BROKEN b.txt"})
    leaf(world, 2, "b", "BROKEN")
    world.script(role="fix", write={"b.txt": "mended"})
    world.wave()
    assert world.read("b.txt") == "mended"


@pytest.mark.parametrize("runs", ["1011110", "01110110"], ids=["seen at the start", "seen when the base is retried"])
def test_a_leaf_pays_nothing_for_a_test_that_is_flaky_on_the_target(world, runs):
    start_with_tests(world, a=f"runs {runs}")
    leaf(world, 2, "b", "new")
    done = world.wave()
    assert not world.calls(role="fix")
    assert "Flaky on the target: t::a" in done.stdout
    assert world.rows()[2]["flaky"] == ["t::a"]


@pytest.mark.long
def test_a_flaky_test_must_still_pass_once(world):
    start_with_tests(world, a="runs 10")
    leaf(world, 2, "a", "bad")
    world.script(role="fix", write={"a.txt": "good"})
    world.wave()
    assert world.read("a.txt") == "good"


def test_a_leaf_that_makes_a_steady_test_flaky_gets_a_finding_that_only_runs_close(world):
    start_with_tests(world)
    small_workflow(world, rounds=2)
    leaf(world, 2, "a", "runs 10")
    world.script(role="fix", round=1, write={"b.txt": "beside the point"})
    world.script(role="fix", round=2, write={"a.txt": "good"})
    world.wave()
    findings = [finding for call in world.calls(role="fix") for finding in call["context"]["findings"]]
    assert [(f["severity"], f["title"]) for f in findings] == [("major", "The change makes t::a flaky")] * 2
    assert not world.calls(role="verify")
    assert world.rows()[2]["deferred"] == []


@pytest.mark.long
def test_one_red_run_is_shown_and_costs_nothing(world):
    start_with_tests(world)
    leaf(world, 2, "a", "runs 1000000000")
    assert "red and green on one tree: t::a" in world.wave().stdout
    assert not world.calls(role="fix")


def test_the_gate_runs_again_after_a_fix_that_changes_nothing(world):
    start_with_tests(world)
    leaf(world, 2, "a", "runs 1100000000")
    world.script(role="fix", shell="true")
    world.wave()
    assert len(world.calls(role="fix")) == 1
    assert world.rows()[2]["flaky"] == ["t::a"]


@pytest.mark.parametrize("known_failures", ["refuse", "tolerate"])
def test_no_fix_is_paid_for_a_test_that_the_base_now_fails_too(world, known_failures):
    start_with_tests(world, known_failures, a="needs the network", c="bad" if known_failures == "tolerate" else "good")
    world.leaf(2, "b.txt")
    world.script(role="implement", write={"b.txt": "new", str(world.folder / "outage"): ""})
    assert "t::a" in world.wave(code=4).stderr
    assert world.states() == {2: "waiting"}

    (world.folder / "outage").unlink()
    world.wave()
    assert [call["role"] for call in world.calls()] == ["implement", "review"]


def test_no_fix_is_paid_when_an_outage_begins_between_two_gates_and_stops_the_base_at_the_first(world):
    outage = world.folder / "outage"
    second = f"if grep -q leaf b.txt; then touch {outage}; fi; ! test -e {outage}"
    world.configure(gates={"test": f"! test -e {outage}", "e2e": second})
    world.leaf(2, "b.txt")
    world.wave(code=4)
    assert not world.calls(role="fix")


@pytest.mark.long
def test_a_leaf_whose_base_stays_red_lands_once_the_target_is_mended(world):
    start_with_tests(world, a="needs the network")
    world.leaf(2, "b.txt")
    world.script(role="implement", write={"b.txt": "new", str(world.folder / "outage"): ""})
    world.wave(code=4)

    write(world.repo, {"a.txt": "good"})
    world.git("commit", "-m", "Do without the network", "a.txt")
    world.git("branch", "--force", world.target, "HEAD")
    world.wave()
    assert [call["role"] for call in world.calls()] == ["implement", "review"]


def test_the_pull_request_names_what_was_flaky():
    record = LeafRecord(1, 2, change=Change("base", "commit"), flaky=("t::a",))
    assert "## Flaky: both red and green on one tree\n\n- t::a" in pull_request(record)
