"""A run with no `--watch`, as under `serve`, hears a review while its other leaves are at work."""

import pytest

from tests.support.small_workflow import small_workflow
from tests.support.world import wait_until

pytestmark = pytest.mark.long


def wave_with_a_slow_leaf(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.script(role="implement", leaf=3, wait_for="go")
    wave = world.start("wave", 1)
    wait_until(lambda: world.calls(leaf=3) and world.status()["needs_person"], pause=0.5)
    return wave


def test_on_github_a_request_is_met_and_an_approval_lands_the_leaf(github):
    github.hub.protect(approvals=1)
    wave = wave_with_a_slow_leaf(github)
    first = github.pull(2).tip

    github.hub.review(github.pull(2), "CHANGES_REQUESTED", "Name it better.")
    wait_until(lambda: github.pull(2).tip != first)
    github.hub.review(github.pull(2))
    wait_until(github.landed)

    assert github.landed() == [2]
    github.release("go")
    github.finish(wave, code=1)


def test_on_gitea_an_approval_with_no_text_lands_the_leaf(gitea):
    gitea.protect(required_approvals=1)
    wave = wave_with_a_slow_leaf(gitea)
    [pull] = gitea.pulls()

    gitea.call("POST", f"/pulls/{pull['number']}/reviews", event="APPROVED")
    wait_until(gitea.landed)

    assert gitea.landed() == [2]
    gitea.release("go")
    gitea.finish(wave, code=1)
