"""Real regressions in a Python history, each checked by a direct run: `python -m benchmarks.regressions [CLONE [N]]`.

The target is five in each of two repositories. It runs the search of `calibrate`, and not that for planted defects.
The clone is only read. With none named, Click (by Pallets, BSD) and sqlparse (by Andi Albrecht and contributors, BSD)
are cloned into .cache. Linux only.
"""

import asyncio
import ctypes
import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.mining import PR_SET_CHILD_SUBREAPER, cpu_seconds
from benchmarks.rig import clone_of, scratch
from orchestrator.calibration.mining import mine
from orchestrator.core.loading import load_project
from orchestrator.git.repository import Git
from tests.support.repos import git

TARGET = 5
URLS = ("https://github.com/pallets/click", "https://github.com/andialbrecht/sqlparse")
# Today's Python and pytest warn of much in old commits.
PYTEST = (
    f"PYTHONPATH=src:. PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -B -m pytest -q"
    " --assert=plain --tb=line -W ignore -p no:cacheprovider --junitxml=report.xml"
)


def outcomes(repo, commit, fix):
    """Whether each test passes at the commit, in the test files that the fix changed. By git and pytest alone."""
    files = git(repo, "diff", "--name-only", "--diff-filter=d", f"{fix}^", fix, "--", "tests").split()
    git(repo, "checkout", "--quiet", "--force", "--detach", commit)
    git(repo, "checkout", fix, "--", *files)
    (repo / "report.xml").unlink(missing_ok=True)
    modules = shlex.join(path for path in files if path.endswith(".py"))
    subprocess.run(f"{PYTEST} {modules}", shell=True, cwd=repo, stdout=subprocess.DEVNULL, check=False)
    tests = ElementTree.parse(repo / "report.xml").iter("testcase")
    return {f"{test.get('classname')}::{test.get('name')}": len(test) == 0 for test in tests}


def is_confirmed(repo, case):
    before, after, fixed = (outcomes(repo, at, case.base) for at in (f"{case.commit}^", case.commit, case.base))
    return all((before.get(test), after.get(test), fixed.get(test)) == (True, False, True) for test in case.tests)


def main(clone, wanted):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with scratch() as folder:
        repo = folder / "repo"
        git(folder, "clone", "--quiet", clone, repo)
        git(repo, "checkout", "--quiet", "-B", "main")
        gate = {"run": f"{PYTEST} tests", "junit": "report.xml", "known_failures": "tolerate"}
        settings = ['sandbox = "off"', 'forge.kind = "local"']
        settings += [f"gates.test.{key} = {json.dumps(value)}" for key, value in gate.items()]
        (repo / "orchestrator.toml").write_text("\n".join(settings))
        before = cpu_seconds()
        head = git(repo, "rev-parse", "HEAD")
        search = mine(load_project(folder=repo), Git(repo), head, 0, wanted, lambda news: print(news, flush=True))
        found = asyncio.run(search).regressions
        print(f"{len(found)} regressions before {head[:10]}, in {cpu_seconds() - before:.0f} CPU s")
        confirmed = [case for case in found if is_confirmed(repo, case)]
    for case in found:
        verdict = "confirmed" if case in confirmed else "NOT confirmed"
        print(f"{case.commit[:10]}, fixed by {case.base[:10]}, {verdict}: {case.subject}")
    return len(confirmed) >= wanted


if __name__ == "__main__":
    clones = [Path(sys.argv[1]).resolve()] if sys.argv[1:] else list(map(clone_of, URLS))
    reached = [main(clone, int(sys.argv[2]) if sys.argv[2:] else TARGET) for clone in clones]
    sys.exit(not all(reached))
