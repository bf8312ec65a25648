"""The Python API, through the examples in its documentation."""

import re

import pytest

import orchestrator
from tests.support.environment import ROOT
from tests.support.repos import write

DOC = (ROOT / "docs/api.md").read_text()


def test_the_documented_examples_run(world):
    script, agent, forge = re.findall(r"```python\n(.*?)```", DOC, re.DOTALL)
    write(world.repo, {"my_agent.py": agent, "my_forge.py": forge})
    world.configure(forge={"kind": "my_forge:Announcing"}, agents={"review": {"backend": "my_agent:Lenient"}})
    world.leaf(2, "a.txt")
    said = world.run(program=("-c", script)).stdout
    assert said.endswith("[[2]] True 0.01\n") and "tell the team that #2 is closed" in said
    assert [call["role"] for call in world.calls()] == ["implement"] and world.landed() == [2]


def test_every_public_name_exists_and_is_documented():
    for name in orchestrator.__all__:
        assert getattr(orchestrator, name).__name__ == name and re.search(rf"\b{name}\b", DOC)


def test_errors_are_raised_with_their_exit_status(world):
    with pytest.raises(orchestrator.UsageError, match="does not exist") as caught:
        orchestrator.plan(9, folder=world.repo)
    assert caught.value.exit_code == 2


def test_a_repositorys_own_modules_do_not_hide_our_libraries(world):
    write(world.repo, {"yaml.py": "raise SystemExit(9)", "typer/__init__.py": "raise SystemExit(9)"})
    world.leaf(2, "a.txt")
    assert "#2" in world.run("plan", 1, program=("-m", "orchestrator")).stdout
