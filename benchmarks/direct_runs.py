"""What a commit does to its tests, by runs in plain folders. It uses none of the product's code."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tests.support.repos import write

# A run that takes longer has hung.
LIMIT_S = 120


@dataclass(frozen=True)
class Run:
    passed: frozenset[str]
    is_green: bool


class DirectRuns:
    """No tree is run twice."""

    def __init__(self, folder, command):
        self._folder, self._command, self._done = folder, command, {}

    def of(self, files):
        key = hash(frozenset(files.items()))
        if key not in self._done:
            with tempfile.TemporaryDirectory(dir=self._folder) as name:
                self._done[key] = self._run(Path(name), files)
        return self._done[key]

    def _run(self, folder, files):
        write(folder, files)
        command = ["timeout", str(LIMIT_S), "sh", "-c", self._command]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        report = folder / "report.xml"
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        others = [case for case in cases if any(child.tag in ("failure", "error", "skipped") for child in case)]
        passed = frozenset(map(_id, cases)) - frozenset(map(_id, others))
        return Run(passed, done.returncode == 0 and bool(passed))


@dataclass(frozen=True)
class DirectResult:
    fails_before: frozenset[str]
    """They pass on the commit, and not with its tests on the old source."""
    broken: frozenset[str]
    """They passed on the parent, and their old form does not pass on the new source."""
    gone: frozenset[str]
    """They passed on the parent, and do not pass under the same id on the commit."""
    arrived: frozenset[str]

    @property
    def moved(self):
        """Those that are gone, and pass under their own name in another file or suite."""
        names = set(map(_own_name, self.arrived))
        return {test for test in self.gone - self.broken if _own_name(test) in names}

    def outnumber_arrivals(self, tests):
        """One that several classes inherit counts once, as it does in `moved`."""
        return len(set(map(_own_name, tests & self.moved))) + len(tests - self.moved) > len(self.arrived)


def direct_result(runs, old, new, tests):
    """`old` and `new` are files by path, and the pattern `tests` finds the paths of the tests.

    Mocha's options go with the tests, since they say in which style those are written.
    """
    tests += r"|^package\.json$"

    def mix(source, with_tests):
        kept = {name: content for name, content in source.items() if not re.search(tests, name)}
        return kept | {name: content for name, content in with_tests.items() if re.search(tests, name)}

    base, now, before, old_tests = (runs.of(files).passed for files in (old, new, mix(old, new), mix(new, old)))
    return DirectResult(now - before, base - old_tests, base - now, now - base)


def _id(case):
    return "::".join(filter(None, [case.get("classname"), case.get("name")]))


def _own_name(test):
    return test.rpartition("::")[2].rpartition(" > ")[2]
