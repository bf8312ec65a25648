import pytest

from orchestrator.calibration.comments import without_telling_comments
from orchestrator.calibration.scores import Rate, sign_test
from orchestrator.calibration.trees import is_changelog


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
