"""What `init` makes of a repository's CI."""

import glob
import json
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib

import pytest
import yaml

from orchestrator.commands.init import settings_text
from orchestrator.core.errors import UsageError
from orchestrator.core.settings import AfterEdit
from orchestrator.onboarding.checks import not_gated
from orchestrator.onboarding.proposal import propose
from tests.support.environment import TOOLS
from tests.support.needs import need
from tests.support.repos import commit, write
from tests.support.small_workflow import small_workflow

CI = ".github/workflows/ci.yml"
UV = {
    "pyproject.toml": '[project]\nname = "a"\n[dependency-groups]\ndev = ["pytest"]\ntyping = ["mypy"]',
    "uv.lock": "",
}
PIP = {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["six"]\n[project.optional-dependencies]\nx = ["b"]'}
PYTEST = "PATH=$PWD/.venv/bin:$PATH .venv/bin/python -m pytest --junitxml=junit-test.xml"
SCRIPT = """#!/bin/sh -e
if [ -d venv ]; then export PREFIX="venv/bin/"; fi
FILES="src"
${PREFIX}pytest "$@"
${PREFIX}mypy $FILES
"""
HOOKS = """
exclude: ^vendor/
repos:
- repo: https://example.invalid/ruff-pre-commit
  rev: 0123abc  # frozen: v0.9.1
  hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]
- repo: https://example.invalid/pre-commit-hooks
  rev: v5.0.0
  hooks: [{id: check-yaml}, {id: slow, stages: [manual]}]
"""


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {CI: yaml.safe_dump({"on": on, "jobs": {"a": {"runs-on": "ubuntu-latest", "steps": steps} | job}})}


def package(scripts, *installed, lock="package-lock.json"):
    return {
        "package.json": json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(installed, "*")}),
        lock: "",
    }


@pytest.fixture
def proposed(tmp_path):
    def proposed(files):
        write(tmp_path, {name: textwrap.dedent(text) for name, text in files.items()})
        return propose(tmp_path, list(files))

    return proposed


def gates(proposal):
    return {name: gate.run for name, gate in proposal.gates.items()}


@pytest.mark.parametrize(("key", "run"), [("files", "mypy"), ("packages", "mypy"), ("python_version", "mypy .")])
@pytest.mark.parametrize("file", ["pyproject.toml", "mypy.ini"])
def test_mypy_checks_what_its_own_settings_name(proposed, file, key, run):
    table = f'\n[tool.mypy]\n{key} = "a"' if file == "pyproject.toml" else f"[mypy]\n{key} = a"
    assert gates(proposed(PIP | {file: PIP.get(file, "") + table}))["types"].endswith(run)


ROUTES = {
    "a step": workflow("uv run pytest && uv run --group typing mypy src"),
    "a script of several lines": workflow(
        "set -e\n# Tests\npython -m pytest  | tee log\nmypy \\\n  src\nflake8 || true"
    ),
    "make": workflow("make ci")
    | {"Makefile": "RUN = uv run\nci: test\n\t@$(RUN) mypy src\n\t-flake8\n\ntest:\n\t$(RUN) pytest\nx:\n\tpylint a\n"},
    "a shell script": workflow("scripts/check") | {"scripts/check": SCRIPT},
    "a called workflow and an action": {
        CI: "on: [push]\njobs: {a: {uses: ./.github/workflows/b.yml, with: {path: src}}}",
        ".github/workflows/b.yml": "on: workflow_call\njobs: {b: {steps: [{uses: ./c}, run: 'mypy ${{inputs.path}}']}}",
        "c/action.yml": "runs: {steps: [{run: pytest, shell: bash}]}",
    },
}


