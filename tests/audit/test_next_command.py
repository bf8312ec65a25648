"""The command that an audit prints after its draft."""

import shlex

from tests.support.audits import cause, fault, leaf, with_code
from tests.support.repos import commit


def test_it_files_the_draft_that_was_shown_and_pays_for_nothing_even_after_the_base_has_moved(world):
    found = [fault()]
    with_code(world).script(role="audit", domain="smells", output={"findings": found})
    world.script(role="diagnose", output={"causes": [cause(found, [0], leaf("Quote the name", "app/db.py"))]})
    shown = world.run("audit", "db.py", "--domain", "smells", cwd=world.repo / "app").stdout
    paid = len(world.calls())
    commit(world.repo, {"app/db.py": "changed = True\n"})

    world.run(*shlex.split(shown.rpartition("Next: orchestrator ")[2]), cwd=world.repo / "app")

    assert len(world.calls()) == paid
    assert any("Quote the name" in path.read_text() for path in world.issues.glob("*.md"))
