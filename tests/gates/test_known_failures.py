"""When tests that fail on the target excuse a red gate."""

import pytest

from orchestrator.gates.junit import TestResult
from orchestrator.gates.known_failures import grandfathered, judged
from orchestrator.gates.results import GateResult
from orchestrator.git.repository import Git
from tests.support.repos import git, make_repo, write

CART = "def test_old(): ...\n"
FILES = {"tests/test_cart.py": CART + "def test_sum(): ...\n", "tests/test_tax.py": "def test_sum(): ...\n"}
OLD, SUM, TAX = "tests.test_cart::test_old", "tests.test_cart::test_sum", "tests.test_tax::test_sum"
BASE = {OLD: "failed", SUM: "passed", TAX: "passed"}


def red_run(outcomes, command="pytest", output="", exit_code=1):
    tests = None if outcomes is None else tuple(TestResult(*pair) for pair in outcomes.items())
    return GateResult("test", command, False, output, 1.0, exit_code=exit_code, tests=tests)


@pytest.fixture
def judge(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)

    def judge(result, edits=None, base=BASE):
        write(repo, edits or {})
        git(repo, "commit", "-a", "--allow-empty", "-m", "A change")
        ours = Git(repo)
        return judged(result, grandfathered(red_run(base)), ours, ours.resolve("HEAD~"), ours.resolve("HEAD"))

    return judge


def test_the_same_failures_are_tolerated(judge):
    assert judge(red_run(BASE)).passed


def test_a_new_failure_is_the_only_one_to_mend(judge):
    result = judge(red_run(BASE | {SUM: "failed"}))
    assert not result.passed
    assert result.culprits == (SUM,)


@pytest.mark.parametrize(
    ("result", "why"),
    [
        (red_run(None), "no report"),
        (red_run(BASE, exit_code=None), "to its end"),
        (red_run(BASE, exit_code=3), "exits with 3"),
        (red_run(BASE | {OLD: "passed"}), "no failing test"),
        (red_run(BASE | {SUM: "skipped"}), SUM),
        (red_run({OLD: "failed", TAX: "passed"}), SUM),
    ],
)
def test_a_run_that_its_report_does_not_explain_is_red(judge, result, why):
    result = judge(result)
    assert not result.passed
    assert why in result.not_tolerated


def test_a_deleted_test_need_not_run(judge):
    assert judge(red_run({OLD: "failed", TAX: "passed"}), {"tests/test_cart.py": CART}).passed


def test_deleting_a_test_does_not_excuse_its_namesake_in_another_file(judge):
    result = judge(red_run({OLD: "failed"}), {"tests/test_cart.py": CART})
    assert result.not_tolerated.endswith(f"did not run: {TAX}")


def test_a_parameter_may_be_taken_from_a_test_whose_file_changed(judge):
    after = {OLD: "failed", f"{TAX}[case0]": "passed"}
    base = after | {f"{TAX}[case1]": "passed"}
    assert not judge(red_run(after), base=base).passed
    assert judge(red_run(after), {"tests/test_tax.py": "def test_sum(case): ...\n"}, base).passed


def test_a_known_failure_does_not_cover_a_second_test_with_its_id(judge):
    tests = (TestResult(OLD, "failed", more_red=1), TestResult(SUM, "passed"), TestResult(TAX, "passed"))
    assert not judge(GateResult("test", "node --test", False, "", 1.0, exit_code=1, tests=tests)).passed


@pytest.mark.parametrize(
    "result",
    [
        red_run(BASE, output="!!!!!!!! stopping after 1 failures !!!!!!!!"),
        red_run(BASE, output="!!!!!!!! Interrupted: 1 error during collection !!!!!!!!", exit_code=2),
        red_run(BASE, command="vitest run --bail 1"),
        red_run({OLD: "failed"}),
    ],
)
def test_a_target_whose_failures_hide_its_other_tests_is_red(result):
    assert not grandfathered(result).passed
