"""The CPU time of finding 15 cases in a history: `python -m benchmarks.mining CLONE`, for a clone of boltons.

boltons is by Mahmoud Hashemi and contributors, under a BSD licence. The clone is only read.
"""

import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = "-m pytest -q --noconftest -p no:cacheprovider --junitxml=report.xml tests"


def main(clone):
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder) / "boltons"
        env = {"PATH": os.environ["PATH"], "HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", "clone", "--quiet", clone, repo], env=env, check=True)
        subprocess.run(["git", "checkout", "--quiet", "-B", "main"], cwd=repo, env=env, check=True)
        gate = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} {SUITE}"
        settings = ['sandbox = "off"', 'forge.kind = "local"', 'gates.test.junit = "report.xml"']
        (repo / "orchestrator.toml").write_text("\n".join([*settings, f"gates.test.run = {json.dumps(gate)}"]))
        command = [sys.executable, "-m", "orchestrator", "calibrate", "--dry-run", "--json"]
        found = json.loads(subprocess.run(command, cwd=repo, env=env, stdout=subprocess.PIPE, check=True).stdout)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    partial = sum(case["defect"] == "partial" for case in found["cases"])
    print(f"{len(found['cases'])} cases, {partial} with a partial fix, in {used.ru_utime + used.ru_stime:.0f} CPU s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
