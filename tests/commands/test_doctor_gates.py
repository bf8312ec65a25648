"""`doctor` on the gates."""

import json
from pathlib import Path

import pytest

from tests.support.environment import TOOLS
from tests.support.repos import commit
from tests.support.world import wait_until


def checks(world, code):
    return {check["name"]: check for check in json.loads(world.run("doctor", "--json", code=code).stdout)["checks"]}


def test_every_gate_is_tried_with_what_the_earlier_ones_built(world):
    gates = {"test": None, "build": "touch built", "lint": "false", "types": "no-such-tool", "last": "ls built"}
    world.configure(gates=gates, proof={"gate": "lint"})
    found = checks(world, 1)
    statuses = {name: check["status"] for name, check in found.items() if name.startswith("gate ")}
    assert statuses == {"gate build": "ok", "gate lint": "failed", "gate types": "failed", "gate last": "ok"}
    assert "not installed" in found["gate types"]["remedy"]


def test_a_colon_in_the_state_folder_is_named_when_a_program_is_not_found(world):
    commit(world.repo, {"bin/tool": ""})
    gate = "chmod +x bin/tool; PATH=$PWD/bin:$PATH tool"
    world.configure(state_dir=str(world.folder / "a:b"), gates={"test": gate})
    assert "has a colon. Set `state_dir`" in checks(world, 1)["gate test"]["remedy"]


def test_a_failed_setup_shows_the_cause_that_it_names_before_pages_of_help(world):
    world.configure(workspace={"setup": [r"printf '\033[31mlock %s\033[0m is stale\n' file; seq 5000; false"]})
    detail = checks(world, 1)["gate setup"]["detail"]
    assert "\nlock file is stale\n" in detail
    assert detail.endswith("\n5000")
    assert len(detail) < 4000


def test_a_gate_is_named_while_it_runs(world):
    go_on = world.folder / "go-on"
    world.configure(gates={"slow": f"until [ -e {go_on} ]; do sleep 0.05; done"})
    doctor = world.start("doctor")
    wait_until(lambda: "running gate slow" in Path(f"{doctor.log}.err").read_text())
    go_on.touch()
    world.finish(doctor)


def test_what_ci_runs_and_no_gate_does_is_a_warning_and_so_is_a_missing_report(world):
    commit(world.repo, {".github/workflows/ci.yml": "on: pull_request\njobs: {a: {steps: [run: mypy .]}}"})
    world.configure(gates={"test": {"run": "true", "junit": "report.xml"}})
    found = checks(world, 0)
    assert found["ci"]["status"] == "warning"
    assert "`mypy .` (ci.yml, job a)" in found["ci"]["detail"]
    assert "no report" in found["gate test"]["detail"]


@pytest.mark.skipif("node" not in TOOLS, reason="needs node")
@pytest.mark.parametrize(
    ("manifest", "remedy"),
    [
        ({"engines": {"node": "^998.1 || >=999"}}, "package.json needs Node ^998.1 || >=999"),
        ({"engines": {"node": ">=4 || ^999"}, "packageManager": "pnpm@8.0.0"}, "Mend main"),
        ({"packageManager": "pnpm@9.0.6+sha512.abc"}, "`npm install --global pnpm@9.0.6`"),
    ],
)
def test_a_version_is_blamed_only_on_a_sign_and_only_for_a_gate_that_starts_node(world, manifest, remedy):
    commit(world.repo, {"package.json": json.dumps(manifest), "t.js": "throw Error('cannot fetch pnpm@9.0.6')"})
    world.configure(gates={"test": "node t.js", "other": "false"})
    found = checks(world, 1)
    assert remedy in found["gate test"]["remedy"]
    assert found["gate other"]["remedy"].startswith("Mend main")
