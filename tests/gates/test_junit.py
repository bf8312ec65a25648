"""Reports as real runners write them."""

import shutil
import subprocess
import sys

import pytest

from orchestrator.gates.reports import read_reports, report_stamps
from tests.support.repos import write

ONE = '<testsuite><testcase classname="a" name="{}"/></testsuite>'


def run(folder, *argv):
    env = {"HOME": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(argv, cwd=folder, env=env, capture_output=True, check=False)
    return {test.id: test for test in read_reports(folder, "report.xml", {}).tests}


def test_pytests_report_gives_each_outcome(tmp_path):
    cart = (
        "import pytest\n"
        "def test_sum(): pass\n"
        "def test_rounding(): assert 1 == 2\n"
        "def test_later(): pytest.skip()\n"
        "def test_db(database): pass\n"
    )
    write(tmp_path, {"tests/test_cart.py": cart, "tests/test_gone.py": "import gone\n"})
    tests = run(tmp_path, sys.executable, "-m", "pytest", "--continue-on-collection-errors", "--junitxml=report.xml")
    assert {name: test.outcome for name, test in tests.items()} == {
        "tests.test_gone": "error",
        "tests.test_cart::test_sum": "passed",
        "tests.test_cart::test_rounding": "failed",
        "tests.test_cart::test_later": "skipped",
        "tests.test_cart::test_db": "error",
    }
    assert "assert 1 == 2" in tests["tests.test_cart::test_rounding"].message


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_nodes_tests_have_ids_that_hold_in_any_worktree_and_a_failure_wins(tmp_path):
    start = "const {test, describe} = require('node:test');"
    files = {
        "a.test.js": start + "test('adds', () => {}); describe('cart', () => { test('adds', () => {}) })",
        "b.test.js": start + "test('adds', () => { throw new Error('no') })",
        "c.test.js": "require('./gone')",
    }
    write(tmp_path, files)
    tests = run(
        tmp_path, shutil.which("node"), "--test", "--test-reporter=junit", "--test-reporter-destination=report.xml"
    )
    outcomes = {name: test.outcome for name, test in tests.items()}
    assert outcomes == {"test::adds": "failed", "test::cart > adds": "passed", "test::c.test.js": "failed"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_colours_and_control_characters_in_a_failure_do_not_spoil_the_report(tmp_path):
    write(tmp_path, {"a.test.js": r"require('node:test')('adds', () => { throw Error('off by \x1b[31mone\x00') })"})
    tests = run(
        tmp_path, shutil.which("node"), "--test", "--test-reporter=junit", "--test-reporter-destination=report.xml"
    )
    assert tests["test::adds"].message.startswith("off by one\n")


def test_only_reports_that_this_run_wrote_are_read(tmp_path):
    write(tmp_path, {"out/old.xml": ONE.format("old")})
    before = report_stamps(tmp_path, "**/*.xml")
    assert read_reports(tmp_path, "**/*.xml", before).tests is None
    write(tmp_path, {"out/deep/new.xml": ONE.format("new")})
    assert [test.id for test in read_reports(tmp_path, "**/*.xml", before).tests] == ["out/deep/new.xml: a::new"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_with_a_byte_order_mark_reads_the_same(tmp_path, encoding):
    (tmp_path / "r.xml").write_text(ONE.format("é"), encoding)
    assert [test.id for test in read_reports(tmp_path, "r.xml", {}).tests] == ["a::é"]


@pytest.mark.parametrize("text", ["", "<testsuite><testcase", "<project/>"])
def test_one_broken_report_leaves_the_run_without_any(tmp_path, text):
    write(tmp_path, {"a.xml": ONE.format("fine"), "b.xml": text})
    assert read_reports(tmp_path, "*.xml", {}).tests is None


def test_a_link_out_of_the_worktree_is_not_followed(tmp_path):
    write(tmp_path, {"private.xml": ONE.format("secret"), "tree/a.txt": ""})
    (tmp_path / "tree/r.xml").symlink_to(tmp_path / "private.xml")
    assert read_reports(tmp_path / "tree", "r.xml", {}).tests is None
