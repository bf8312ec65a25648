"""Real regressions in a Python history, each checked by a direct run: `python -m benchmarks.regressions CLONE [N]`.

The target is five, in each of pallets/click and andialbrecht/sqlparse. The clone is only read. Linux only.
"""

import ctypes
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.mining import PR_SET_CHILD_SUBREAPER, SUITE, cpu_seconds

TARGET = 5
GATE = f"PYTHONPATH=src:. PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -B {SUITE}"


def outcomes(repo, env, commit, fix):
    """Whether each test passes at the commit, with the test files that the fix changed. By git and pytest alone."""

    def git(*args):
        return subprocess.run(["git", *args], cwd=repo, env=env, check=True, capture_output=True, text=True).stdout

    git("checkout", "--quiet", "--force", "--detach", commit)
    git("checkout", fix, "--", *git("diff", "--name-only", "--diff-filter=d", f"{fix}^", fix, "--", "tests").split())
    (repo / "report.xml").unlink(missing_ok=True)
    subprocess.run(GATE, shell=True, cwd=repo, env=env, stdout=subprocess.DEVNULL, check=False)
    tests = ElementTree.parse(repo / "report.xml").iter("testcase")
    return {f"{test.get('classname')}::{test.get('name')}": len(test) == 0 for test in tests}


def is_confirmed(repo, env, case):
    before, after = (outcomes(repo, env, at, case["fixed_by"]) for at in (f"{case['commit']}^", case["commit"]))
    return all(before.get(test) is True and after.get(test) is False for test in case["tests"])


def main(clone, wanted):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder) / "repo"
        env = {"PATH": os.environ["PATH"], "HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", "clone", "--quiet", clone, repo], env=env, check=True)
        subprocess.run(["git", "checkout", "--quiet", "-B", "main"], cwd=repo, env=env, check=True)
        settings = ['sandbox = "off"', 'forge.kind = "local"', 'gates.test.junit = "report.xml"']
        (repo / "orchestrator.toml").write_text("\n".join([*settings, f"gates.test.run = {json.dumps(GATE)}"]))
        options = ["--dry-run", "--json", "--cases", "1", "--regressions", str(wanted)]
        command = [sys.executable, "-m", "orchestrator", "calibrate", *options]
        found = json.loads(subprocess.run(command, cwd=repo, env=env, stdout=subprocess.PIPE, check=True).stdout)
        print(f"{len(found['regressions'])} regressions in {cpu_seconds():.0f} CPU s")
        confirmed = [case for case in found["regressions"] if is_confirmed(repo, env, case)]
    for case in found["regressions"]:
        verdict = "confirmed" if case in confirmed else "NOT confirmed"
        print(f"{case['commit'][:10]}, fixed by {case['fixed_by'][:10]}, {verdict}: {case['subject']}")
    return len(confirmed) >= wanted


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else TARGET))
