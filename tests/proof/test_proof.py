"""The `prove` stage, through the commands."""

import sys
from pathlib import Path

import pytest

from tests.support.audits import publish
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

# Each line of each file in tests/ is a test, `NAME: EXPRESSION`, about the names in code.py.
# Runs are counted outside the worktree, but for those of the base.
RUNNER = """
import os, pathlib, sys

source, names = pathlib.Path("code.py").read_text(), {"RUN": None}
if not source.startswith("A = 1") or pathlib.Path("tests/new").exists():
    with pathlib.Path(sys.argv[1], "runs").open("a") as file:
        names["RUN"] = file.tell()
        file.write(".")
exec(source, names)
cases = ""
for file in sorted(pathlib.Path("tests").glob("*")):
    for line in file.read_text().splitlines():
        name, _, expression = line.replace("RANDOM", os.urandom(8).hex()).partition(":")
        try:
            problem = "" if eval(expression, names) else "AssertionError"
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        failure = f'<failure message="{problem}"/>' if problem else ""
        cases += f'<testcase classname="t" name="{name}">{failure}</testcase>'
pathlib.Path("report.xml").write_text(f"<testsuite>{cases}</testsuite>")
sys.exit("<failure" in cases)
"""
SHOWS = {"tests/new": "new: A == 2\n"}
EMPTY = {"tests/new": "new: A > 0\n"}


def code(a=1, b=1, c=1):
    return {"code.py": f"A = {a}\n\n\n\nB = {b}\n\n\n\nC = {c}\n"}


def start(world, edits, *, labels=("bug",), old="old: B == 1\n", **proof):
    small_workflow(world)
    files = {"run.py": RUNNER, ".gitignore": "report.xml\n", "tests/old": old} | code()
    publish(world, files)
    gate = {"run": f"{sys.executable} -IS run.py {world.folder}", "junit": "report.xml"}
    world.configure(gates={"test": gate}, proof={"budget_s": 0} | proof)
    world.leaf(2, *edits, labels=labels)
    world.script(role="implement", write=edits)
    world.script(role="fix", shell="true")


def runs(world):
    """Beyond the leaf's own gate."""
    return len((world.folder / "runs").read_text()) - 1


def test_a_proven_fix_costs_no_call_and_its_untested_edit_is_a_lead(world):
    start(world, code(a=2, c=2) | SHOWS, budget_s=600)
    world.wave()
    proof = world.rows()[2]["proof"]
    assert (proof["verdict"], proof["failures"]) == ("proven", {"t::new": "assertion"})
    assert proof["untested"] == [{"file": "code.py", "line": 9}]
    assert [call["role"] for call in world.calls()] == ["implement", "review"]
    assert "`code.py:9`" in world.calls(role="review")[0]["prompt"]
    assert runs(world) == 2 + 2
    report = Path(world.run("report", "epic-1").stdout.strip()).read_text()
    assert "Failed before, by a failed assertion, and passes now: t::new" in report


def test_the_mixes_that_proved_a_landed_leaf_are_not_kept_as_unlanded_work(world):
    start(world, code(a=2, c=2) | SHOWS, budget_s=600)
    world.wave()
    assert "unlanded" not in world.run("clean").text


def test_only_a_run_closes_an_unproven_finding(world):
    start(world, code(a=2) | EMPTY, required=True)
    world.wave(code=1)
    row = world.rows()[2]
    assert (row["state"], row["proof"]["verdict"], row["proof"]["not_tried"]) == ("held", "unproven", 1)
    assert not world.calls(role="verify")
    assert runs(world) == 2

    world.script(role="fix", write=SHOWS)
    world.run("replay", "epic-1", 2)
    row = world.rows()[2]
    assert (row["state"], row["proof"]["verdict"], row["deferred"]) == ("landed", "proven", [])


def test_an_unproven_change_is_mended_before_any_lens_reads_it(world):
    start(world, code(a=2) | EMPTY)
    world.script(role="fix", write=SHOWS)
    world.wave()
    assert [call["role"] for call in world.calls()] == ["implement", "fix", "review"]
    assert "+new: A == 2" in world.calls(role="review")[0]["prompt"]


def test_a_fix_that_undoes_the_proof_is_mended_before_it_is_reviewed(world):
    start(world, code(a=2) | SHOWS)
    world.script(role="review", round=1, output={"findings": [finding(file="code.py")]})
    world.script(role="fix", round=1, write=EMPTY)
    world.script(role="fix", round=2, write={"tests/new": "new: A - 1 == 1\n"})
    world.wave()
    roles = [call["role"] for call in world.calls()]
    assert roles == ["implement", "review", "skeptic", "fix", "verify", "fix", "verify", "review"]
    assert world.rows()[2]["proof"]["verdict"] == "proven"