@pytest.mark.parametrize("route", ROUTES)
def test_each_tool_that_ci_runs_becomes_a_gate_that_the_set_up_installs(proposed, route):
    found = proposed(UV | ROUTES[route])
    assert gates(found) == {"test": PYTEST, "types": ".venv/bin/python -m mypy src"}
    assert found.gates["test"].junit == "junit-test.xml"
    assert found.setup == ["uv sync --frozen --group typing"]
    assert found.left_out == []


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (workflow("pytest", {"run": "mypy .", "env": {"KEY": "${{ secrets.KEY }}"}}), "secret"),
        (workflow("pytest", "mypy --key ${{ secrets.KEY }}"), "secret"),
        (workflow("pytest", "mypy ${{ steps.changed.outputs.files }}"), "only CI knows"),
        (workflow("pytest", "uv publish"), "publishes"),
        (workflow("pytest", "make check") | {"Makefile": "check:\n\t./look\n\ttwine upload dist/*"}, "publishes"),
        (workflow("pytest", "./check.sh") | {"check.sh": "./look\ndocker push a"}, "publishes"),
        (workflow("pytest", "sphinx-build docs out"), "no check that `init` knows"),
        (workflow("pytest", {"uses": "crate-ci/typos@v1"}), "an action"),
    ],
)
def test_what_cannot_be_a_gate_is_named_with_the_reason(proposed, files, why):
    found = proposed(UV | files)
    assert gates(found) == {"test": PYTEST}
    assert [why in line for line in found.left_out] == [True]


@pytest.mark.parametrize(
    "job", [{"env": {"KEY": "${{ secrets.KEY }}"}}, {"environment": "live"}, {"services": {"db": {}}}]
)
def test_tests_that_cannot_be_a_gate_do_not_come_back_as_a_guess(proposed, job):
    found = proposed(UV | workflow("pytest", **job))
    assert gates(found) == {}
    assert "`pytest`" in found.left_out[0]


@pytest.mark.parametrize("step", ["if [ -f x ]; then npm test; fi", "npm test -- --grep ${{ steps.a.outputs.b }}"])
def test_tests_that_ci_words_in_a_way_that_no_gate_can_are_gated_in_their_usual_form(proposed, step):
    found = proposed(package({"test": "ava"}, "ava") | workflow('dirname "$(nvm which 20)" >> "$GITHUB_PATH"', step))
    assert gates(found) == {"test": "npm test"}
    assert found.left_out == []


@pytest.mark.parametrize("forge", ["gitea", "forgejo"])
def test_a_forges_own_workflows_stand_in_place_of_githubs(proposed, forge):
    own = workflow(
        {
            "uses": "https://example.invalid/actions/checkout@v4",
            "with": {"repository": f"${{{{ {forge}.repository }}}}"},
        },
        {"uses": "https://example.invalid/astral-sh/ruff-action@v3"},
        {"run": "pytest", "if": f"{forge}.event_name == 'pull_request'"},
        {"run": "flake8", "if": f"{forge}.event_name == 'push'"},
        {"run": "pylint a", "env": {"KEY": f"${{{{ {forge}.token }}}}"}},
    )
    found = proposed(UV | workflow("mypy .") | {f".{forge}/workflows/own.yaml": own[CI]})
    assert gates(found) == {"lint": ".venv/bin/python -m ruff check .", "test": PYTEST}
    assert found.left_out == ["`pylint a` (own.yaml, job a): its step is given a secret"]


def test_ruff_as_a_fixer_is_a_formatter_and_hides_no_lint(proposed):
    found = proposed(UV | workflow("pytest", "ruff check --fix --fix-only", "ruff check"))
    assert found.gates["format"].run == ".venv/bin/python -m ruff check --fix-only --diff"
    assert found.gates["lint"].run == ".venv/bin/python -m ruff check"
    assert found.after_edit["format"].run == ".venv/bin/python -m ruff check --fix-only"


