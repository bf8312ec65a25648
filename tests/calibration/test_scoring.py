import pytest

from orchestrator.calibration.comments import without_telling_comments
from orchestrator.calibration.records import Case, Run, Spent, Trial, TrialResult
from orchestrator.calibration.scores import Rate, compare, lens_scores, rates, sign_test
from orchestrator.core.paths.changelogs import is_changelog


def run_of(*trials):
    """Each trial is a commit, a kind and a verdict."""
    made = [Trial(Case(commit, "base", "", ()), kind, Spent(), "", verdict) for commit, kind, verdict in trials]
    return Run("run", "agents", ("correctness", "tests"), trials=dict(enumerate(made)))


def authors(*outcomes):
    return run_of(*((str(number), "author", TrialResult(outcome)) for number, outcome in enumerate(outcomes)))


def test_runs_are_compared_on_the_cases_of_both():
    better = authors(*["solved"] * 9)

    five, six = compare(better, authors(*["unsolved"] * 5)), compare(better, authors(*["unsolved"] * 6))

    assert (five["solved"].now, five["solved"].then) == (Rate(5, 5), Rate(0, 5))
    assert five["solved"].within_chance
    assert not six["solved"].within_chance


def test_a_lens_that_objects_to_both_sides_takes_no_credit_from_the_one_that_tells_them_apart():
    nagging, telling = ("tests", "major"), ("correctness", "major")
    defect = TrialResult("stopped", lenses=("correctness", "tests"), objections=(telling, nagging))
    run = run_of(("a", "defect", defect), ("a", "sound", TrialResult("accepted", objections=(nagging,))))

    assert rates(run)["told_apart"] == Rate(1, 1)
    assert {lens: score.only for lens, score in lens_scores(run).items()} == {"correctness": 1, "tests": 0}


def test_an_interval_is_wilsons():
    assert Rate(6, 10).interval == (0.313, 0.832)
    assert Rate(0, 10).interval == (0.0, 0.278)


def test_it_takes_six_cases_that_differ_to_be_beyond_chance():
    assert sign_test(0, 0) == 1
    assert sign_test(5, 0) == 0.0625
    assert sign_test(0, 6) == 0.03125


def test_the_comments_of_a_fix_are_on_neither_side():
    old = b"# Kept.\nx = 1  # FIXME: too low\n"
    new = b"# Kept.\n# One is too low.\nx = 2  # Mended.\n"
    assert without_telling_comments("a.py", old, new) == (b"# Kept.\nx = 1\n", b"# Kept.\nx = 2\n")


@pytest.mark.parametrize(("path", "tells"), [("CHANGELOG.md", True), ("docs/news.rst", True), ("history.py", False)])
def test_changelogs_are_known_by_name(path, tells):
    assert is_changelog(path) == tells
