"""`[after_edit]`: the user's formatters and generators do a program's work, and no model is paid for it."""

import pytest

from tests.support.bench import counting_server
from tests.support.small_workflow import small_workflow

TRIM = "sed -i 's/ *$//' *.txt"
LOCK = {"run": "sort deps.in | cksum > deps.lock", "if_changed": ["deps.in"], "makes": ["deps.lock"]}


@pytest.fixture(autouse=True)
def small(world):
    small_workflow(world)
    world.leaf(2, "a.txt")


def roles(world):
    return [call["role"] for call in world.calls() if call["role"] != "review"]


def test_what_a_formatter_changes_is_reviewed_and_lands(world):
    world.configure(after_edit={"trim": TRIM})
    world.script(role="implement", write={"a.txt": "new   \nend\n"})
    world.wave()
    assert world.read("a.txt") == "new\nend"
    assert "+new\n" in world.calls(role="review")[0]["prompt"]


def test_a_command_that_fails_is_a_red_gate(world):
    world.configure(after_edit={"parse": "! grep UNPARSED a.txt"})
    world.script(role="implement", write={"a.txt": "UNPARSED\n"})
    world.script(role="fix", write={"a.txt": "parsed\n"})
    world.wave()
    assert "[after_edit] parse" in world.calls(role="fix")[0]["prompt"]


def test_a_command_that_changes_the_base_stops_the_run_before_any_call(world):
    world.configure(after_edit={"stamp": "echo formatted >> b.txt"})
    assert "b.txt" in world.wave(code=4).stderr
    assert world.calls() == []


def test_a_missing_program_is_no_fault_of_the_leaf_and_its_answer_is_kept(world):
    program = world.folder / "formatter"
    world.configure(after_edit={"format": str(program)})
    world.wave(code=4)
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    world.wave()
    assert roles(world) == ["implement"]


def test_no_fix_is_paid_for_a_program_that_goes_missing_while_the_author_works(world):
    outage = world.folder / "outage"
    world.configure(after_edit={"format": f"! test -e {outage}"})
    world.script(role="implement", shell=f"echo more >> a.txt; touch {outage}")
    world.wave(code=4)
    outage.unlink()
    world.wave()
    assert roles(world) == ["implement"]


@pytest.mark.parametrize("merge", ["", "deps.lock merge=union\n"], ids=["conflict", "clean and stale"])
def test_a_lock_file_is_made_again_when_both_sides_changed_its_source(world, merge):
    (world.repo / "deps.in").write_text("".join(f"{n}\n" for n in range(20)))
    (world.repo / "deps.lock").write_text("old\n")
    (world.repo / ".gitattributes").write_text(merge)
    world.git("add", "deps.in", "deps.lock", ".gitattributes")
    world.git("commit", "-m", "Depend")
    world.configure(
        after_edit={"lock": LOCK}, gates={"test": "grep -q old deps.lock || sort deps.in | cksum | cmp - deps.lock"}
    )
    world.leaf(3, "b.txt")
    for leaf, line in ((2, 1), (3, 19)):
        world.script(role="implement", leaf=leaf, shell=f"sed -i '{line}a new-{leaf}' deps.in")
        world.wave("--no-merge", "--only", leaf)
    before = len(world.calls())
    world.wave()
    assert world.landed() == [2, 3]
    assert len(world.calls()) == before


@pytest.mark.long
@pytest.mark.parametrize("setup", [[], ["true"]], ids=["no set-up", "set-up"])
def test_a_command_that_lacks_the_network_stops_the_run_and_costs_no_fixer(world, bwrap, setup):
    with counting_server() as registry:
        lock = {"run": f"! grep -q package a.txt || {registry.fetch} 2>/dev/null"}
        workspace = {"setup": setup, "hosts": [f"localhost:{registry.server_port}"]}
        world.configure(sandbox="required", workspace=workspace, after_edit={"lock": lock})
        world.script(role="implement", write={"a.txt": "package\n"})
        assert "`network = true`" in world.wave(code=4).stderr
        assert registry.hits == len(setup)
        world.configure(after_edit={"lock": lock | {"network": True}})
        world.wave()
    assert roles(world) == ["implement"]
