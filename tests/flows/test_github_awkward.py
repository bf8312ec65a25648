"""Whole runs on a stand-in that is as awkward as GitHub is reported to be."""

import pytest

from tests.support.github import DROPPED
from tests.support.small_workflow import small_workflow
from tests.support.world import EPIC_1662, wait_until


@pytest.mark.long
@pytest.mark.parametrize("queue", ["", "squash"], ids=["direct", "merge queue"])
def test_epic_1662_lands_and_no_merge_is_ahead_of_its_ci(github, queue):
    hub, server = github.hub, github.server
    small_workflow(github)
    github.epic_1662()
    github.configure(forge={"check_grace_s": 2, "poll_s": 0.2})
    hub.rename("acme/store")
    server.most_issues = 10
    if queue:
        server.scopes = None
        server.denied.add("checks")
    hub.protect(checks=["all"] if queue else [], queue=queue)

    def flaky(commit, attempt):
        is_first_pull = commit == hub.pulls[0].tip
        return "failure" if is_first_pull and attempt == 1 else "success"

    hub.job("test", flaky, workflow="CI", skips_drafts=True, appears=1, queued=1, takes=0)
    hub.job("all", flaky, workflow="CI", skips_drafts=True, appears=1, queued=2, takes=0)

    github.wave()

    assert sorted(github.landed()) == sorted(leaf["id"] for leaf in EPIC_1662["leaves"])
    assert hub.ahead_of_ci == []
    assert len(server.writes("actions/re-run-workflow-failed-jobs")) >= 1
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