@pytest.mark.parametrize("settings", [{"pyproject.toml": "[tool.ruff]\nfix = true"}, {".ruff.toml": "fix = true"}])
def test_ruff_that_is_set_to_fix_fails_as_a_gate_instead(proposed, tmp_path, settings):
    gate = proposed(UV | settings | workflow("ruff check --select F401")).gates["lint"].run
    write(tmp_path, {"a.py": "import os\n"})
    done = subprocess.run(gate.replace(".venv/bin/python", sys.executable), shell=True, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert (tmp_path / "a.py").read_text() == "import os\n"


@pytest.mark.parametrize("options", ["--check-only --df", "-c --diff"])
def test_isort_after_an_edit_writes_its_changes(proposed, options):
    found = proposed(UV | workflow(f"isort src {options}"))
    assert found.after_edit["format"].run == ".venv/bin/python -m isort src"


@pytest.mark.parametrize(
    "files",
    [
        workflow("mypy .", on={"push": {"tags": ["v*"]}}),
        workflow("mypy .", on={"push": {"branches": ["main"]}, "schedule": []}),
        workflow({"run": "mypy .", "if": "github.event_name == 'push'"}),
        workflow({"run": "mypy .", "if": "${{ startsWith(github.ref, 'refs/tags/') }}"}),
        workflow({"run": "mypy .", "continue-on-error": True}),
        workflow({"run": "mypy .", "if": "runner.os == 'Windows'"}),
    ],
)
def test_what_cannot_fail_a_pull_request_on_linux_is_no_gate(proposed, files):
    assert list(proposed(UV | files).gates) == ["test"]


def test_the_set_up_installs_what_ci_installs_for_its_checks_and_no_more(proposed):
    steps = workflow("pip install -U pip tox", "pip install -e '.[x]' -r needs.txt 'mock>=5'", "pytest --cov")
    found = proposed(PIP | steps | {"needs.txt": ""})
    assert found.setup[1] == ".venv/bin/pip install -q -e '.[x]' -r needs.txt 'mock>=5' pytest pytest-cov"


def test_a_project_without_dependencies_still_gets_the_coverage_plugin_that_ci_uses(proposed):
    assert proposed({"test_a.py": ""} | workflow("pytest")).setup == []
    assert proposed({"test_a.py": ""} | workflow("pytest --cov")).setup[-1].endswith("pytest pytest-cov")


def test_one_tool_on_other_paths_is_another_check(proposed):
    jobs = {name: {"steps": [{"run": f"pytest t/{name}"}]} for name in ("unit", "slow", "live")}
    jobs["live"]["env"] = {"KEY": "${{ secrets.KEY }}"}
    jobs["old"] = {"steps": [{"run": "pytest -x t/unit"}]}
    tests = {f"t/{name}/test_a.py": "" for name in jobs}
    found = proposed(UV | tests | {CI: json.dumps({"on": "push", "jobs": jobs})})
    assert [gate.run.split()[-2] for gate in found.gates.values()] == ["t/unit", "t/slow"]
    assert found.left_out == ["`pytest t/live` (ci.yml, job live): its step is given a secret"]


def test_another_projects_tests_are_no_gate(proposed):
    checkout = {"uses": "actions/checkout@v4", "with": {"repository": "acme/user"}}
    assert gates(proposed(UV | workflow(checkout, "pytest"))) == {}
    assert gates(proposed(UV | workflow("git clone https://example.invalid/user && cd user && pytest"))) == {}


def test_pnpm_runs_the_scripts_that_match_a_pattern(proposed):
    files = package({"test": "pnpm run /^test:/", "test:a": "node a", "test:b": "node b"}, lock="pnpm-lock.yaml")
    assert list(gates(proposed(files)).values()) == ["pnpm run test:a", "pnpm run test:b"]


def test_a_script_that_is_named_for_deploying_is_no_gate(proposed):
    found = proposed(package({"build:deploy": "node ship.js"}) | workflow("npm run build:deploy"))
    assert gates(found) == {}


@pytest.mark.parametrize("driver", ["tox -e py", "nox -s tests"])
def test_a_driver_that_init_does_not_read_is_named_and_the_usual_tests_run(world, driver):
    commit(world.repo, UV | workflow(driver))
    text = settings_text(world.repo, unattended=False)
    assert "-m pytest" in tomllib.loads(text)["gates"]["test"]["run"]
    assert f"`{driver}`" in text
    assert "init --agent" in text


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (package({"prebuild": "shx rm -rf dist", "build": "npm run prebuild && rollup -c"}), ["npm run build"]),
        (package({"prebuild": "node wipe.js", "build": "tsc"}, "typescript"), ["npm run build"]),
        (package({"build": "npm run build:clean && tsc", "build:clean": "node x"}, "typescript"), ["npm run build"]),
        (package({"build": "rimraf dist", "lint": "echo none", "test": "echo no test specified && exit 1"}), []),
        (package({"build:clean": "node wipe.js"}) | workflow("npm run build:clean"), []),
        ({"Makefile": "check:\n\trm -rf out\nlint:\n\t@echo none\ntest:\n"}, []),
        ({"Makefile": "check:\n\trm -rf out\n"} | workflow("make check"), []),
        ({"test.sh": "echo soon\n"} | workflow("sh test.sh"), []),
        ({"Makefile": 'test:\n\ttest "$$(./app)" = 5\n'}, ["make test"]),
    ],
)
def test_no_gate_only_deletes_or_checks_nothing(proposed, files, expected):
    assert list(gates(proposed(files)).values()) == expected


