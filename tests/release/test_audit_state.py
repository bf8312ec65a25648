"""What an audit of the last release remembered still counts."""

from tests.support.audits import audit, fault, with_code


def test_an_audit_goes_on_from_the_state_that_the_release_left(world, release):
    with_code(world).script(role="audit", domain="security", output={"findings": [fault()]})
    release.run(world, "audit")

    manifest = audit(world)

    assert [finding["fate"] for finding in manifest["findings"]] == ["confirmed"]
    assert manifest["trend"] == {"since": "audit-1", "new": [], "gone": []}
    assert manifest["agent_calls"] == 0
