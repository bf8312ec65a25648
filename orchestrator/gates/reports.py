"""The results by test of one run of a gate. A model's code made its reports, so only files in the worktree are read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec.structs import replace
from wcmatch import glob

from orchestrator.core.settings import Settings
from orchestrator.gates.junit import Report, TestResult, read_junit
from orchestrator.gates.runner_logs import PrintedFailures, read_log

ReportStamps = dict[Path, tuple[int, int]]

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB
_WORST_FIRST = ("error", "failed", "passed", "skipped")
# A message's start says what was asserted, and its end where.
_MESSAGE_END_CHARS = 1000
# When thousands of tests fail, the results must still fit in one of Temporal's payloads.
_MESSAGES = 200
_LOG_END_CHARS = 15_000
# Parts of a report's path that differ from run to run: a random id, a time, the number of a shard.
_UNSTEADY = re.compile(
    r"(?<![a-z0-9])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,}|\d[\dTZ]*)(?![a-z0-9])|\d{6,}"
)


@dataclass(frozen=True)
class Reported:
    tests: tuple[TestResult, ...] | None
    """None if the run wrote no report that can be read."""
    gap: str = ""
    log: str = ""


def gate_origin(settings: Settings, gate: str) -> str:
    """What a gate's tests start with. The first gate with a report needs nothing to tell its tests from the others'."""
    with_reports = [name for name in settings.gates if settings.gate(name).junit]
    return f"{gate}: " if gate in with_reports[1:] else ""


def has_origins(settings: Settings, gate: str) -> bool:
    """Whether its tests' ids start with an origin. Stored ids that lack theirs must not be compared with them."""
    junit = settings.gate(gate).junit
    return bool(junit and (gate_origin(settings, gate) or glob.is_magic(junit, flags=_FLAGS)))


def report_stamps(root: Path, pattern: str) -> ReportStamps:
    """The files that match, each with something that changes when it is written."""
    paths = (root / name for name in sorted(glob.glob(pattern, flags=_FLAGS, root_dir=root)))
    inside = (path for path in paths if path.is_file() and path.resolve().is_relative_to(root.resolve()))
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in inside}


def read_reports(
    root: Path, pattern: str, before: ReportStamps, origin: str = "", printed: PrintedFailures | None = None
) -> Reported:
    """What the reports say that were written since `before`. One that cannot be read leaves only others' failures."""
    printed = printed or PrintedFailures()
    written = [path for path, stamp in report_stamps(root, pattern).items() if before.get(path) != stamp]
    places, has_many = (f"{root.resolve()}/", f"{root}/"), glob.is_magic(pattern, flags=_FLAGS)
    tests: list[TestResult] = []
    gap, log, is_whole = "", "", bool(written)
    for path in written:
        report = _read(path, printed)
        if not report or not report.has_started:
            is_whole = False
        if report:
            gap, log = gap or report.gap, log + report.log
            file = PurePosixPath(_UNSTEADY.sub("#", path.relative_to(root).as_posix()))
            for test in report.tests:
                tests.append(_placed(test, origin + (_report_origin(file, test) if has_many else ""), places))
    log = _ends(_relative(log, places), _LOG_END_CHARS)
    if not is_whole and not any(test.red for test in tests):
        return Reported(None, log=log)
    if not is_whole:
        gap = "one of its reports cannot be read"
    if any(test.red for test in tests):
        tests += [_placed(test, origin, places) for test in printed.outside_tests]
    return Reported(_merged(tests), gap, log)


def _read(path: Path, printed: PrintedFailures) -> Report | None:
    try:
        content = path.read_bytes()
        if path.suffix.lower() == ".log" and not content.lstrip().startswith(b"<"):
            return read_log(content)
        return read_junit(content, printed.names)
    except (OSError, ValueError):
        return None


def _report_origin(file: PurePosixPath, test: TestResult) -> str:
    """A file that is named after the test's class, as Maven's and Gradle's are, adds nothing to its folder."""
    is_named_after_class = file.name == f"TEST-{test.id.partition('::')[0]}.xml"
    return f"{file.parent if is_named_after_class else file}: "


def _placed(test: TestResult, origin: str, places: tuple[str, ...]) -> TestResult:
    message = _ends(_relative(test.message, places), _MESSAGE_END_CHARS)
    return replace(test, id=origin + _relative(test.id, places), message=message, origin=origin)


def _relative(text: str, places: tuple[str, ...]) -> str:
    """A test must have one id in every worktree."""
    for place in places:
        text = text.replace(place, "")
    return text


def _ends(text: str, chars: int) -> str:
    return f"{text[:chars]}\n…\n{text[-chars:]}" if len(text) > 2 * chars else text


def _merged(tests: Iterable[TestResult]) -> tuple[TestResult, ...]:
    by_id: dict[str, TestResult] = {}
    messages = 0
    for test in tests:
        messages += test.red
        kept = test if test.red and messages <= _MESSAGES else replace(test, message="")
        if old := by_id.get(test.id):
            worse = min(old, kept, key=lambda result: _WORST_FIRST.index(result.outcome))
            retried = worse.outcome == "passed" and (old.retried or test.retried)
            more_red = old.more_red + (old.red and test.red)
            more_passed = old.more_passed + (old.outcome == test.outcome == "passed" and not retried)
            kept = replace(worse, more_red=more_red, retried=retried, more_passed=more_passed)
        by_id[test.id] = kept
    return tuple(by_id.values())
