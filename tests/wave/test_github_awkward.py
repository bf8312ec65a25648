"""Whole runs on a stand-in that is as awkward as GitHub is reported to be."""

import pytest

from orchestrator.core.settings import ForgeSettings
from tests.support.github import DROPPED
from tests.support.small_workflow import small_workflow
from tests.support.world import part_of_1662, wait_until

FASTER = 10
"""How much faster than by default the polls come and the grace ends."""
LET_RUN, OPEN_THREAD, PROTECTED, LARGE_FILE, FLAKY = 1665, 1663, 1664, 1636, 1657
"""The leaves of epic 1662 that meet an obstacle of their own."""
EPIC = part_of_1662(LET_RUN, OPEN_THREAD, PROTECTED, LARGE_FILE, FLAKY, 1658)
"""With one that waits for another. `test_github.py` lands the whole epic."""


def file_of(leaf):
    return next(each["files"][0] for each in EPIC["leaves"] if each["id"] == leaf)


def make_awkward(github, queue):
    """An App lands directly, and a fine-grained token through the queue. No token is both."""
    hub, server = github.hub, github.server
    hub.rename("acme/store")
    server.enterprise, server.most_issues = True, 2
    github.configure(forge={"api_url": f"{server.url}/api/v3"}, protected_paths=[file_of(PROTECTED)])
    github.use_lfs(file_of(LARGE_FILE))
    if queue:
        server.scopes = ""
        server.denied.add("checks")
    else:
        github.use_app()
        server.new_token_401s = 1
    hub.protect(checks=["all"], workflows=["policy"], queue=queue)
    hub.other_rules["*"] = [{"type": "branch_name_pattern", "parameters": {"operator": "contains", "pattern": "a"}}]
    hub.cancels_first_run = True
    # The first two end together, or `set_ci` between them would let `all` pass over a red `test`.
    # The last one ends well after the grace.
    hub.job("test", workflow="CI", skips_drafts=True, appears=1, queued=1, takes=1)
    hub.job("all", workflow="CI", skips_drafts=True, appears=1, queued=2, takes=0)
    hub.job("policy", skips_drafts=True, appears=2, takes=4)


def set_ci(hub, result, steps=True):
    for job in hub.jobs:
        job.result, job.steps = result, steps


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("queue", ["", "squash"], ids=["direct", "merge queue"])
def test_a_part_of_epic_1662_lands_and_no_merge_is_ahead_of_its_ci(github, queue):
    hub, server, defaults = github.hub, github.server, ForgeSettings()
    small_workflow(github)
    github.epic_1662(EPIC)
    github.configure(forge={"check_grace_s": defaults.check_grace_s / FASTER, "poll_s": defaults.poll_s / FASTER})
    make_awkward(github, queue)

    def wave(code):
        process = github.start("wave", github.epic)
        process.wait(None)
        return github.finish(process, code).text

    set_ci(hub, lambda *_: "startup_failure")
    assert "startup_failure" in wave(code=4)
    set_ci(hub, lambda *_: "failure", steps=False)
    assert "without running a step" in wave(code=4)
    assert github.landed() == []

    def is_tip(leaf, commit):
        return (pull := github.pull(leaf)) and pull.tip == commit

    def with_obstacles(commit, attempt):
        if is_tip(LET_RUN, commit):
            return "action_required"
        return "failure" if is_tip(FLAKY, commit) and attempt == 1 else "success"

    def open_thread(*_):
        if pull := github.pull(OPEN_THREAD):
            pull.open_conversation = True

    set_ci(hub, with_obstacles)
    server.hooks.append(open_thread)
    wave(code=1)
    left = {number: row["reason"] for number, row in github.rows().items() if row["state"] != "landed"}
    assert left.keys() >= {LET_RUN, OPEN_THREAD, PROTECTED}
    assert "needs a person to let" in left[LET_RUN]
    assert "an open conversation" in left[OPEN_THREAD]
    assert github.pull(PROTECTED).draft

    server.hooks.clear()
    set_ci(hub, lambda *_: "success")
    github.pull(OPEN_THREAD).open_conversation = False
    hub.let_run(github.pull(LET_RUN))
    github.run("approve", github.epic, PROTECTED, code=None)
    wave(code=0)

    assert sorted(github.landed()) == sorted(leaf["id"] for leaf in EPIC["leaves"])
    assert hub.ahead_of_ci == []
    assert github.calls(role="fix") == []
    assert len(github.calls(role="implement")) == len(EPIC["leaves"])
    assert github.read(file_of(LARGE_FILE)).startswith("version https://git-lfs")
    assert github.duplicates() == []


def test_a_watching_run_outlasts_an_outage_and_names_a_pull_request_that_is_no_longer_wanted(github):
    small_workflow(github)
    github.hub.protect(approvals=1)
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    github.wave("--no-merge")
    github.hub.close(3)
    watching = github.start("wave", 1, "--watch")
    wait_until(lambda: "needs an approval" in watching.log.with_suffix(".out").read_text())
    github.server.fail("query", *[DROPPED] * 12)
    github.hub.review(github.pull(2))
    said = github.finish(watching).text
    assert github.landed() == [2]
    assert "trying again" in said
    assert f"pull/{github.pull(3).number} is still open" in said