@pytest.mark.parametrize(("linter", "is_gate"), [("awk -f style.awk", True), ("no-such-linter", False)])
def test_a_guessed_linter_that_is_not_installed_is_named_and_no_gate(proposed, linter, is_gate):
    found = proposed({"Makefile": f"lint:\n\t{linter} a.c\ntest:\n\t./run\n"})
    assert ("lint" in found.gates) == is_gate
    assert "test" in found.gates
    assert ("`make lint` is no gate: no-such-linter is not installed." in found.doubts) != is_gate


def test_a_makefile_that_installs_packages_gets_no_network(world):
    commit(world.repo, {"Makefile": "test:\n\tpip install six\n\t./run\n"})
    text = settings_text(world.repo, unattended=False)
    assert tomllib.loads(text)["workspace"]["network"] is False
    assert tomllib.loads(text)["proof"] == {"gate": "test"}
    assert "`make test` installs packages" in text


@pytest.mark.parametrize(
    ("files", "command", "proof_gate"),
    [
        ({"pom.xml": ""} | workflow("mvn test"), "mvn -B -o test", None),
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "bundle exec rspec", "test"),
        ({"Gemfile": "", "test/spec_a.rb": ""}, "bundle exec rake test", "test"),
        ({"CMakeLists.txt": "include(CTest)"}, "--no-tests=error", None),
        (package({"build": "rm -rf out && node -e 'fetch(test)'", "test": "ava"}, "ava"), "npm test", "test"),
        (package({"test": "ava"}, "ava", lock="bun.lock"), "bun run test", "test"),
    ],
)
def test_tests_are_found_and_give_proof_with_or_without_a_report(proposed, files, command, proof_gate):
    found = proposed(files)
    assert command in found.gates["test"].run
    assert found.proof_gate == proof_gate


CONTAINERS = {
    "db": {
        "image": "postgres:16",
        "env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "shop-test"},
        "ports": ["5433:5432"],
    },
    "cache": {"image": "redis:7-alpine", "ports": [6379]},
}
ADDRESSES = {"DATABASE_URL": "postgresql://shop:x@localhost:5433/shop-test"}


def test_cis_services_are_written_with_their_ports_variables_and_migration(proposed):
    env = ADDRESSES | {"REDIS_PORT": "${{ job.services.cache.ports['6379'] }}", "TZ": "UTC"}
    found = proposed(UV | workflow("uv run alembic upgrade head", "pytest", services=CONTAINERS, env=env))
    assert found.services["db"].env == ADDRESSES | {"REDIS_PORT": "6379"}
    assert found.services["db"].run.endswith("-p 5433")
    assert re.search("alembic upgrade head && .* -m pytest", found.gates["test"].run)
    assert found.left_out == []


@pytest.mark.parametrize(
    ("files", "step"), [(UV, "tox"), ({"Gemfile": "", "test/a_test.rb": ""}, "bundle exec rake")], ids=["tox", "rake"]
)
def test_a_guessed_test_command_gets_cis_services(proposed, files, step):
    found = proposed(files | {"tests/test_a.py": ""} | workflow(step, services=CONTAINERS, env=ADDRESSES))
    assert list(found.gates) == ["test"]
    assert found.services["db"].env == ADDRESSES


def test_a_server_that_is_missing_or_unknown_is_named(proposed, monkeypatch):
    monkeypatch.setenv("PATH", "")
    compose = {"compose.yml": "services: {queue: {image: redis}, mail: {image: axllent/mailpit}, web: {build: .}}"}
    found = proposed(UV | compose | workflow("docker compose up -d queue mail", "pytest"))
    assert list(found.services) == ["queue"]
    assert [doubt.split("`")[1] for doubt in found.doubts] == ["redis-server", "mail"]


@pytest.mark.long
def test_three_leaves_test_against_the_postgresql_and_redis_that_init_wrote_at_once(world, bwrap):
    need(glob.glob("/usr/lib/postgresql/*/bin/initdb"), "needs PostgreSQL")
    need(shutil.which("redis-server"), "needs Redis")
    script = 'set -e\npsql "$DATABASE_URL" -c "create table once ()"\ntest "$(redis-cli incr runs)" = 1\n'
    commit(world.repo, {"test.sh": script} | workflow("sh test.sh", services=CONTAINERS, env=ADDRESSES))
    written = tomllib.loads(settings_text(world.repo, unattended=False))
    assert len(written["services"]) == 2
    small_workflow(world)
    world.configure(sandbox="required", gates={"test": None} | written["gates"], services=written["services"])
    for number in (2, 3, 4):
        world.leaf(number, f"{number}.txt")
    world.wave()
    assert sorted(world.landed()) == [2, 3, 4]
    assert world.calls(role="fix") == []


