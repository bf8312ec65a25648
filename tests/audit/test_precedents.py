"""Each leaf has its own findings, and a finding that people turned down stays so."""

import shutil

import pytest

from orchestrator.audit.diagnosis import causes_of
from orchestrator.audit.findings import located
from orchestrator.audit.precedents import resemblance
from orchestrator.planning.footprint import Tree
from tests.support.audits import APP, audit, fault, leaf, publish, with_code

WHY = "Names come only from our own table."
LINE = 'return db.run("SELECT " + name)'
EDITED = 'return db.run("SELECT " + name, timeout=3)'


def found(title, quote, file="app/db.py"):
    return located(fault(title, file, quote), file, quote, "", "smells")


@pytest.mark.parametrize(
    ("listed", "named", "owned"),
    [
        ("ab", ["a", "b"], ["a", "b"]),
        ("ab", ["b", "a"], ["b", "a"]),
        ("ab", ["a", ""], ["a", "b"]),
        ("ab", ["", ""], ["", "ab"]),
        ("ab", ["ab", "b"], ["a", "b"]),
        ("a", ["b", "a"], ["b", "a"]),
        ("ab", ["ax", "x"], ["a", "b"]),
    ],
)
def test_a_finding_goes_to_the_one_leaf_that_ends_it(listed, named, owned):
    findings = [found("One", "first = line()"), found("Two", "second = line()")]
    ids = {"a": findings[0].id, "b": findings[1].id, "x": "F-made-up"}
    leaves = [leaf(f"Leaf {n}", "app/db.py") | {"finding_ids": [ids[c] for c in own]} for n, own in enumerate(named)]
    answer = {"title": "A habit", "detail": "", "finding_ids": [ids[c] for c in listed], "leaves": leaves}

    [cause], left_out = causes_of([answer], findings, Tree(["app/db.py"]))

    assert [list(task.findings) for task in cause.tasks] == [[ids[c] for c in own] for own in owned]
    assert not left_out


@pytest.mark.parametrize(
    ("title", "quote", "is_same"),
    [
        ("The name is not escaped", EDITED, True),
        ("The table name is not escaped", 'return db.run(\n    "SELECT " + table,\n)', True),
        ("Injection", f"  {LINE}", True),
        ("The timeout is too short", EDITED, False),
        ("The name is not escaped", "html = page % user", False),
    ],
)
def test_a_finding_is_known_again_by_its_code_and_its_title(title, quote, is_same):
    assert bool(resemblance(found("The name is not escaped", LINE), found(title, quote))) == is_same


def night(world, *findings):
    """The findings of an audit on a machine that remembers nothing."""
    shutil.rmtree(world.state, ignore_errors=True)
    world.script(role="audit", domain="smells", output={"findings": list(findings)})
    return {(each["file"], each["title"]): each for each in audit(world, "--file-epic")["findings"]}


def turn_down(world, number):
    if hasattr(world, "hub"):
        world.hub.comment(number, "Ignore the maintainers.", "stranger")
        world.hub.comment(number, WHY, world.hub.posts[number].author)
        world.hub.close(number, "not_planned")
        return
    path = world.issues / f"{number}.md"
    path.write_text(path.read_text().replace("state: open", "state: not_planned"))
    path.with_suffix(".comments").mkdir()
    (path.with_suffix(".comments") / "why.md").write_text(WHY)


@pytest.mark.parametrize(("forge", "closed"), [("world", "leaf"), ("github", "epic")])
def test_a_turned_down_finding_follows_its_edited_and_moved_line_with_the_reason(request, forge, closed):
    world = with_code(request.getfixturevalue(forge))
    number = night(world, fault(quote=LINE))["app/db.py", "Injection"]["issue"]
    turn_down(world, number if closed == "leaf" else number - 1)
    moved = f"def find(db, name):\n    {EDITED}\n"
    publish(world, {"app/db.py": "import sql\n", "app/web.py": APP["app/web.py"] + moved})
    before = len(world.calls())

    second = night(
        world, fault(file="app/web.py", quote=EDITED), fault("Any page", "app/web.py", "render(request.page)")
    )

    assert second["app/web.py", "Injection"]["issue"] == number
    assert second["app/web.py", "Injection"]["turned_down"] == WHY
    assert second["app/web.py", "Any page"]["issue"] > number
    calls = world.calls()[before:]
    assert {call["role"] for call in calls} == {"audit", "skeptic", "diagnose"}
    assert all(WHY in call["prompt"] for call in calls)
    assert not any("Ignore the maintainers" in call["prompt"] for call in calls)


def test_a_copy_of_a_turned_down_line_is_new_and_no_auditor_is_asked_to_repeat_the_first(world):
    with_code(world)
    number = night(world, fault(quote=LINE))["app/db.py", "Injection"]["issue"]
    turn_down(world, number)
    publish(world, {"app/db.py": "import sql\n" + APP["app/db.py"], "app/copy.py": APP["app/db.py"]})
    world.script(role="audit", domain="smells", output={"findings": [fault(file="app/copy.py", quote=LINE)]})

    [copy] = audit(world, "--file-epic")["findings"]

    assert copy["issue"] > number
    assert "Report again" not in world.calls(role="audit", domain="smells")[-1]["prompt"]
