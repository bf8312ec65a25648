"""Commits that brought a bug, real faults of real fixes, and the lenses against one reviewer."""

import asyncio
import sys
from pathlib import Path

import pytest

from orchestrator.calibration.likely_fixes import likeliest_first
from orchestrator.calibration.mining import mine
from orchestrator.calibration.records import Case, Run, Spent, Trial, TrialResult
from orchestrator.calibration.regressions import suspects
from orchestrator.calibration.review_trial import telling_lines
from orchestrator.calibration.reviewers import compare_reviewers
from orchestrator.calibration.trees import Trees
from orchestrator.core.loading import load_project
from orchestrator.git.hunks import FileEdit, Hunk
from orchestrator.git.repository import Git
from tests.calibration.past import BUG, MENDED, SUITE, calibrate, checking, fix_the_fee, start
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding


@pytest.mark.long
def test_review_sees_the_commit_that_brought_a_bug_as_its_author_wrote_it(world):
    start(world, {"fees.py": MENDED + "X = 1\n"})
    small_workflow(world, lenses={"correctness": "Right?", "tests": "Tested?"})
    own_test = {"tests/test_big.py": checking("fees", "fees.fee(99) == 0")}
    more = own_test | {"rates.py": "R = 1\n" * 3}
    culprit = commit(world.repo, {"fees.py": f"# Big orders.\n{BUG}X = 1\n", **more}, "Explain the fee")
    commit(world.repo, {"fees.py": f"# Big orders.\n{BUG}X = 2\nY = 2\n"}, "Harmless, and blamed for more lines")
    fix = fix_the_fee(world, files={"fees.py": f"# Big orders.\n{MENDED}X = 3\nY = 3\n"})
    # So that the fix is no case too.
    commit(world.repo, {"fees.py": "def fee(cents):\n    return 5 * (cents < 50)\n"})
    world.script(role="review", prompt_has="the one lens", output={"findings": [finding(file="fees.py", line=3)]})

    result = calibrate(world)

    assert [(case["commit"], case["fixed_by"]) for case in result["regressions"]] == [(culprit, fix)]
    assert result["rates"]["regressions_stopped"]["count"] == 1
    assert result["review"]["defects"] == 0
    assert result["reviewers"]["lenses"]["regressions_stopped"] == 1
    assert result["reviewers"]["combined"]["calls"] == 1
    assert result["reviewers"]["missed_at_lines"] == [12]
    assert "keep `one_call_below` at or under" in Path(result["page"]).read_text()
    for call in world.calls(role="review"):
        for shown in ("Explain the fee", "+# Big orders.", "tests/test_big.py", "passed: 2 passed"):
            assert shown in call["prompt"]
        assert "calibration" not in call["cwd"]
    paid = len(world.calls())
    assert "Real regressions stopped 1 of 1 0 of 1" in " ".join(world.run("calibrate").stdout.split())
    assert len(world.calls()) == paid


@pytest.mark.parametrize(
    ("others", "tells"),
    [({}, False), ({"tests/test_a.py": 30, "NEWS.md": 30}, False), ({"b.py": 1}, False), ({"b.py": 30}, True)],
    ids=["one hunk", "with tests and notes", "and little else", "and much else"],
)
def test_a_findings_line_counts_only_if_it_could_have_been_elsewhere(others, tells):
    added = {"a.py": 3} | others
    edits = [FileEdit(path, path, hunks=[Hunk(1, 1, added=["x"] * count)]) for path, count in added.items()]
    assert bool(telling_lines([("a.py", 2)], edits, ())) == tells


@pytest.mark.long
def test_a_vague_finding_on_a_commit_of_one_hunk_stops_no_regression(world):
    start(world, {"fees.py": MENDED})
    commit(world.repo, {"fees.py": BUG})
    fix_the_fee(world)
    # So that the fix is no case too.
    commit(world.repo, {"fees.py": "def fee(cents):\n    return 5 * (cents < 50)\n"})
    world.script(role="review", output={"findings": [finding(title="This may be wrong", file="fees.py", line=2)]})

    rate = calibrate(world)["rates"]["regressions_stopped"]

    assert world.calls(role="skeptic")
    assert rate["count"] == 0