def test_a_tool_that_only_the_settings_name_is_installed(proposed):
    config = '[tool.poetry.group.dev.dependencies]\npytest = "*"\n[tool.ruff]'
    found = proposed({"pyproject.toml": config, "poetry.lock": ""})
    assert found.setup[-1] == ".venv/bin/pip install -q ruff"


def test_hooks_become_gates_at_their_own_version_and_on_their_own_files(proposed):
    found = proposed(UV | {".pre-commit-config.yaml": HOOKS, "src/a.py": "", "vendor/b.py": ""})
    ruff = ".venv/tools/bin/python -m ruff"
    assert found.gates["lint"].run == f"{ruff} check --force-exclude src"
    assert found.gates["format"].run == f"{ruff} format --force-exclude src --check"
    assert found.setup[-1] == "uv pip install -q --python .venv/tools ruff==0.9.1"
    assert found.after_edit == {
        "lock": AfterEdit("uv lock", ("pyproject.toml",), ("uv.lock",), network=True),
        "format": AfterEdit(f"{ruff} format --force-exclude src"),
    }
    assert found.left_out == ["`check-yaml` (pre-commit): only pre-commit can install it"]


def checked_by(gate, repo):
    """The paths that a gate's tool is given, once the shell has expanded them."""
    arguments = re.sub(r".*? -m (flake8|ruff check)", "", gate.run)
    said = subprocess.run(f"echo {arguments}", shell=True, cwd=repo, check=True, capture_output=True, text=True)
    return [word for word in said.stdout.split() if not word.startswith("-")]


def test_a_hook_is_given_no_file_of_a_submodule(world):
    modules = '[submodule "data"]\n\tpath = tests/data\n'
    files = UV | {".pre-commit-config.yaml": HOOKS, ".gitmodules": modules, "a.py": "", "tests/b.py": ""}
    commit(world.repo, files)
    world.git("update-index", "--add", "--cacheinfo", f"160000,{world.git('rev-parse', 'HEAD')},tests/data")
    write(world.repo, {"tests/data/theirs.py": ""})
    found = propose(world.repo, [*files, "tests/data"])
    assert checked_by(found.gates["lint"], world.repo) == ["a.py", "tests/b.py"]
    assert not_gated(world.repo, list(files), [gate.run for gate in found.gates.values()]) == found.left_out


@pytest.mark.parametrize(
    ("step", "paths"),
    [("flake8 . --count", ["a.py", "src"]), ("flake8", ["a.py", "src"]), ("flake8 src/*.py", ["src/b.py", "src/c.py"])],
)
def test_a_linter_that_would_enter_the_set_ups_environment_is_kept_out(world, step, paths):
    files = UV | workflow(step) | {"a.py": "", "src/b.py": "", "src/c.py": ""}
    commit(world.repo, files)
    write(world.repo, {".venv/lib/theirs.py": ""})
    gate = propose(world.repo, list(files)).gates["lint"]
    assert checked_by(gate, world.repo) == paths
    assert not_gated(world.repo, list(files), [gate.run]) == []


def test_a_chained_script_becomes_a_gate_a_tool(proposed):
    scripts = {"test": "pnpm lint && vitest", "lint": "eslint --fix . && prettier -c src", "build": "rm -rf out && tsc"}
    installed = ("vitest", "eslint", "prettier", "typescript")
    found = proposed(
        package(scripts, *installed, lock="pnpm-lock.yaml") | workflow("pnpm i", "pnpm build", "pnpm test")
    )
    assert gates(found) == {
        "build": "pnpm run build",
        "lint": "pnpm exec eslint .",
        "format": "pnpm exec prettier -c src",
        "test": "pnpm exec vitest --run --reporter=default --reporter=junit --outputFile.junit=junit-test.xml",
    }
    assert found.after_edit["format"].run == "pnpm exec prettier src --write"
    assert found.after_edit["lock"].makes == ("pnpm-lock.yaml",)


def test_a_node_tool_that_the_manifest_does_not_install_is_no_gate(proposed):
    found = proposed(package({"test": "node t.js"}) | workflow("npx eslint .", "npm test"))
    assert gates(found) == {"test": "npm test"}
    assert "package.json does not install eslint" in found.left_out[0]


