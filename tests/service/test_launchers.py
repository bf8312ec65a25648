"""What `init` writes to start `serve`."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.environment import CACHE
from tests.support.needs import need
from tests.support.repos import git, make_repo, write

WORKFLOW = ".github/workflows/orchestrator.yml"


def on_github(world):
    world.git("remote", "add", "origin", "https://github.com/acme/shop.git")
    (world.repo / "orchestrator.toml").unlink()


def test_the_unit_passes_systemds_own_check_in_a_folder_with_an_awkward_name(world):
    analyze = shutil.which("systemd-analyze")
    need(analyze, "install systemd")
    repo = make_repo(world.folder / 'my "shop" 100%d $HOME', {"README.md": "A project.\n"})

    said = world.run("init", "--systemd", cwd=repo).stdout

    [unit] = Path.home().glob(".config/systemd/user/*.service")
    done = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, check=False)
    assert (done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]) == (0, [])
    assert r'my \"shop\" 100%%d $$HOME/orchestrator.toml" "serve"' in unit.read_text()
    assert f"enable --now {unit.stem}" in said


def test_the_workflow_passes_actionlint_and_names_no_program_of_this_machine(world):
    tools = CACHE / "conda/bin"
    need((tools / "actionlint").exists(), "run tests/setup/conda-programs.sh")
    on_github(world)
    write(world.folder, {"bin/claude": "#!/bin/sh\n"})
    (world.folder / "bin/claude").chmod(0o755)

    world.run("init", "--scheduled", env={"PATH": f"{world.folder}/bin:{os.environ['PATH']}"})

    assert 'backend = "anthropic"' in (world.repo / "orchestrator.toml").read_text()
    assert "secrets.ANTHROPIC_API_KEY" in (world.repo / WORKFLOW).read_text()
    command = [tools / "actionlint", "-shellcheck", tools / "shellcheck", world.repo / WORKFLOW]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "agent", [{"backend": "codex", "command": None}, {"backend": "openai", "base_url": "http://localhost:8080"}]
)
def test_no_workflow_is_written_for_an_agent_that_a_runner_lacks(world, agent):
    world.configure(forge={"kind": "github"}, agents={"default": agent})

    assert "a fresh runner will not have" in world.run("init", "--scheduled", code=2).stderr
    assert not (world.repo / WORKFLOW).exists()


@pytest.mark.long
@pytest.mark.parametrize("cache", ["kept", "lost"])
def test_the_workflows_scripts_carry_paid_work_and_the_days_spend_to_a_fresh_machine(github, cache):
    need(shutil.which("jq") and shutil.which("openssl"), "install jq and openssl")
    agents = github.settings["agents"]
    github.configure(agents={"default": {"backend": "anthropic", "command": None}}, limits={"daily_budget_usd": 3})
    github.run("init", "--scheduled")
    github.configure(agents=agents)
    github.script(usage={"input_tokens": 1, "cost_usd": 1})
    github.issue(2, "Small", "Do it.", files=["a.txt"], labels=["orchestrator"])
    steps = yaml.safe_load((github.repo / WORKFLOW).read_text())["jobs"]["serve"]["steps"]
    scripts = {step.get("id"): step.get("run") for step in steps}
    keys = [name for step in steps if step.get("id") == "serve" for name in step["env"] if "STATE" in name]
    temp, remote = github.folder / "runner", github.git("remote", "get-url", "origin")
    write(temp, {"output": ""})
    env = os.environ | github.credentials | {"RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(temp / "output")}

    def run(name, **more):
        command = ["bash", "-eo", "pipefail", "-c", scripts[name]]
        done = subprocess.run(command, cwd=github.repo, env=env | more, capture_output=True, text=True, check=False)
        return done.returncode

    def hour():
        shutil.rmtree(github.state, ignore_errors=True)
        shutil.rmtree(github.repo)
        git(github.folder, "clone", "--quiet", "--no-local", github.hub.bare.path, github.repo)
        github.git("remote", "set-url", "origin", remote)
        github.configure()
        assert run("unpack", STATE_KEY="1") == 0
        status = run("serve", **dict.fromkeys(keys, "a long random text"))
        assert run("pack", STATE_KEY="1", FOLDER=re.findall("folder=(.*)", (temp / "output").read_text())[-1]) == 0
        return status, len(github.calls())

    assert hour() == (4, 3)
    if cache == "lost":
        (temp / "state.enc").unlink()
    assert hour() == (4, 3)
    if cache == "lost":
        (temp / "state.enc").write_bytes((temp / "state.enc").read_bytes()[:500])
    github.configure(limits={"daily_budget_usd": 10})
    assert hour() == (0, 6)
    assert github.landed() == [2]