@pytest.mark.long
@pytest.mark.parametrize(("claim", "alarms"), [("fees.fee(2) == 5", 0), ("fees.fee(2) == 7", 1)], ids=["new", "old"])
def test_a_fault_that_a_run_shows_the_real_fix_to_bring_is_no_false_alarm(world, claim, alarms):
    start(world)
    fix_the_fee(world, files={"fees.py": MENDED.replace("else 5", "or cents == 2 else 5")})
    world.script(role="implement", write={})
    objection = {"findings": [finding("blocking", file="fees.py")]}
    world.script(role="review", prompt_has="+    return 0 if cents >=", output=objection)
    files = [{"path": "show.py", "content": f"import fees\nassert {claim}\n"}]
    shown = {"files": files, "command": f"{sys.executable} -S -B show.py", "symptom": "AssertionError"}
    world.script(role="skeptic", output={"reproduction": shown})

    result = calibrate(world)

    assert result["review"]["false_alarms"] == alarms
    assert len(result["reproduced_in_real_fixes"]) == 1 - alarms


def test_a_partial_fix_keeps_its_comments_but_for_those_of_the_missing_hunk(world):
    gap = "".join(f"X{number} = 0\n" for number in range(9))
    commit(world.repo, {"a.py": f"A = 1\n{gap}B = 1\n"})
    fix = commit(world.repo, {"a.py": f"# Why A.\nA = 2\n{gap}# Why B.\nB = 2\n"})
    git = Git(world.repo)
    trees = Trees(git, load_project(folder=world.repo).settings, fix, fix)

    _, defect = trees.defective_change(Case(fix, fix, "", (), needed_hunk=1))

    assert git.read(defect, "a.py").decode() == f"# Why A.\nA = 2\n{gap}B = 1\n"


def test_reviewers_are_compared_only_on_changes_that_both_have_read():
    def trial(commit, outcome, combined, lines=0):
        verdict = TrialResult(outcome, lines=lines)
        return Trial(Case(commit, "", "", ()), "defect", Spent(calls=1 if combined else 5), "", verdict, combined)

    trials = [trial("a", "stopped", False), trial("a", "missed", True, 30), trial("b", "stopped", False)]
    reviewers = compare_reviewers(Run("run", "agents", (), trials=dict(enumerate(trials))))

    assert (reviewers.lenses.defects_stopped, reviewers.lenses.calls) == (1, 5)
    assert (reviewers.combined.defects_stopped, reviewers.combined.calls) == (0, 1)
    assert reviewers.missed_at_lines == [30]


def test_a_fix_that_speaks_of_a_regression_is_tried_first(world):
    messages = ["Add fees", "Fix a regression", "Fix the fee", "Round it"]
    fixes = [commit(world.repo, {"a.py": message}, message) for message in messages]
    noted = commit(world.repo, {"CHANGES.md": "A regression in 1.1 is mended.\n"}, "Mend it")
    files = dict.fromkeys(fixes, ("a.py",)) | {noted: ("CHANGES.md",)}

    assert likeliest_first(Git(world.repo), files) == [fixes[1], noted, fixes[2], fixes[0], fixes[3]]


def test_blame_looks_through_a_reformatting(world):
    commit(world.repo, {"fees.py": MENDED})
    culprit = commit(world.repo, {"fees.py": BUG})
    commit(world.repo, {"fees.py": BUG.replace("else 5", "else (5)")} | {f"{n}.py": "" for n in range(40)})
    fix = commit(world.repo, {"fees.py": MENDED})

    assert list(suspects(Git(world.repo), fix, ["fees.py"])) == [culprit]


@pytest.mark.parametrize("needs_another_file", [False, True])
def test_a_suspect_is_tried_with_the_tests_of_the_fix_alone_where_they_run_so(world, needs_another_file):
    start(world, {"fees.py": MENDED})
    log = world.folder / "runs"
    world.configure(gates={"test": {"run": f"echo tests/test_* >> {log}; {SUITE}"}})
    culprit = commit(world.repo, {"fees.py": BUG})
    test = checking("fees, tests.test_old" if needs_another_file else "fees", "fees.fee(50) == 0")
    fix = fix_the_fee(world, files={"tests/test_limit.py": test})

    mined = asyncio.run(mine(load_project(folder=world.repo), Git(world.repo), fix, 0, 1, print))

    assert [case.commit for case in mined.regressions] == [culprit]
    runs = log.read_text().splitlines()
    # The base's runs come first.
    later = runs[runs.index("tests/test_limit.py") :]
    assert ("tests/test_limit.py tests/test_old.py" in later) == needs_another_file
