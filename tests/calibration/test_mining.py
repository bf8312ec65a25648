import pytest

from tests.calibration.past import BUG, MENDED, SUITE, calibrate, checking, fix_the_fee, one_fix, start
from tests.support.repos import commit


def test_a_dry_run_lists_the_cases_with_a_forecast_and_calls_no_agent(world):
    fix = one_fix(world)
    world.configure(agents={"default": {"model": "m"}}, prices={"m": {"input": 3, "output": 15}})

    result = calibrate(world, "--dry-run")
    text = world.run("calibrate", "--dry-run").stdout

    assert [(case["commit"], case["tests"]) for case in result["cases"]] == [(fix, ["tests.test_limit.T::test_it"])]
    assert result["forecast"]["trials"] == 3
    assert 0 < result["forecast"]["cost_usd"][0] < result["forecast"]["cost_usd"][1]
    assert "fails without it: tests.test_limit.T::test_it" in text
    assert "Forecast for 3 trials: 4 to " in text
    assert "Too few cases: the last 2 commits give 1 of the 15 wanted" in text
    assert "a model may have seen these fixes" in " ".join(text.split())
    assert world.calls() == []


def test_it_stops_at_the_number_wanted_and_keeps_what_it_found(world):
    runs = world.folder / "runs"
    start(world, {"tax.py": "RATE = 1\n"})
    world.configure(gates={"test": {"run": f"echo >> {runs}; {SUITE}"}})
    fix_the_fee(world)
    newest = commit(world.repo, {"tax.py": "RATE = 2\n", "tests/test_tax.py": checking("tax", "tax.RATE == 2")})

    first = calibrate(world, "--dry-run", "--cases", 1)
    runs.unlink()
    commit(world.repo, {"README.md": "Later work.\n"})
    again = calibrate(world, "--dry-run", "--cases", 1)

    assert [case["commit"] for case in first["cases"]] == [newest]
    assert again["cases"] == first["cases"]
    assert not runs.exists()


def test_a_history_with_no_case_says_why_each_commit_was_passed_over(world):
    start(world, {"a.py": "X = 1\n", "b.py": "X = 1\n", "c.py": "X = 1\n", "d.py": "X = 1\n"})
    count = world.folder / "count"
    every_other_run = f"d.X == 2 or (f := open({str(count)!r}, 'a')).write('.') and f.tell() % 2 == 0"
    commit(world.repo, {"a.py": "X = 1\nNEW = 2\n", "tests/test_a.py": checking("a", "a.NEW")})
    commit(world.repo, {"b.py": "X = 2\n", "tests/test_b.py": checking("b", "b.X")})
    commit(world.repo, {"c.py": "X = 2\n", "tests/test_c.py": checking("c", "c.X > 1")})
    commit(world.repo, {"c.py": "X = 3\n"})
    commit(world.repo, {"d.py": "X = 2\n", "tests/test_d.py": checking("d", every_other_run)})

    said = " ".join(world.run("calibrate", code=1).stdout.split())

    assert "give 0 of the 15 wanted" in said
    assert "1 because its tests need a new name" in said
    assert "1 because no test fails without it" in said
    assert "2 because it does not revert cleanly" in said
    assert "1 because its tests fail only now and then" in said
    assert world.calls() == []


@pytest.mark.parametrize("junit", ["report.xml", None])
def test_a_partial_fix_lacks_a_hunk_that_only_the_hidden_tests_need(world, junit):
    gap = "\n\n\n\n"
    start(world, {"fees.py": f"{BUG}{gap}LOW = 5\n"})
    world.configure(gates={"test": {"junit": junit}}, proof={"gate": "test"})
    # Without the last hunk an old test fails too, so the gates would stop that defect before any review.
    mended = MENDED.replace("else 5", "else FEE")
    fix_the_fee(world, files={"fees.py": f"{mended}{gap}FEE = 5\n"})

    result = calibrate(world)

    assert result["cases"][0]["defect"] == "partial"
    defect = world.calls(role="review")[-2]["prompt"]
    assert "+FEE = 5" in defect
    assert "cents >= 50" not in defect


def test_it_asks_which_gate_runs_the_tests(world):
    assert "`[proof] gate`" in world.run("calibrate", code=2).stderr


def test_a_red_base_is_refused_until_it_is_green(world):
    one_fix(world)
    outage = world.folder / "outage"
    outage.touch()
    world.configure(gates={"test": {"run": f"test ! -e {outage} && {SUITE}"}})

    assert "`test` is red on main" in world.run("calibrate", "--dry-run", code=2).stderr
    outage.unlink()
    assert len(calibrate(world, "--dry-run")["cases"]) == 1
