"""The CPU time of finding 15 cases in a history: `python -m benchmarks.mining CLONE`, for a clone of boltons.

boltons is by Mahmoud Hashemi and contributors, under a BSD licence. The clone is only read. Linux only.
"""

import ctypes
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SUITE = "-m pytest -q -p no:cacheprovider --junitxml=report.xml tests"
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds():
    """Of all the processes that this one started, and those that they started."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main(clone):
    # A suite that hangs is killed with its shell. Its time counts only if this process inherits it.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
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
    partial = sum(case["defect"] == "partial" for case in found["cases"])
    print(f"{len(found['cases'])} cases, {partial} with a partial fix, in {cpu_seconds():.0f} CPU s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
