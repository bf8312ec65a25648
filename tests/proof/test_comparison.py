"""What is read from runs on mixed trees, from a file's path, and from its hunks."""

import pytest

from orchestrator.core.issues import Issue
from orchestrator.core.paths.file_kinds import kind_of
from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.proof import accounting, comparison
from orchestrator.proof.comparison import fails_before, is_proof, notices
from orchestrator.proof.definitions import altered_helpers, definitions_in
from orchestrator.proof.hunks import code_of, undone_hunks

KINDS = {
    "test": "tests/data/a.md conftest.py a/test_b.py a_test.go a.test.ts src/__snapshots__/a.snap src/FooTest.java",
    "source": "a.py src/latest.py contest.js docs/conf.py data/words.txt src/lib.rs history.py",
    "prose": "README.md docs/a.rst LICENSE CHANGES.txt docs/logo.png",
    "manifest": "requirements.txt test-requirements.txt pyproject.toml Cargo.lock a/package-lock.json CMakeLists.txt",
}


def run(*passed, exit_code=None, **red):
    tests = [TestResult(test, "passed") for test in passed]
    tests += [TestResult(test.replace("__", "::"), *result) for test, result in red.items()]
    red = [test for test in tests if test.red]
    return GateResult("test", "", not red, "", 1, exit_code=exit_code or int(bool(red)), tests=tuple(tests))


def lost(base, old_tests, now, old="", new="", **edits):
    texts = (definitions_in([text.encode()]) for text in (old, new))
    return accounting.lost(base, old_tests, now, accounting.Edits(*texts, **edits))


def no_report(exit_code, output=""):
    return GateResult("test", "", exit_code == 0, output, 1, exit_code=exit_code)


@pytest.mark.parametrize("kind", KINDS)
def test_files_are_told_apart_by_their_paths(kind):
    assert {path: kind_of(path) for path in KINDS[kind].split()} == dict.fromkeys(KINDS[kind].split(), kind)


@pytest.mark.parametrize("pattern", ["checks/**", "checks", "./checks/", "*.chk"])
def test_the_setting_replaces_the_usual_names(pattern):
    assert kind_of("checks/deep/a.chk", [pattern]) == "test"
    assert kind_of("tests/a.py", [pattern]) == "source"


def test_a_bug_is_known_by_its_label_or_its_type():
    for label in ("bug", "Bug", "type: bug", "kind/bug", "C-bug", "bug 🐛", "regression"):
        assert Issue(1, "", labels=(label,)).is_bug, label
    assert Issue(1, "", type="Bug").is_bug
    assert not Issue(1, "", labels=("debug", "not a bug", "not-bug", "feature"), type="Task").is_bug


@pytest.mark.parametrize(
    ("message", "how"),
    [
        ("assert 1 == 2", "assertion"),
        ("AttributeError: module 'a' has no attribute 'new'\ntests/test_a.py:3: AttributeError", "missing name"),
        ("TypeError: f() got an unexpected keyword argument 'x'", "missing name"),
        ("a.added is not a function\n at file:///test/a.js:3:1", "missing name"),
        ("NameError: name 'reslt' is not defined\na.py:7: NameError", "error"),
        ("AttributeError: 'NoneType' object has no attribute 'x'", "error"),
        ("Failed: Timeout >1.0s", "hang"),
    ],
)
def test_the_evidence_says_how_a_test_failed_before(message, how):
    assert fails_before(run(t__a=("failed", message)), run("t::a"), [], ["a.py"]) == {"t::a": how}


def test_a_missing_name_proves_a_feature_and_no_bug():
    assert is_proof({"t::a": "missing name"}, is_bug=False)
    assert not is_proof({"t::a": "missing name"}, is_bug=True)
    assert is_proof({"t::a": "missing name", "t::b": "hang"}, is_bug=True)


def test_of_a_file_that_cannot_load_only_the_new_tests_are_named():
    before, now = run("u::new", t=("error", "ImportError")), run("t::old", "t::new", "u::new")
    assert fails_before(before, now, ["t::old"], []) == {"t::new": "missing name"}


def test_a_load_error_that_names_no_test_is_laid_to_the_new_ones_that_did_not_run():
    before = run("test::old", **{"test__test/new.test.js": ("failed", "test failed")})
    assert fails_before(before, run("test::old", "test::new"), ["test::old"], []) == {"test::new": "missing name"}


def test_a_hang_is_laid_to_the_new_tests():
    assert fails_before(no_report(None), run("t::old", "t::new"), ["t::old"], []) == {"t::new": "hang"}


def test_a_gate_with_no_report_is_one_test():
    green, red = no_report(0), no_report(1, "AssertionError")
    assert fails_before(red, green, ["test"], []) == {"test": "assertion"}
    assert fails_before(green, green, ["test"], []) == {}
    assert lost(green, red, green) == ["test"]
    assert lost(green, green, green) == []


