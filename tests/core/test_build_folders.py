import asyncio

import pytest

from orchestrator.core.environment import agent_env
from orchestrator.core.tooling.build_folders import outside_build_folders
from orchestrator.runs.preflight import PreflightSubject, examinations
from tests.support.repos import write


@pytest.mark.parametrize("name", ["CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "PYTHONPYCACHEPREFIX", "OutDir"])
@pytest.mark.parametrize(("value", "kept"), [("/all/builds", False), ("../builds", False), ("out", True)])
def test_a_variable_may_name_a_build_folder_only_inside_the_worktree(bench, monkeypatch, name, value, kept):
    monkeypatch.setenv(name, value)
    assert (name in agent_env(bench.project, bench.root)) == kept


@pytest.mark.parametrize("place", ["home", "above", ".", "crates/deep/down"])
def test_cargos_settings_cannot_share_a_build_folder(bench, tmp_path, monkeypatch, place):
    shared = {".cargo/config.toml": '[build]\ntarget-dir = "/all/builds"\nbuild-dir = "{cargo-cache-home}/b"\n'}
    if place == "home":
        monkeypatch.setenv("CARGO_HOME", str(tmp_path / "elsewhere/.cargo"))
        write(tmp_path / "elsewhere", shared)
    elif place == "above":
        write(bench.state, shared)
    else:
        bench.commit({f"{place}/{name}": text for name, text in shared.items()})
    assert bench.run("echo $CARGO_TARGET_DIR $CARGO_BUILD_BUILD_DIR").stdout == "target {workspace-root}/target\n"


def test_a_build_folder_inside_the_repository_stays(bench):
    bench.commit({"rust/.cargo/config.toml": '[build]\ntarget-dir = "../out"\n'})
    assert bench.run("echo $CARGO_TARGET_DIR").stdout == "\n"


@pytest.mark.parametrize(
    ("command", "folders"),
    [
        ("CARGO_TARGET_DIR=/tmp/t cargo test", ["/tmp/t"]),
        ('cargo test --target-dir "$HOME/t"', ["$HOME/t"]),
        ("cmake -S . -B ../b && ctest --test-dir ../b", ["../b", "../b"]),
        ("cd src && cmake -B ../b", []),
        ("cargo test --target-dir out", []),
        ("MYPY_CACHE_DIR=/dev/null mypy", []),
    ],
)
def test_the_build_folders_that_a_command_names(command, folders):
    assert outside_build_folders(command) == folders


@pytest.mark.parametrize(
    ("sandbox", "writable", "refused"), [("off", [], True), ("auto", ["~/b"], True), ("auto", [], False)]
)
def test_a_gate_that_builds_in_a_shared_folder_is_refused(bench, sandbox, writable, refused):
    bench.configure(sandbox, gates={"test": "cargo test --target-dir ~/b/t"}, workspace={"writable": writable})

    async def examine():
        checks = examinations(lands=True)["build folder"](PreflightSubject(bench.project, bench.git))
        return [check.status async for check in checks]

    assert ("failed" in asyncio.run(examine())) == refused
