"""Programs that some tests need. Where one is missing they are skipped, but in CI they fail."""

import os

import pytest

# Read before any test clears the environment.
_IN_CI = os.environ.get("CI") == "true"


def need(present, reason):
    if not present:
        (pytest.fail if _IN_CI else pytest.skip)(reason)
