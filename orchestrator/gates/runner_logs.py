"""Results by test from Go and Cargo, which write no JUnit report, and the failures that other runners only print."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from orchestrator.core.output import without_colour
from orchestrator.gates.junit import CaseOutcome, Report, TestResult

_DIED = "a test program died, which hides its other tests"
_GO_OUTCOMES: dict[str, CaseOutcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_GO_FRAME = re.compile(r"^ *(=== [A-Z]+|--- [A-Z]+:) .*\n", re.MULTILINE)
_CARGO_OUTCOMES: dict[str, CaseOutcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_STARTS = re.compile(r"^ +(?:Running (?:unittests )?(.+) \((?:.*/)?(.+)-\w+\)|Doc-tests (\S+))$", re.MULTILINE)
_CARGO_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?", re.MULTILINE)
_CARGO_TOTAL = re.compile(r"^test result: \w+\. \d+ passed; (\d+) failed", re.MULTILINE)
_CARGO_FAILED = re.compile(r"^failures:\n((?:    .+\n)+)\n(?=test result)", re.MULTILINE)
_CARGO_OUTPUT = re.compile(r"^---- (.+) stdout ----\n((?:(?!---- |failures:$).*\n)*)", re.MULTILINE)
_CARGO_PANIC = re.compile(r"^thread .* panicked at .*:\n(.+)", re.MULTILINE)
_NODE_FAILURE = re.compile(r"✖ (.*) \([\d.]+ms\)")
_VITEST_ERRORS = re.compile(r"Vitest caught (\d{1,6}) unhandled errors? during the test run\.")
# In the words of pytest-cov, coverage.py, Jest, then Vitest, c8 and nyc, and then Node.
_LOW_COVERAGE = re.compile(
    r"FAIL Required test coverage of |Coverage failure: total of |Jest: .*threshold for .* not met"
    r"|ERROR: (Coverage for .* does not meet|Uncovered .* exceed) .*threshold|. Error: .* does not meet threshold of "
)


class PrintedFailures:
    """Hears every line of a run, since the output that is kept lacks its middle."""

    def __init__(self) -> None:
        self.names: list[str] = []
        """Of the tests and suites in Node's closing list."""
        self.outside_tests: list[TestResult] = []
        self._last_line = ""

    def hear(self, line: str) -> None:
        line = without_colour(line).rstrip()
        if self._last_line.startswith("test at ") and (failure := _NODE_FAILURE.fullmatch(line)):
            self.names.append(failure[1])
        if errors := _VITEST_ERRORS.fullmatch(line):
            self.outside_tests += [TestResult("an unhandled error", "error")] * int(errors[1])
        if _LOW_COVERAGE.match(line):
            self.outside_tests.append(TestResult("a coverage threshold", "error", line))
        self._last_line = line


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""


def read_log(content: bytes) -> Report:
    """The output of `go test -json` or of `cargo test`."""
    lines = (line.decode("utf-8-sig", "replace") for line in content.splitlines())
    text = "".join(f"{without_colour(line).rstrip()}\n" for line in lines)
    if _CARGO_STARTS.search(text):
        return _from_cargo(text)
    return _from_go(text)


def _from_go(text: str) -> Report:
    outcomes: dict[tuple[str, str], CaseOutcome] = {}
    said: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in text.split("\n"):
        try:
            event = msgspec.json.decode(line, type=_GoEvent)
        except msgspec.DecodeError:
            said["", ""].append(f"{line}\n")
            continue
        key = event.package, event.test
        said[key].append(event.output)
        # What starts and never ends has died, as in a panic or at the time limit. `-count` runs a test again.
        if outcomes.get(key) != "failed" and event.action in ("start", "run", *_GO_OUTCOMES):
            outcomes[key] = _GO_OUTCOMES.get(event.action, "error")
    red = [key for key, outcome in outcomes.items() if outcome in ("failed", "error")]
    explained = {package for package, test in red if test}
    shared = "".join(said["", ""]).strip()
    tests = [
        TestResult(f"{package}::{test}", outcome, _GO_FRAME.sub("", "".join(said[package, test])).strip())
        for (package, test), outcome in outcomes.items()
        if test
    ]
    for package, test in red:
        if not test and package not in explained:
            tests.append(TestResult(package, "error", f"{shared}\n{''.join(said[package, ''])}".strip()))
    log = "".join([shared, "\n", *(line for key in red for line in said[key])]).strip()
    has_panicked = any(line.startswith("panic: ") for key in red for line in said[key])
    if has_panicked or any(test and outcomes[package, test] == "error" for package, test in red):
        return Report(tests, _DIED, log)
    return Report(tests, log=log, has_started=bool(outcomes))


def _from_cargo(text: str) -> Report:
    starts = list(_CARGO_STARTS.finditer(text))
    tests: list[TestResult] = []
    library = ""
    for start, end in zip(starts, [*(start.start() for start in starts[1:]), len(text)], strict=True):
        file, program, documented = start.groups()
        # Cargo does not name the package, and starts each with its library. Many have a `tests/main.rs`.
        if file == "src/lib.rs":
            library = program
        owner = library if file and not file.startswith("src/") else program
        tests += _cargo_tests(f"{documented or owner or program} ({file or 'doc'})", text[start.end() : end])
    gap = ""
    if any(test.outcome == "error" for test in tests):
        gap = _DIED
    elif any(test.red for test in tests) and not re.search(r"^error: \d+ targets? failed", text, re.MULTILINE):
        gap = "without `--no-fail-fast`, Cargo stops at the first test program that fails"
    return Report(tests, gap, text)


def _cargo_tests(group: str, text: str) -> Iterator[TestResult]:
    """A test's own printing can push its verdict off its line, so the closing list says which ones failed."""
    failed = {line.strip() for names in _CARGO_FAILED.findall(text) for line in names.splitlines()}
    messages, totals = dict(_CARGO_OUTPUT.findall(text)), _CARGO_TOTAL.findall(text)
    outcomes: dict[str, CaseOutcome] = {}
    for name, verdict in _CARGO_TEST.findall(text):
        if verdict or totals:
            outcomes[re.sub(r" - compile( fail)?$", "", name)] = _CARGO_OUTCOMES.get(verdict, "passed")
    outcomes.update(dict.fromkeys(failed, "failed"))
    for name, outcome in outcomes.items():
        # A documentation test is named by its line, which any edit above it moves.
        steady = re.sub(r" ?\(line \d+\)$", "", name)
        message = messages.get(name, "").strip()
        # A message's first line should say what failed. Cargo's says where.
        if panic := _CARGO_PANIC.search(message):
            message = f"{panic[1]}\n{message}"
        yield TestResult(f"{group}::{steady}", outcome, message)
    is_unexplained = not totals or sum(map(int, totals)) > Counter(outcomes.values())["failed"]
    if is_unexplained and re.search(r"^error: (doc)?test failed", text, re.MULTILINE):
        yield TestResult(group, "error", text.strip())
