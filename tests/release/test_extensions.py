"""What users wrote for a release still works: prompts, workflows, agent programs, back ends and forges."""

import json
import re
import shutil
import sys

import pytest

from tests.support.audits import APP, audit, fault, publish
from tests.support.reports import start_with_tests
from tests.support.repos import make_repo, write
from tests.support.world import finding

MARK = "From the user's own copy of"
RARE_PROMPTS = {"verify-done.md", "verify-lost.md"}


def override_prompts_and_workflows(world, release):
    """Copy in all of the release's. Each prompt names itself, to show that it was the one used."""
    for folder in ("prompts", "workflows"):
        shutil.copytree(release.root / folder, world.repo / ".orchestrator" / folder, dirs_exist_ok=True)
    for prompt in (world.repo / ".orchestrator/prompts").glob("*.md"):
        prompt.write_text(f"{MARK} {prompt.name}\n{prompt.read_text()}")


def prompts_used(world):
    return {name for call in world.calls() for name in re.findall(rf"{MARK} (\S+)", call["prompt"])}


@pytest.mark.long
def test_its_prompts_workflows_and_scripted_agent_serve_every_role(world, release):
    release.lend_agent(world)
    override_prompts_and_workflows(world, release)
    publish(world, APP)
    world.leaf(2, "left.txt", "right.txt", size="large")
    world.leaf(3)
    groups = [{"title": side, "detail": side, "files": [f"{side}.txt"]} for side in ("left", "right")]
    world.script(role="plan", output={"groups": groups})
    world.script(role="integrate", append={"a.txt": "two\n"})
    world.script(role="implement", leaf=3, append={"a.txt": "three\n", "leaf_3.txt": "three\n"})
    world.script(role="review", leaf=2, lens="tests", round=1, output={"findings": [finding()]})
    # Both stand on one base before either lands, so the second needs `resolve`.
    world.wave("--no-merge")
    world.wave()
    assert sorted(world.landed()) == [2, 3]

    world.script(role="audit", domain="security", output={"findings": [fault()]})
    epic = audit(world, "--file-epic")["epic"]
    world.script(role="implement", write={"app/db.py": "def find(db, name):\n    return db.get(name)\n"})
    world.run("wave", epic, "--verify")
    assert prompts_used(world) == {prompt.name for prompt in (release.root / "prompts").glob("*.md")} - RARE_PROMPTS


@pytest.mark.long
def test_its_prompts_for_a_lost_test_and_for_work_already_done_serve(world, release):
    if not (release.root / "prompts/verify-lost.md").exists():
        pytest.skip("this release has neither prompt")
    release.lend_agent(world)
    start_with_tests(world, old="good")
    override_prompts_and_workflows(world, release)
    world.leaf(2, "old.txt")
    world.leaf(3, "b.txt")
    world.script(role="implement", leaf=2, write={"old.txt": None, "code.py": "A = 1\n"})
    world.script(role="implement", leaf=3, write={}, output={"outcome": "already_done"})
    world.wave()
    assert prompts_used(world) >= RARE_PROMPTS


@pytest.mark.long
def test_its_sample_agent_lands_its_sample_epic(world, release):
    sample, shop = release.root / "sample", world.folder / "shop"
    shutil.copytree(sample / "repo", shop)
    make_repo(shop, {})
    shutil.copytree(sample / "issues", shop / ".orchestrator/issues")
    agent = [sys.executable, "-I", str(sample / "agent.py"), str(world.folder), "0", "answers.toml"]
    world.configure(gates={"test": f"{sys.executable} -B -m unittest"}, agents={"default": {"command": agent}})
    shutil.copy(world.repo / "orchestrator.toml", shop)
    world.wave(cwd=shop)
    status = json.loads(world.run("status", 1, "--json", cwd=shop).stdout)
    assert [leaf["state"] for leaf in status["leaves"]] == ["landed"] * 8


def test_the_examples_in_its_api_manual_run(world, release):
    manual = (release.root / "docs/api.md").read_text()
    script, backend, forge = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    write(world.repo, {"my_agent.py": backend, "my_forge.py": forge})
    release.lend_agent(world)
    world.configure(forge={"kind": "my_forge:Announcing"}, agents={"review": {"backend": "my_agent:Lenient"}})
    world.leaf(2, "a.txt")
    said = world.run(program=("-c", script)).stdout
    assert said.endswith("[[2]] True 0.01\n")
    assert "tell the team that #2 is closed" in said
    assert [call["role"] for call in world.calls()] == ["implement"]
    assert world.landed() == [2]
