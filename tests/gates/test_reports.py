"""What a run's reports say of it: samples from real runners, the identity of a test, and the worse signal."""

import shutil
import time
from pathlib import Path

import msgspec
import pytest

from orchestrator.gates.junit import TestResult
from orchestrator.gates.known_failures import grandfathered, judged
from orchestrator.gates.reports import read_reports
from orchestrator.gates.results import GateResult
from tests.support.reports import start_with_tests
from tests.support.repos import write

SAMPLES = Path(__file__).parents[1] / "data" / "reports"
ONE = '<testsuite><testcase classname="a" name="b">{}</testcase></testsuite>'
NODE = "node --test --test-reporter=junit --test-reporter-destination=report.xml"
SPEC = " --test-reporter=spec --test-reporter-destination=stdout"
PARENTS = """const { test, describe, it, after } = require("node:test");
test("known", () => { throw Error("<![CDATA[a]]> \\uffff") });
test('the "limit"', async (t) => { await t.test("child", () => {}); throw Error("parent") });
describe("hooked", () => { it("fine", () => {}); after(() => { throw Error("hook") }) });
describe("sound", () => { it("fine", () => {}) });
test("later", {todo: true}, () => { throw Error("not yet") });
"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def outcomes(tests):
    return {test.id: test.outcome for test in tests}


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("mocha.xml", {"paint::plain": "passed", "paint::red": "failed", "paint::later": "skipped"}),
        ("vitest.xml", {"a.test.js::hooked": "failed", "a.test.js::paint > later": "skipped"}),
        ("jest.xml", {"a.test.js::paint > plain": "passed", "a.test.js::paint > red": "failed"}),
    ],
)
def test_a_message_with_characters_that_xml_forbids_spoils_nothing(sample, expected):
    assert expected.items() <= outcomes(read_reports(SAMPLES, sample, {}).tests).items()


@pytest.mark.parametrize(
    ("sample", "test"), [("nextest.xml", "shop::queue::drains"), ("pytest-rerunfailures.xml", "test_q::test_drains")]
)
def test_a_runners_own_retry_is_a_flake(bench, sample, test):
    bench.configure(gates={"test": {"run": "true", "junit": "report.xml"}})
    [result] = bench.gates(test=f"cp {SAMPLES / sample} report.xml")
    assert result.passed
    assert result.flakes == (test,)


def test_gos_events_give_results_by_test():
    report = read_reports(SAMPLES, "go.log", {})
    assert {name.removeprefix("example.com/shop/"): outcome for name, outcome in outcomes(report.tests).items()} == {
        "broken": "error",
        "cart::TestSum": "passed",
        "cart::TestLater": "skipped",
        "cart::TestTax": "failed",
        "cart::TestTax/low_rate": "passed",
        "cart::TestTax/high_rate": "failed",
        "dies::TestExits": "error",
    }
    assert "cart_test.go:5: off by one" in [test.message for test in report.tests]
    assert "undefined: Missing" in report.log
    assert "died" in report.gap


def test_cargos_output_gives_results_by_test():
    report = read_reports(SAMPLES, "cargo.log", {})
    assert outcomes(report.tests) == {
        "shop (src/lib.rs)::tests::adds": "passed",
        "shop (src/lib.rs)::tests::later": "skipped",
        "shop (src/lib.rs)::tests::refuses": "passed",
        "shop (src/lib.rs)::tests::rounds": "failed",
        "shop (tests/cart.rs)::adds": "passed",
        "shop (tests/dies.rs)": "error",
        "shop (tests/queue.rs)::drains": "failed",
        "shop (doc)::src/lib.rs - add": "passed",
    }
    [message] = [test.message for test in report.tests if test.id.endswith("rounds")]
    assert message.startswith("assertion `left == right` failed: off by one\n")


def test_a_build_that_fails_gives_no_tests_and_its_words(tmp_path):
    write(tmp_path, {"r.log": "error[E0425]: cannot find function `add`\n"})
    report = read_reports(tmp_path, "r.log", {})
    assert report.tests is None
    assert "E0425" in report.log


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ('<testsuite><testcase name="b" status="notrun"/></testsuite>', {"b": "skipped"}),
        ('<testsuite><testcase name="b" status="disabled"/></testsuite>', {"b": "skipped"}),
        ('<testsuite name="s"><error/><testcase name="b"/></testsuite>', {"s": "error", "b": "passed"}),
        ('<testsuite name="s" errors="1"><testcase name="b"/></testsuite>', {"s": "error", "b": "passed"}),
        (ONE.format("<failure><![CDATA[a]]> b]]></failure>"), {"a::b": "failed"}),
        (ONE.format("<failure/><rerunFailure/>"), {"a::b": "failed"}),
    ],
)
def test_other_forms_of_an_outcome(tmp_path, xml, expected):
    write(tmp_path, {"r.xml": xml})
    assert outcomes(read_reports(tmp_path, "r.xml", {}).tests) == expected


@needs_node
def test_nodes_parents_and_hooks_fail_by_name_and_a_todo_does_not(bench):
    bench.commit({"a.test.js": PARENTS})
    bench.configure(gates={"test": {"run": "true", "junit": "report.xml", "known_failures": "tolerate"}})
    [result] = bench.gates(test=NODE + SPEC)
    assert set(result.culprits) == {"test::known", "test::the &quot;limit&quot;", "test::hooked"}
    assert not result.unexplained
    assert "--test-reporter=spec" in bench.gates(test=NODE)[0].unexplained


def test_an_error_that_vitest_only_prints_is_a_failure_of_its_own(bench):
    bench.configure(gates={"test": {"run": "true", "junit": "report.xml"}})
    said = "Vitest caught 1 unhandled error during the test run."
    [result] = bench.gates(test=f"cp {SAMPLES}/vitest.xml report.xml; echo {said}; false")
    assert "an unhandled error" in result.culprits


@pytest.mark.parametrize(
    "said",
    [
        "FAIL Required test coverage of 90% not reached. Total coverage: 75.00%",
        'Jest: "global" coverage threshold for lines (90%) not met: 50%',
        "ERROR: Coverage for lines (50%) does not meet global threshold (90%)",
    ],
)
def test_a_missed_coverage_threshold_is_a_failure_beside_a_known_one(bench, said):
    bench.configure(gates={"test": {"run": "true", "junit": "report.xml"}})
    [result] = bench.gates(test=f"echo '{ONE.format('<failure/>')}' > report.xml; echo '{said}'; false")
    assert result.culprits == ("a::b", "a coverage threshold")


def test_a_tests_id_names_its_gate_and_its_report(bench):
    report = f"mkdir -p x y; echo '{ONE.format('')}' | tee r.xml x/r-20260101120000.xml y/TEST-a.xml"
    bench.configure(gates={"unit": {"run": report, "junit": "r.xml"}, "e2e": {"run": report, "junit": "*/*.xml"}})
    tests = [test for result in bench.gates(unit=report, e2e=report) for test in result.tests]
    assert [test.id for test in tests] == ["a::b", "e2e: x/r-#.xml: a::b", "e2e: y: a::b"]
    assert {test.name for test in tests} == {"a::b"}


def test_a_result_that_a_release_stored_opens():
    assert msgspec.json.decode('["a::b", "failed", "why", 1]', type=TestResult).name == "a::b"


@pytest.mark.parametrize("beside", ["", "<testsuite"], ids=["alone", "beside a broken report"])
def test_a_report_that_lists_a_failure_is_red_whatever_the_exit_status(bench, beside):
    bench.configure(gates={"test": {"run": "true", "junit": "*.xml"}})
    [result] = bench.gates(test=f"echo '{ONE.format('<failure/>')}' > a.xml; echo '{beside or ONE}' > b.xml")
    assert not result.passed


def test_a_change_that_ends_the_runner_with_0_before_its_report_does_not_land(world):
    start_with_tests(world, a="good")
    world.leaf(2, "run.py")
    world.script(role="implement", write={"run.py": "raise SystemExit(0)\n"})
    world.wave(code=1)
    assert "wrote no report" in world.rows()[2]["reason"]


def start_with_a_task_runner(world):
    """It tests `pay` only if the last commit has changed it."""
    start_with_tests(world)
    write(world.repo, {"pay/a.txt": "good", "pay/hook.sh": "true\n"})
    world.git("add", "pay")
    world.git("commit", "-m", "Add a package")
    command = "git diff --quiet HEAD~ -- pay || (cd pay && . ./hook.sh && python -IS ../run.py .)"
    world.configure(gates={"test": {"run": command, "junit": "*/report.xml"}})


@pytest.mark.long
def test_a_leaf_that_touches_no_package_needs_no_report(world):
    start_with_a_task_runner(world)
    world.leaf(2, "notes.md")
    world.script(role="implement", write={"notes.md": "Notes\n"})
    world.wave()
    assert not world.calls(role="fix")


@pytest.mark.long
@pytest.mark.parametrize("base_has_a_report", [True, False])
def test_a_leaf_that_ends_its_packages_run_with_0_does_not_land(world, base_has_a_report):
    start_with_a_task_runner(world)
    if not base_has_a_report:
        world.git("commit", "--allow-empty", "-m", "Touch nothing")
    world.leaf(2, "pay/hook.sh")
    world.script(role="implement", write={"pay/hook.sh": "exit 0\n"})
    world.wave(code=1)
    assert "wrote no report" in world.rows()[2]["reason"]


@pytest.mark.long
def test_a_runner_that_has_stopped_writing_reports_is_not_taken_for_a_task_runner(world):
    start_with_tests(world, a="good")
    broken = world.folder / "broken"
    world.configure(gates={"test": {"run": f"test -e {broken} || python -IS run.py .", "junit": "report.xml"}})
    world.leaf(2, "notes.md")
    world.script(role="implement", shell=f"touch {broken} notes.md")
    assert "wrote no report" in world.wave(code=4).stderr


def test_known_failures_and_deleted_tests_cost_linear_time(bench):
    def cost(count):
        names = [f"test {number} works" for number in range(count)]
        base = bench.commit({"all.js": "\n".join(names)})
        commit = bench.commit({"all.js": ""})
        red = (TestResult("t::ok", "passed"), *(TestResult(f"t::red{number}", "failed") for number in range(count)))
        before = (*red, *(TestResult(f"t::{name}", "passed") for name in names))
        started = time.process_time()
        on_base = grandfathered(GateResult("test", "run", False, "", 0, exit_code=1, tests=before))
        assert judged(
            GateResult("test", "run", False, "", 0, exit_code=1, tests=red), on_base, bench.git, base, commit
        ).passed
        return time.process_time() - started

    small, large = cost(1500), cost(15_000)
    assert large < 14 * small
