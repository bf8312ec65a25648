"""What `init` makes of a repository's CI."""

import json
import re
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
from tests.support.repos import commit, write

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


ROUTES = {
    "a step": workflow("uv run pytest && uv run --group typing mypy src"),
    "a script of several lines": workflow(
        "set -e\n# Tests\npython -m pytest  | tee log\nmypy \\\n  src\nflake8 || true"
    ),
    "make": workflow("make ci")
    | {"Makefile": "RUN = uv run\nci: test\n\t@$(RUN) mypy src\n\t-flake8\n\ntest:\n\t$(RUN) pytest\nx:\n\tpylint a\n"},
    "tox.ini": workflow("tox -e ${{ matrix.env }}", strategy={"matrix": {"env": ["py311", "py312", "types"]}})
    | {
        "tox.ini": "[testenv]\ncommands=\n pytest {posargs}\n old: flake8\n[testenv:types]\ncommands=mypy {posargs:src}"
    },
    "tox.toml": workflow("uvx tox")
    | {
        "tox.toml": """
        env_list = ["3.12", "types"]
        env_run_base.commands = [["pytest", { replace = "posargs", default = [], extend = true }]]
        env.types.commands = [["mypy", "src"]]
        """
    },
    "nox": workflow("nox -s tests types")
    | {
        "noxfile.py": """
        PATHS = ["src"]
        @nox.session(python=["3.12"])
        def tests(session):
            session.run("coverage", "run", "-m", "pytest", *session.posargs)
        @nox.session(name="types")
        def other(session):
            session.run("mypy", *PATHS)
        @nox.session
        def lint(session):
            session.run("flake8")
        """
    },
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
    tox = "[testenv]\nextras = x\ndeps =\n -rneeds.txt\n mock>=5\ncommands=pytest --cov\n[testenv:docs]\ndeps=sphinx"
    found = proposed(PIP | workflow("pip install -U pip tox", "tox -e py,docs") | {"tox.ini": tox, "needs.txt": ""})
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


def test_pytest_is_given_no_folder_of_toxs_to_empty(proposed):
    tox = "[testenv]\ncommands = pytest --basetemp={envtmpdir}"
    assert gates(proposed(UV | workflow("tox") | {"tox.ini": tox})) == {"test": PYTEST}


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


def test_a_generator_whose_output_ci_compares_runs_after_each_edit(proposed):
    found = proposed(package({"generate": "node g.js"}) | workflow("npm run generate", "git diff --exit-code"))
    assert gates(found) == {"generate": "npm run generate && git diff --exit-code"}
    assert found.after_edit["generate"] == AfterEdit("npm run generate")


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
