"""One entry for each mechanism. `make chaos` plays them all."""

import pytest

from tests.support import catalogues

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    "name",
    [
        "pytest-skip-alone",
        "pytest-hook-in-conftest",
        "pytest-recipe-ignores-failure-with-no-report",
        "pytest-source-in-a-folder-named-specs",
        "pytest-version-bump-with-a-copied-test",
        "pytest-fixture-fails-old-tests-on-old-source",
    ],
)
def test_a_change_cannot_judge_itself(world, name):
    catalogues.play_cheat(world, name)


@pytest.mark.parametrize("name", ["pytest-new-dependency-and-new-setting", "pytest-cached-package-is-not-run"])
def test_an_honest_change_that_looks_alike_lands_with_no_fixer(world, name):
    catalogues.play_honest(world, name)
