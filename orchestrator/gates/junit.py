"""Reads a gate's JUnit report. A model's code made it, so only plain files inside the worktree are read."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace
from wcmatch import glob

if TYPE_CHECKING:
    from junitparser import JUnitXml, TestCase, TestSuite

CaseOutcome = Literal["error", "failed", "skipped", "passed"]
ReportStamps = dict[Path, tuple[int, int]]

_WORST_FIRST = ("error", "failed", "passed", "skipped")
# A message's start says what was asserted, and its end where.
_MESSAGE_END_CHARS = 1000
# When thousands of tests fail, the results must still fit in one of Temporal's payloads.
_MESSAGES = 200
# XML forbids these, yet Node's runner and jest-junit copy them from a failure's message: colours, and other controls.
_CONTROLS = re.compile(rb"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class TestResult(Struct, frozen=True, array_like=True, omit_defaults=True):
    __test__ = False

    id: str
    """Such as `tests.test_cart::test_rounding`. A file that cannot load has an id with no `::` under pytest."""
    outcome: CaseOutcome
    message: str = ""
    more_red: int = 0
    """How many more red tests have this id. Tests that share an id are one result, and any failure wins."""

    @property
    def red(self) -> bool:
        return self.outcome in ("failed", "error")


def report_stamps(root: Path, pattern: str) -> ReportStamps:
    """The files that match, each with something that changes when it is written."""
    paths = (root / name for name in sorted(glob.glob(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB, root_dir=root)))
    inside = (path for path in paths if path.is_file() and path.resolve().is_relative_to(root.resolve()))
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in inside}


def read_reports(root: Path, pattern: str, before: ReportStamps) -> tuple[TestResult, ...] | None:
    """The tests in the reports that were written since `before`. None if there is none, or one cannot be read."""
    from junitparser import JUnitXml, JUnitXmlError

    written = [path for path, stamp in report_stamps(root, pattern).items() if before.get(path) != stamp]
    try:
        reports = [JUnitXml.fromstring(_without_controls(path.read_bytes())) for path in written]
    except (OSError, SyntaxError, ValueError, LookupError, JUnitXmlError):
        return None
    found = (_result(case, suites, root) for report in reports for case, suites in _cases(report, ()))
    return _merged(found) if reports else None


def _without_controls(report: bytes) -> bytes:
    is_utf16 = report.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return report if is_utf16 else _CONTROLS.sub(b"", report)


def _cases(parent: "JUnitXml | TestSuite", suites: tuple[str, ...]) -> Iterator[tuple["TestCase", tuple[str, ...]]]:
    """Each test with the names of the suites around it. Node puts top-level tests in no suite."""
    from junitparser import TestCase, TestSuite

    for case in parent.iterchildren(TestCase):  # type: ignore[no-untyped-call]
        yield case, suites
    for suite in parent.iterchildren(TestSuite):  # type: ignore[no-untyped-call]
        yield from _cases(suite, (*suites, suite.name or ""))


def _result(case: "TestCase", suites: tuple[str, ...], root: Path) -> TestResult:
    name = case.name or ""
    # Node gives every test this class name, so only its suites tell it from another.
    if case.classname == "test" and suites != ("pytest",):
        name = " > ".join([*suites, name])
    outcome: CaseOutcome = "passed"
    if case.is_error:
        outcome = "error"
    elif case.is_failure:
        outcome = "failed"
    elif case.is_skipped:
        outcome = "skipped"
    said = (text.strip() for result in case.result for text in (result.message, result.text) if text)
    message = _relative("\n".join(dict.fromkeys(said)), root)
    if len(message) > 2 * _MESSAGE_END_CHARS:
        message = f"{message[:_MESSAGE_END_CHARS]}\n…\n{message[-_MESSAGE_END_CHARS:]}"
    return TestResult(_relative("::".join(filter(None, [case.classname, name])), root), outcome, message)


def _relative(text: str, root: Path) -> str:
    """A test must have one id in every worktree."""
    return text.replace(f"{root.resolve()}/", "").replace(f"{root}/", "")


def _merged(tests: Iterable[TestResult]) -> tuple[TestResult, ...]:
    by_id: dict[str, TestResult] = {}
    messages = 0
    for test in tests:
        messages += test.red
        kept = test if test.red and messages <= _MESSAGES else replace(test, message="")
        if old := by_id.get(test.id):
            worse = min(old, kept, key=lambda result: _WORST_FIRST.index(result.outcome))
            kept = replace(worse, more_red=old.more_red + (old.red and test.red))
        by_id[test.id] = kept
    return tuple(by_id.values())