def test_failed_skipped_and_unrun_tests_are_lost_and_no_others():
    base = run("t::fails", "t::skipped", "t::holds", "u::unrun", t__known=("failed",))
    old_tests = run("t::holds", t__fails=("failed",), t__skipped=("skipped",), u=("error",), t__known=("failed",))
    assert lost(base, old_tests, run("t::holds")) == ["t::fails", "t::skipped", "u::unrun"]


def test_a_file_that_stops_the_whole_run_does_not_condemn_the_others():
    assert lost(run("t::a", "u::b"), no_report(2), run("u::b")) == ["t::a"]


@pytest.mark.parametrize(
    ("old_tests", "expected"),
    [
        (run(t__a=("failed",)), ["t::a", "v::deleted"]),
        (run(t=("error",)), ["t::a", "t::b", "v::deleted"]),
        (run(**{"test__test/t.test.js": ("failed",)}), ["t::a", "t::b", "u::c", "v::deleted"]),
        (run("t::a", t__known=("failed",)), ["t::b", "u::c", "v::deleted"]),
    ],
    ids=["a test fails", "a file cannot load", "a file whose tests are unknown", "nothing new fails"],
)
def test_a_run_that_stops_at_its_first_failure_does_not_condemn_what_comes_after(old_tests, expected):
    base = run("t::a", "t::b", "u::c", "v::deleted", t__known=("failed",))
    assert lost(base, old_tests, run("t::a", "t::b", "u::c")) == expected


OLD = "def test_a():\n    assert f(1) == 2\n"


@pytest.mark.parametrize(
    ("now", "new", "expected"),
    [
        (run(), "", ["t::test_a"]),
        (run(t__test_a=("skipped",)), f"@skip\n{OLD}", ["t::test_a"]),
        (run("u::test_a", t__test_a=("skipped",)), OLD, ["t::test_a"]),
        (run("t::test_b"), "def test_b():\n    pass\n", ["t::test_a"]),
        (run("t::test_b"), OLD.replace("_a", "_b"), []),
        (run("t::test_b"), OLD.replace("_a", "_b") + "    assert f(2) == 3\n", []),
        (run("u.TestU::test_a"), OLD, []),
        (run("t::test_a[1]", "t::test_a[2]"), OLD, []),
    ],
    ids=["deleted", "skipped", "skipped, with a namesake", "replaced", "renamed", "renamed, longer", "moved", "cases"],
)
def test_a_test_whose_old_form_passes_must_still_run(now, new, expected):
    assert lost(run("t::test_a"), run("t::test_a"), now, OLD, new) == expected


def test_a_case_that_is_dropped_is_lost():
    base = run("t::a[1]", "t::a[2]", "p::TestA/one", "p::TestA/two")
    assert lost(base, base, run("t::a[1]", "p::TestA/one", "p::TestA/second")) == ["t::a[2]"]


def test_a_known_failure_that_is_deleted_is_lost():
    base = run("t::b", t__test_a=("failed",))
    assert lost(base, base, run("t::b"), OLD) == ["t::test_a"]


def test_a_run_that_stops_early_does_not_excuse_a_rewritten_test():
    base, old_tests = run("t::first", "t::test_a", "t::other"), run(t__first=("failed",))
    assert lost(base, old_tests, base, OLD, OLD.replace("2", "3")) == ["t::first", "t::test_a"]


def in_packages(**outcomes):
    tests = (TestResult(f"{name}/r.xml: t::a", outcome, origin=f"{name}/r.xml: ") for name, outcome in outcomes.items())
    return GateResult("test", "", "failed" not in outcomes.values(), "", 1, tests=tuple(tests))


def test_a_package_that_was_not_run_is_lost_only_if_the_change_touches_it():
    base, now = in_packages(pay="passed", ship="passed", tax="passed"), in_packages(pay="passed")
    assert lost(base, now, now, leaves_alone=lambda origin: "ship" in origin) == ["tax/r.xml: t::a"]


def test_the_old_tests_of_a_package_that_the_base_did_not_run_still_count():
    now = in_packages(pay="passed")
    assert lost(no_report(0), now, now) == []
    assert lost(no_report(0), in_packages(pay="failed"), now) == ["pay/r.xml: t::a"]


def test_a_known_or_flaky_failure_does_not_test_a_hunk():
    now = run("t::a", "t::flaky", t__known=("failed",))
    assert not notices(run("t::a", t__flaky=("failed",), t__known=("failed",)), now, ["t::flaky"])
    assert notices(run(t__a=("failed",)), now, [])
    assert notices(no_report(None), now, [])


