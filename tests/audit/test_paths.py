"""`audit` of a part, and the kinds of edge that it files."""

import json

from tests.support.audits import audit, cause, fault, leaf, with_code

JOBS = fault("Lost jobs", "app/jobs.py", "queue.drain()")


def test_a_part_is_read_alone_and_the_rest_stays_known(world):
    with_code(world)
    world.script(role="audit", output={"findings": [fault(priority="P2"), JOBS | {"priority": "P2"}]})
    part = audit(world, "app/db.py", "--domain", "smells")
    assert [finding["file"] for finding in part["findings"]] == ["app/db.py"]
    assert len(world.calls(role="audit")) == 1
    audit(world)
    audit(world, "app/web.py", "--full", "--domain", "smells")
    assert len(world.calls(role="audit")) == 4
    whole = audit(world)
    assert {finding["file"] for finding in whole["findings"]} == {"app/db.py", "app/jobs.py"}
    assert len(world.calls(role="audit")) == 4
    assert "matches no file" in world.run("audit", "--dry-run", "ap", code=2).stderr


def test_only_an_edge_from_needs_holds(world):
    with_code(world)
    leaves = leaf("A", "app/db.py"), leaf("B", "app/db.py"), leaf("C", "app/web.py") | {"needs": [1]}
    world.script(role="audit", output={"findings": [fault()]})
    world.script(role="skeptic", output={"real": True, "reason": "It is."})
    world.script(role="diagnose", output={"causes": [cause([fault()], [0], *leaves)]})
    epic = audit(world, "--file-epic", "--domain", "smells")["epic"]
    _, second, third = json.loads(world.run("plan", str(epic), "--json").stdout)["leaves"]
    assert second["sources"][0].startswith(f"after #{epic + 1}, whether or not")
    assert third["sources"][0] == f"blocked by #{epic + 1}: native link"
