"""The whole loop as people get it: the demo, and the nightly job's own scripts on the GitHub stand-in."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from orchestrator.core.resources import BUNDLED
from tests.support.audits import fault, with_code
from tests.support.environment import CACHE
from tests.support.needs import need
from tests.support.repos import git, write

WORKFLOW = BUNDLED / "workflows" / "nightly-audit.yml"


def test_the_demo_goes_from_scan_to_a_verified_epic(world):
    folder = world.folder / "demo"

    shown = world.run("demo", "--audit", "--dir", folder).stdout

    assert "shop/receipts.py:10: broad-except" in shown and "5 of 5 leaves and 6 of 6 findings hold" in shown
    manifest = json.loads((folder / "audit/manifest.json").read_text())
    assert (manifest["counts"]["refuted"], len(manifest["dropped"]), manifest["epic"]) == (1, 1, 1)
    assert "except" not in git(folder / "shop", "show", "orchestrator/epic-1:shop/receipts.py")
    assert (folder / "state/verified/epic-1.json").exists()


def test_the_nightly_workflow_passes_actionlint():
    tools = CACHE / "conda/bin"
    need((tools / "actionlint").exists(), "run tests/setup/conda-programs.sh")
    command = [tools / "actionlint", "-shellcheck", tools / "shellcheck", WORKFLOW]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_the_nightly_scripts_carry_the_state_to_a_new_machine_unreadable_without_the_key(github):
    need(shutil.which("jq") and shutil.which("openssl"), "install jq and openssl")
    with_code(github).hub.private = False
    github.script(role="audit", domain="smells", output={"findings": [fault("Lost", "app/jobs.py", "drain()")]})
    steps = {step.get("id"): step for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["audit"]["steps"]}
    temp = github.folder / "runner"
    # All that the job asks of `gh` is whether the repository is private.
    write(temp, {"bin/gh": "#!/bin/sh\necho false\n", "output": ""})
    (temp / "bin/gh").chmod(0o755)
    runner = {"RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(temp / "output"), "GITHUB_REPOSITORY": github.hub.repo}
    runner |= os.environ | github.credentials | {"PATH": f"{temp}/bin:{os.environ['PATH']}"}

    def run(name, **env):
        assert env.keys() <= steps[name]["env"].keys()
        command = ["bash", "-eo", "pipefail", "-c", steps[name]["run"]]
        return subprocess.run(command, cwd=github.repo, env=runner | env, capture_output=True, check=False)

    def night():
        shutil.rmtree(github.state, ignore_errors=True)
        for name, env in {"state": {"STATE_KEY": "key-1"}, "audit": {"BUDGET": "20", "FULL": ""}}.items():
            assert (done := run(name, **env)).returncode == 0, done.stderr
        outputs = dict(re.findall(r"(\w+)=(.*)", (temp / "output").read_text()))
        assert run("pack", FOLDER=outputs["folder"], STATE_KEY="key-1").returncode == 0
        return outputs["epic"], len(github.calls())

    assert b"ORCHESTRATOR_STATE_KEY" in run("state", STATE_KEY="key-").stdout
    assert night() == ("101", 5)
    assert night() == ("", 5)
    assert run("state", STATE_KEY="key-2").returncode != 0
