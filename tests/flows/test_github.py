"""Whole epics on the GitHub stand-in, through the command line."""

from tests.support.world import EPIC_1662, finding


def test_epic_1662_lands_whole_under_strict_protection_on_a_bad_day(github):
    github.epic_1662()
    github.hub.protect(checks=["test"], strict=True)
    github.hub.protect(checks=["lint"], classic=True)
    github.hub.job("test")
    github.hub.job("lint", status=True, takes=0)
    github.server.faults_on()
    github.script(role="review", leaf=1636, lens="tests", output={"findings": [finding(file="README.md")]})
    github.script(role="verify", leaf=1636, output={"holds": False})
    leaves = sorted(leaf["id"] for leaf in EPIC_1662["leaves"])

    github.wave()

    assert sorted(github.landed()) == leaves and len(leaves) == 19
    assert all(map(github.is_closed, [*leaves, *EPIC_1662["umbrellas"], 1662]))
    [deferred] = [issue for issue in github.hub.issues if issue.state == "open"]
    assert (deferred.parent, deferred.blocked_by) == (1662, [1636])
    assert github.counts() == {"issues": 24, "pulls": 19, "comments": 0} and not github.duplicates()
    assert github.hub.bare.branches() == ["main"]
    stored_then_failed = {write.name for write in github.server.writes() if write.fault and write.fault.stored}
    assert stored_then_failed >= {"git/push", "pulls/create", "pulls/merge", "issues/create", "issues/update"}
    assert {request.fault.status for request in github.server.requests if request.fault} == {200, 403, 429, 502, None}

    calls, writes = len(github.calls()), len(github.server.writes())
    github.wave()
    assert (len(github.calls()), len(github.server.writes())) == (calls, writes)
