"""A short sample of `make chaos`."""

import pytest

from tests.support import chaos

POINTS = {
    "local": [
        "after moving refs/heads/orchestrator/epic-1 2",
        "after writing 5.md 1",
        "before recording 2 implement 1",
    ],
    "github": ["after pulls/create 1", "after pulls/merge 1"],
    "local-queue": ["before step 4 land/gates 1", "after moving refs/heads/orchestrator/epic-1 1"],
    "local-stack": ["after moving refs/heads/orchestrator/leaf-2 1"],
    "github-stack": ["before pulls/update 1"],
}


@pytest.mark.parametrize("forge", chaos.FORGES)
@pytest.mark.long
def test_a_kill_changes_nothing_about_the_end(tmp_path, forge):
    with chaos.trials_on(tmp_path, forge) as trials:
        for point in POINTS[forge]:
            assert trials.kill_at(point), f"{point} was never reached"
        # A wave may be far quicker than the undisturbed one was. The second seed kills it early.
        assert trials.kill_at_random(0) or trials.kill_at_random(1)
