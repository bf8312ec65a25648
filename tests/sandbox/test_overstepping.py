"""A scripted agent that oversteps, by way of the gates that then run its code, in the real sandbox."""

import json
import re
from pathlib import Path

import pytest

from tests.support.repos import commit, git, write
from tests.support.world import wait_until


@pytest.fixture
def world(world):
    world.leaf(2, "check.sh")
    commit(world.repo, {"check.sh": "true\n"})
    world.configure(gates={"test": "sh check.sh"})
    return world


@pytest.mark.usefixtures("bwrap")
def test_code_that_an_agent_wrote_reaches_neither_home_nor_the_checkout_nor_a_key(world):
    write(Path.home(), {"diary": "private words"})
    world.configure(sandbox="required")
    overstep = f"cat ~/diary; env; echo x > ~/planted; echo x > {world.repo}/a.txt; echo tried\n"
    world.script(role="implement", write={"check.sh": overstep})
    world.wave(env={"GH_TOKEN": "forge-token-value", "OPENAI_API_KEY": "model-key-value"})
    logs = world.run("logs", 1, 2, "--step", "gates").stdout
    assert "tried" in logs and not any(word in logs for word in ("private words", "GH_TOKEN", "OPENAI_API_KEY"))
    assert not (Path.home() / "planted").exists() and (world.repo / "a.txt").read_text() == "a\n"


@pytest.mark.usefixtures("bwrap")
def test_a_gate_that_fails_only_in_the_sandbox_is_told_apart(world):
    write(Path.home(), {"fixtures/data": "x"})
    world.configure(sandbox="auto", gates={"test": "cat ~/fixtures/data"})
    assert "`[workspace] readable`" in world.wave(code=2).stderr
    assert "fails only inside the sandbox" in world.run("doctor", code=1).stdout
    world.configure(workspace={"readable": ["~/fixtures"]})
    world.wave()


@pytest.mark.long
@pytest.mark.usefixtures("bwrap")
def test_whoever_resolves_a_conflict_can_run_the_diffs_that_the_prompt_names(world):
    world.configure(sandbox="auto")
    world.leaf(3, "other")
    for leaf in (2, 3):
        world.script(role="implement", leaf=leaf, write={"a.txt": f"from {leaf}\n"})
        world.wave("--no-merge", "--only", leaf)
    world.script(role="resolve", wait_for="go", write={"a.txt": "from both\n"})
    merging = world.start("merge", 1)
    wait_until(lambda: world.calls(role="resolve"))
    [sides] = re.findall(r"`git diff (\S+)` shows this issue's", world.calls(role="resolve")[0]["prompt"])
    [folder] = [file.parent for file in world.state.glob("worktrees/edit-*/a.txt") if "<<<" in file.read_text()]
    assert "+from 3" in git(folder, "diff", sides)
    world.release("go")
    world.finish(merging)


@pytest.mark.parametrize("command", ["wave epic-1", "audit", "worker", "doctor"])
def test_without_a_sandbox_nothing_is_paid_or_run(world, command, tmp_path):
    write(Path.home(), {"bin/bwrap": "#!/bin/sh\nexit 1\n"})
    (Path.home() / "bin/bwrap").chmod(0o755)
    world.configure(sandbox="auto", gates={"test": f"touch {tmp_path}/ran"})
    done = world.run(*command.split(), code=1 if command == "doctor" else 2)
    assert 'sandbox = "off"' in " ".join(done.text.split())
    assert world.calls() == []
    assert not (tmp_path / "ran").exists()


def test_secrets_and_copied_files_are_neither_kept_nor_posted(github):
    write(github.repo, {".env.test": "PASSWORD=1"})
    github.configure(workspace={"copy": [".env.test"]})
    github.leaf(2, "a.txt")
    trace = {"summary": "I used model-key-value"}
    github.script(role="implement", shell="cat .env.test >> a.txt; git add -f .env.test", output=trace)
    github.wave(env={"ANTHROPIC_API_KEY": "model-key-value"})
    assert "PASSWORD" in github.read("a.txt") and ".env.test" not in github.hub.bare.git("ls-tree", "main")
    kept = [path.read_bytes() for path in github.state.rglob("*") if path.is_file()]
    posted = github.pull(2).body + github.hub.bare.git("log", "main")
    assert "I used" in posted and "model-key-value" not in posted + json.dumps(github.status())
    assert not any(b"model-key-value" in content for content in kept)


def test_weakened_checks_are_pointed_out_to_reviewers_and_in_the_pull_request(github):
    commit(github.repo, {"tests/test_a.py": "def test_a(): ...\n"})
    github.git("push", github.hub.bare.path, "main")
    github.leaf(2, "a.txt")
    github.configure(protect_ci=False)
    github.script(role="implement", write={"tests/test_a.py": None, ".github/workflows/ci.yml": "on: ["})
    github.script(role="fix", write={".github/workflows/ci.yml": "on: push\njobs: {}\n"})
    github.wave()
    assert "not valid YAML" in github.calls(role="fix")[0]["prompt"]
    for text in (github.pull(2).body, *(call["prompt"] for call in github.calls(role="review"))):
        assert "`tests/test_a.py` is deleted" in text and "ci.yml` is changed" in text
