"""`init` and `doctor`, and the playbook that starts with them."""

import json
import re
import shlex
import tomllib

import pytest

from orchestrator.agents.prices import price
from orchestrator.commands.init import settings_text
from orchestrator.core.loading import load_project
from orchestrator.core.usage import Usage
from tests.support.agent import TRACE
from tests.support.environment import ROOT
from tests.support.models import ModelServer, answer
from tests.support.repos import commit, git, make_repo
from tests.support.small_workflow import small_workflow

PYTEST = "PATH=$PWD/.venv/bin:$PATH .venv/bin/python -m pytest -q --junitxml=junit-test.xml"
STACKS = {
    "uv": (
        {"pyproject.toml": "[tool.ruff]", "uv.lock": ""},
        "uv sync --frozen",
        [".venv/bin/python -m ruff check .", PYTEST],
    ),
    "poetry": ({"pyproject.toml": "", "poetry.lock": ""}, "poetry install", [PYTEST]),
    "pip": ({"requirements.txt": "six"}, "pip install -q -r requirements.txt pytest", [PYTEST]),
    "extras": ({"pyproject.toml": "[project.optional-dependencies]\ndev = []"}, "-e '.[dev]'", [PYTEST]),
    "npm": ({"package.json": '{"scripts": {"test": "x"}}', "package-lock.json": ""}, "npm ci", ["npm test"]),
    "pnpm": ({"package.json": '{"scripts": {"lint": "x"}}', "pnpm-lock.yaml": ""}, "pnpm install", ["pnpm run lint"]),
    "go": ({"go.mod": ""}, "go mod download", ["go vet ./...", "go test -json ./... >junit-test.log 2>&1"]),
    "rust and go": (
        {"Cargo.toml": "", "go.mod": ""},
        "cargo fetch",
        [
            "go vet ./...",
            "go test -json ./... >junit-go-test.log 2>&1",
            "cargo test --no-fail-fast --offline >junit-rust-test.log 2>&1",
        ],
    ),
    "make": ({"Makefile": "lint := x\ntest: build\n\t./t\n"}, "", ["make test"]),
    "one rule, two targets": ({"Makefile": "lint test:\n\t./t $@\n"}, "", ["make lint", "make test"]),
    "groups": ({"pyproject.toml": '[dependency-groups]\ndev = ["six>=1"]'}, "install -q 'six>=1' pytest", [PYTEST]),
    "poetry without a lock": ({"pyproject.toml": "[tool.poetry]"}, "poetry install", [PYTEST]),
    "bun": ({"package.json": '{"scripts": null}', "bun.lockb": ""}, "bun install", []),
    "nothing": ({"README": ""}, "", []),
}


@pytest.mark.parametrize("stack", STACKS)
def test_init_detects_set_up_gates_and_caches_and_names_a_priced_model(tmp_path, stack):
    files, setup, gates = STACKS[stack]
    repo = make_repo(tmp_path / "repo", files)
    (repo / "orchestrator.toml").write_text(settings_text(repo, unattended=False))
    settings = load_project(folder=repo).settings
    assert setup in " ".join(settings.workspace.setup)
    assert list(settings.gate_commands(landing=True).values()) == gates
    assert bool(settings.workspace.caches) == bool(setup)
    agent = settings.agent("implement")
    assert price(settings, agent.backend, agent.model, Usage(1000, 1000)) > 0


def test_init_finds_python_tests_that_have_no_project_file(tmp_path):
    repo = make_repo(tmp_path / "repo", {"tests/test_a.py": ""})
    assert tomllib.loads(settings_text(repo, unattended=False))["gates"]["test"]["junit"] == "junit-test.xml"


def test_init_detects_remote_base_and_key(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "repo", {"README": ""})
    git(repo, "remote", "add", "upstream", "git@github.com:acme/shop.git")
    git(repo, "symbolic-ref", "refs/remotes/upstream/HEAD", "refs/remotes/upstream/stable")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    found = tomllib.loads(settings_text(repo, unattended=True))
    assert found["forge"] == {"kind": "github", "repo": "acme/shop", "remote": "upstream"}
    assert (found["base"], found["unresolved_blocking"]) == ("stable", "land")
    assert found["agents"]["default"]["backend"] == "openai"


def test_init_replaces_no_file_unasked(world):
    file = world.repo / "orchestrator.toml"
    file.write_text("half [written")
    assert "--force" in world.run("init", code=2).stderr
    world.run("init", "--nightly")
    assert file.read_text() == "half [written" and (world.repo / ".github/workflows/nightly-audit.yml").exists()
    world.run("init", "--force")
    assert tomllib.loads(file.read_text())["base"] == "main"


def checks(world, code):
    return {check["name"]: check for check in json.loads(world.run("doctor", "--json", code=code).stdout)["checks"]}


def test_doctor_names_every_fault_with_a_remedy(world):
    commit(world.repo, {"b.txt": "BROKEN"})
    world.configure(agents={"skeptic": {"backend": "openai", "model": "m"}})
    failed = {name: check for name, check in checks(world, 1).items() if check["status"] == "failed"}
    assert failed.keys() == {"agents (skeptic)", "gate test"} and all(check["remedy"] for check in failed.values())
    assert "b.txt:BROKEN" in failed["gate test"]["detail"] and not world.calls()


def test_doctor_tries_the_key_on_the_models_server(world):
    with ModelServer(lambda request: answer(**TRACE), key="the-right-key") as server:
        world.configure(agents={"default": {"backend": "anthropic", "model": "m", "base_url": server.url}})
        assert "failed  agents" in world.run("doctor", code=1, env={"ANTHROPIC_API_KEY": "a-wrong-key"}).stdout
        world.run("doctor", env={"ANTHROPIC_API_KEY": "the-right-key"})


def test_wave_reuses_doctors_verdict_on_the_same_tree_and_doctor_does_not(world):
    runs = world.folder / "runs"
    world.configure(gates={"test": f"grep -q leaf a.txt || echo base >> {runs}"})
    world.leaf(2, "a.txt")
    world.run("doctor")
    world.run("doctor")
    world.wave()
    assert runs.read_text() == "base\nbase\n"


@pytest.mark.long
def test_the_playbook_takes_a_new_user_to_a_closed_epic_on_github(github):
    github.epic = 1662
    github.issue(1662, "An epic", "- [ ] #1636\n- [ ] #1637")
    github.issue(1636, "First", "Mend `a.txt`.")
    github.issue(1637, "Second", "It names no file. Depends on #1636.")
    playbook = (ROOT / "playbooks/remediate-an-epic.md").read_text()
    commands = [shlex.split(line)[1:] for line in "".join(re.findall(r"```sh\n(.*?)```", playbook, re.S)).splitlines()]
    assert commands[0] == ["init"]
    (github.repo / "orchestrator.toml").unlink()
    github.run(*commands[0])
    github.configure()
    for command in commands[1:]:
        github.run(*command)
    assert github.landed() == [1636, 1637] and github.is_closed(1662)


def test_the_report_of_a_gate_that_an_agent_ran_does_not_land(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.configure(gates={"test": {"run": "true", "junit": "junit-test.xml"}})
    world.script(role="implement", append={"a.txt": "more\n", "junit-test.xml": "<testsuite/>"})
    assert "not committed" not in world.wave().text
    assert world.git("diff", "--name-only", "main", world.target) == "a.txt"


def test_no_nightly_workflow_is_written_for_gitea_where_it_would_have_no_token(world):
    world.configure(forge={"kind": "gitea"})
    assert "audit_at" in world.run("init", "--nightly", code=2).stderr
    assert not (world.repo / ".github").exists()