@pytest.mark.long
def test_an_issue_typed_as_a_bug_needs_proof_and_its_pull_request_has_the_evidence(github):
    start(github, code(a=2, c=2) | EMPTY, labels=(), budget_s=600)
    github.hub.posts[2].type = "Bug"
    shows = {"files": [], "command": "! grep 'C = 2' code.py", "symptom": "C = 2"}
    findings = [finding(title="C is wrong", file="code.py"), finding(title="A guess", file="tests/new")]
    github.script(role="review", round=1, output={"findings": findings})
    github.script(role="skeptic", output={"real": False})
    github.script(role="skeptic", prompt_has="C is wrong", output={"reproduction": shows})
    github.script(role="fix", write=code(a=2, c=3) | SHOWS)
    github.script(role="fix", times=1, write=SHOWS)
    github.wave()

    assert "Unproven. Its tests pass without it." in github.calls(role="fix")[0]["prompt"]
    evidence = github.pull(2).body.partition("## Evidence\n\n")[2].partition("\n\n")[0]
    assert evidence.splitlines() == [
        "- Failed before, by a failed assertion, and passes now: `t::new`",
        "- Untested, since no test fails when the edit is undone: `code.py:9`",
        "- Reproduced by `! grep 'C = 2' code.py`, and fixed: F2, C is wrong",
        "- Judged from the code, with no reproduction, and refuted: F3, A guess",
    ]


def test_every_judge_is_shown_the_gates_and_the_proof_and_the_lenses_share_that(world):
    start(world, code(a=2) | SHOWS)
    small_workflow(world, lenses={"tests": "Tests.", "security": "Holes."})
    world.script(role="review", lens="tests", round=1, output={"findings": [finding(file="code.py")]})
    world.wave()
    for role in ("review", "skeptic", "verify"):
        prompt = world.calls(role=role)[0]["prompt"]
        assert "passed: 2 passed" in prompt
        assert "passes now: `t::new`" in prompt
        assert "`run` tool" in prompt
    first, second = (call["prompt"].partition("# Your lens")[0] for call in world.calls(role="review", round=1))
    assert first == second


def test_set_up_that_fails_on_the_old_source_is_not_called_a_passing_test(world):
    start(world, code(a=2) | SHOWS)
    world.configure(workspace={"setup": ["test ! -e tests/new || grep 'A = 2' code.py"]})
    world.wave()
    assert world.rows()[2]["proof"]["note"].startswith("Set-up fails on the old source")


def test_a_change_that_is_green_by_deleting_a_test_is_held(world):
    start(world, code(b=2) | {"tests/old": None}, labels=())
    world.script(role="verify", output={"holds": False, "reason": "It is not asked for."})
    world.wave(code=1)
    row = world.rows()[2]
    assert (row["state"], row["proof"]["lost"]) == ("held", ["t::old"])
    assert "`t::old`" in world.calls(role="fix")[0]["prompt"]
    assert len(world.calls(role="verify")) == 1


def test_a_refactoring_that_changes_no_test_costs_no_run(world):
    start(world, code(a="0 + 1"), labels=())
    world.wave()
    assert world.rows()[2]["proof"]["verdict"] == "not_needed"
    assert runs(world) == 0


@pytest.mark.long
def test_a_new_name_alone_proves_no_bug_and_the_finding_is_deferred(world):
    start(world, {"code.py": code()["code.py"] + "D = 1\n", "tests/new": "new: D == 1\n"})
    world.wave()
    row = world.rows()[2]
    assert (row["proof"]["verdict"], row["proof"]["failures"]) == ("unproven", {"t::new": "missing name"})
    assert row["deferred"] == [3]


@pytest.mark.long
@pytest.mark.parametrize("failing_run", [1, 2])
def test_an_old_test_that_fails_once_by_chance_neither_proves_nor_is_lost(world, failing_run):
    start(world, code(a=2) | EMPTY, old=f"old: RUN != {failing_run}\n")
    world.wave()
    proof = world.rows()[2]["proof"]
    assert (proof["verdict"], proof["lost"]) == ("unproven", [])
    assert runs(world) == 1 + failing_run


def test_a_test_whose_name_differs_from_run_to_run_is_not_lost(world):
    start(world, code(a=2) | SHOWS, old="old_RANDOM: B == 1\n")
    world.wave()
    proof = world.rows()[2]["proof"]
    assert (proof["verdict"], proof["lost"]) == ("proven", [])


@pytest.mark.long
def test_a_repair_that_deletes_a_test_is_held(world):
    start(world, code(a=2) | SHOWS)
    world.configure(gates={"late": {"run": "! grep -q 'A = 2' code.py || grep -q 'B = 2' code.py", "when": "landing"}})
    world.script(role="fix", write=code(a=2, b=2), shell="rm -f tests/old")
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    row = world.rows()[2]
    assert (row["state"], row["proof"]["verdict"], row["proof"]["lost"]) == ("held", "proven", ["t::old"])


def with_second_suite(world):
    """It runs the same tests, but those in other/."""
    publish(world, {"other.py": RUNNER.replace('"tests")', '"other/tests")'), "other/tests/old": "other: C == 1\n"})
    world.configure(gates={"other": {"run": f"{sys.executable} -IS other.py {world.folder}", "junit": "report.xml"}})
    world.configure(proof={"tests": ["tests", "other/tests"]})


def test_a_test_of_the_second_gate_proves_a_fix(world):
    start(world, code(a=2) | {"other/tests/new": "new: A == 2\n"})
    with_second_suite(world)
    world.wave()
    assert world.rows()[2]["proof"]["failures"] == {"other: t::new": "assertion"}


def test_a_test_that_the_second_gate_loses_is_held(world):
    start(world, code(c=2) | {"other/tests/old": "other: C == 2\n"}, labels=())
    with_second_suite(world)
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert world.rows()[2]["proof"]["lost"] == ["other: t::other"]