def test_comments_and_docstrings_are_no_code():
    assert code_of("a.py", b'def f():\n    """One."""\n    return 1\n') == code_of(
        "a.py", b"def f():\n  return 1 # a\n"
    )
    assert code_of("a.js", b"/* One\n two */\nf() // a\r\n") == code_of("a.js", b"f()\n")
    assert code_of("a.py", b'f(\n"""SELECT 1"""\n)\n') != code_of("a.py", b'f(\n"""SELECT 2"""\n)\n')
    assert code_of("a.c", b"#define A 1\n") != code_of("a.c", b"#define A 2\n")


def test_each_hunk_of_code_is_undone_alone():
    def text(first, comment, last):
        return f"a = {first}\nb = 0\nc = 0\nd = 0\n# {comment}\ne = 0\nf = 0\ng = 0\nh = {last}".encode()

    undone = list(undone_hunks("a.py", text(1, "old", 1), text(2, "new", 2)))
    assert [(hunk.line, hunk.content) for hunk in undone] == [(1, text(1, "new", 2)), (9, text(2, "new", 1))]


def test_one_of_two_tests_with_one_id_is_lost_unless_it_was_renamed():
    base = GateResult("test", "", True, "", 1, tests=(TestResult("test::works", "passed", more_passed=1),))
    text = 'test("works", () => {\n  check()\n})\n'
    assert lost(base, base, run("test::works"), text) == ["test::works"]
    assert not lost(base, base, run("test::works", "test::adds"), text, text.replace("works", "adds"))


@pytest.mark.parametrize(
    ("new", "ran", "is_rewritten"),
    [
        ("def test_b():\n    return\n    check()\n", ["t::test_b"], True),
        ('def test_b():\n    """Why."""\n    check()\n', ["t::test_b"], False),
        ("def test_a():\n    check()\ndef test_a():\n    pass\n", ["t::test_a"], True),
        (
            "def test_a():\n    check()\nclass TestB:\n    def test_a():\n        pass\n",
            ["t::test_a", "t.B::test_a"],
            False,
        ),
    ],
    ids=["renamed and gutted", "renamed and explained", "hidden by a namesake", "joined by a namesake"],
)
def test_a_test_that_runs_with_another_text_is_rewritten(new, ran, is_rewritten):
    texts = (definitions_in([text.encode()]) for text in ("def test_a():\n    check()\n", new))
    assert bool(accounting.rewritten(*texts, run("t::test_a").tests, run(*ran).tests)) == is_rewritten


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("def check(a):\n    assert a\n", "def check(a):\n    return\n    assert a\n", {"check"}),
        (
            "class T:\n    def setUp(self):\n        self.a = 3\n",
            "class T:\n    def setUp(self):\n        pass\n",
            {"setUp"},
        ),
        ("const rows = [\n  3,\n]\n", "const rows = [\n]\n", {"rows"}),
        ("ROWS = [3]\n", "MORE = [4]\n# Odd.\nROWS = [3]\n", set()),
        ("def test_a():\n    a = 1\n", "def test_a():\n    a = 2\n", set()),
        ('const shop = require("./shop")\n', 'const shop = require("../shop")\n', set()),
    ],
    ids=["function", "set-up", "table", "a new table", "a test's own variable", "an import"],
)
def test_a_changed_helper_or_table_is_named(old, new, named):
    assert altered_helpers([old.encode()], [new.encode()]) == named


@pytest.mark.parametrize(("value", "gone"), [("'a'", []), ("'b'", ["t::test_a"])])
def test_a_test_that_is_renamed_and_laid_out_anew_is_not_lost(value, gone):
    old, new = 'def test_a():\n    check("a")\n', f"def test_b():\n    check(\n        {value},\n    )\n"
    assert lost(run("t::test_a"), run("t::test_a"), run("t::test_b"), old, new) == gone


@pytest.mark.parametrize(
    ("head", "line", "gone"),
    [
        ("self", "check()", []),
        ("self", "check(self.kind)", ["t.B::test_a"]),
        ("self, kind", "check(kind)", ["t.B::test_a"]),
    ],
)
def test_an_inherited_test_may_come_to_run_once_if_no_class_could_change_it(head, line, gone):
    old = f"class A:\n    def test_a({head}):\n        {line}\n"
    base = run("t.A::test_a", "t.B::test_a")
    assert lost(base, base, run("t::test_a"), old, "def test_a():\n    check()\n") == gone
    assert lost(base, base, run("t::test_other"), old, "") == ["t.A::test_a", "t.B::test_a"]


def test_a_warning_that_does_not_come_is_a_failed_assertion():
    test = TestResult(
        "t::old", "failed", "Failed: DID NOT WARN. No warnings of type (DeprecationWarning,) were emitted."
    )
    assert comparison.refuted(GateResult("test", "", False, "", 1, tests=(test,))) == ["t::old"]