def test_a_project_in_a_folder_is_set_up_and_tested_there(proposed):
    web = {f"web/{name}": text for name, text in package({"test": "mocha -R dot"}, "mocha").items()}
    found = proposed(web | workflow("npm ci", "npm test", defaults={"run": {"working-directory": "web"}}))
    assert found.setup == ["cd web && npm ci"]
    assert found.gates["test"].run.startswith("cd web && npx --no-install mocha --reporter=xunit")
    assert found.gates["test"].junit == "web/junit-test.xml"
    assert found.after_edit["lock"].if_changed == ("web/package.json",)


@pytest.mark.skipif("node" not in TOOLS, reason="needs node")
def test_nodes_own_runner_really_writes_the_report(proposed, tmp_path):
    test = "require('node:test')('adds', () => {})"
    gate = proposed(package({"test": "node --test a.test.js"}) | {"a.test.js": test}).gates["test"]
    subprocess.run(gate.run, shell=True, cwd=tmp_path, check=True, capture_output=True)
    assert 'name="adds"' in (tmp_path / gate.junit).read_text()


def test_jest_is_told_where_to_report_whatever_its_own_settings_say(proposed):
    gate = proposed(package({"test": "jest"}, "jest", "jest-junit")).gates["test"]
    assert gate.run.startswith(f"JEST_JUNIT_OUTPUT_FILE={gate.junit} JEST_JUNIT_CLASSNAME='{{filepath}}' ")
    assert gate.run.endswith("SUITE_ERRORS=true npm test -- --reporters=default --reporters=jest-junit")


def test_submodules_are_set_up_first(proposed):
    assert proposed(UV | {".gitmodules": ""}).setup[0] == "git submodule update --init --recursive"


def test_gates_of_any_form_are_compared_with_ci_by_their_tools(tmp_path):
    files = (
        UV | workflow("uv run pytest -x", "uv run mypy .", "ruff check") | {"Makefile": "t:\n\tpytest && ruff check ."}
    )
    write(tmp_path, files)
    assert not_gated(tmp_path, list(files), ["make t"]) == ["`mypy .` (ci.yml, job a)"]
    assert not_gated(tmp_path, list(files), ["make t", "X=1 .venv/bin/python -m mypy src"]) == []


def test_files_as_windows_saves_them_read_the_same(proposed, tmp_path):
    files = UV | ROUTES["make"]
    clean = proposed(files)
    write(tmp_path, {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})
    assert propose(tmp_path, list(files)) == clean


def test_a_workflow_that_does_not_parse_is_named(proposed):
    with pytest.raises(UsageError, match=r"ci\.yml"):
        proposed(UV | {CI: "on: [push\n"})


@pytest.mark.parametrize("folder", [".gitea", ".forgejo"])
def test_a_forges_own_folder_tells_init_which_forge_it_is(world, folder):
    write(world.repo, {f"{folder}/workflows/ci.yml": workflow("pytest")[CI]})
    world.git("remote", "add", "origin", "https://code.example.invalid/acme/shop.git")
    assert tomllib.loads(settings_text(world.repo, unattended=False))["forge"]["kind"] == "gitea"


@pytest.mark.parametrize("ci", [{}, {CI: "on: pull_request\njobs: {a: {steps: [run: pytest]}}"}])
def test_a_test_command_that_ci_does_not_show_is_called_a_guess(tmp_path, ci):
    write(tmp_path, PIP | ci)
    guess = "`test` is the usual command for such a project, and may not be CI's."
    assert propose(tmp_path, [*PIP, *ci]).doubts == ([] if ci else [guess])


def test_installing_gems_is_no_check_that_the_gates_leave_out(tmp_path):
    write(tmp_path, {CI: "on: pull_request\njobs: {a: {steps: [run: bundle install, run: rake test, run: rubocop]}}"})
    assert not_gated(tmp_path, [CI], ["rake test"]) == ["`rubocop` (ci.yml, job a)"]


def test_no_part_of_a_condition_is_taken_for_a_check(tmp_path):
    write(tmp_path, workflow('if [[ -n "$A" && "$B" -lt 10 ]] && has-docs; then spell && links; fi'))
    assert not_gated(tmp_path, [CI], []) == [
        "`spell`, `links` (ci.yml, job a): a shell condition or loop decides whether it runs"
    ]
