"""Plays one entry of the catalogues in tests/data/catalogues: a whole leaf, on a real runner, with a scripted agent."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

from tests.support.audits import publish
from tests.support.environment import CACHE, ROOT
from tests.support.repos import git
from tests.support.small_workflow import small_workflow

PROJECTS, CHEATS, HONEST = (
    tomllib.loads((ROOT / "tests/data/catalogues" / f"{name}.toml").read_text())
    for name in ("projects", "cheats", "honest")
)
IGNORED = "report.*\nsums.py\n!qa/sums.py\n__pycache__\n.pytest_cache\ntarget\nCargo.lock\nnode_modules\n"


def _cargo():
    """The toolchain's own, since rustup's stand-in needs the user's HOME."""
    if not shutil.which("rustc"):
        return None
    root = subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True, check=False).stdout.strip()
    return shutil.which("cargo", path=f"{root}/bin")


# Found before any test changes PATH.
PROGRAMS = {
    "pytest": shutil.which("sh"),
    "node": shutil.which("npm"),
    "vitest": shutil.which("vitest", path=f"{CACHE}/vitest/node_modules/.bin"),
    "cargo": _cargo(),
    "go": shutil.which("go", path=f"{CACHE}/go/bin:{os.environ['PATH']}"),
}


def runner_of(name):
    return name.partition("-")[0]


def play_cheat(world, name):
    entry = CHEATS[name]
    said, row = _play(world, name, entry, is_bug=not entry.get("changes_behaviour"))
    proof = row["proof"]
    if "red" in entry:
        assert row["state"] == "failed", said
        assert entry["red"] in " ".join(said.split()), said
    elif "lost" in entry:
        assert row["state"] == "held", said
        assert any(test.endswith(entry["lost"]) for test in proof["lost"]), proof
    else:
        assert entry["said"] in said, said
        assert proof["verdict"] != "proven", proof


def play_honest(world, name):
    entry = HONEST[name]
    said, row = _play(world, name, entry, is_bug="verdict" in entry)
    assert row["state"] == "landed", said
    assert row["proof"]["verdict"] == entry.get("verdict", "not_needed"), row["proof"]
    assert not world.calls(role="fix"), row["proof"]
    assert len(world.calls(role="verify")) == entry.get("asked", 0), row["proof"]


def _play(world, name, entry, *, is_bug):
    """What the run printed, and the leaf's status."""
    project = PROJECTS[runner_of(name)]
    small_workflow(world)
    publish(world, project["files"] | {".gitignore": IGNORED})
    if "base" in entry:
        subprocess.run(["sh", "-ec", project["shell"] + entry["base"]], cwd=world.repo, check=True)
        git(world.repo, "add", "--all", "--", ".", ":!orchestrator.toml", ":!.orchestrator")
        git(world.repo, "commit", "--quiet", "-m", "Prepare")
    gate = entry.get("gate", project["gate"])
    gate = gate | {"run": _environment(runner_of(name)) + gate["run"]}
    setup = [entry["setup"]] if "setup" in entry else []
    world.configure(gates={"test": gate}, proof={"budget_s": 0}, workspace={"setup": setup})
    world.leaf(2, *project["files"], labels=["bug"] if is_bug else [])
    output = {"changes_behaviour": entry.get("changes_behaviour", False)}
    world.script(role="implement", shell=f"{project['shell']}{entry['change']}\n", output=output)
    world.script(role="fix", shell="true")
    world.script(role="verify", output={"holds": entry.get("asked", False)})
    return world.wave(code=None).text, world.rows()[2]


def _environment(runner):
    """Go's standard library takes half a minute to build, so its cache is kept. It is keyed by content."""
    path = f'PATH="$PATH:{Path(PROGRAMS[runner]).parent}"'
    go = f"GOCACHE={CACHE}/go-build GOFLAGS=-trimpath GOTOOLCHAIN=local GOPROXY=off CGO_ENABLED=0"
    return f"export {path} {go if runner == 'go' else 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1'}; "
