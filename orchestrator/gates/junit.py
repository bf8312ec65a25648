"""Reads one JUnit report, as runners really write them. Pure."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from msgspec import Struct

CaseOutcome = Literal["error", "failed", "skipped", "passed"]

_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w-]+)")
# XML forbids these, yet runners copy them from a failure's message: colours, controls, and the end of a CDATA section.
_FORBIDDEN = re.compile("\x1b\\[[\\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,5})|(\d{1,6}));")
_CDATA_END = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))|\]\]>", re.DOTALL)
_NODES_TOTALS = re.compile(r"<!-- fail (\d+) -->\s*<!-- cancelled (\d+) -->")
_RETRIES = ("flakyFailure", "flakyError")
_NOT_RUN = ("notrun", "disabled", "skipped", "ignored")


class TestResult(Struct, frozen=True, array_like=True, omit_defaults=True):
    __test__ = False

    id: str
    """Such as `tests.test_cart::test_rounding`. A file that cannot load has an id with no `::` under pytest.

    It starts with its `origin`, so no test of another gate or report has it.
    """
    outcome: CaseOutcome
    message: str = ""
    more_red: int = 0
    """How many more red tests have this id. Tests that share an id are one result, and any failure wins."""
    origin: str = ""
    """Its gate and its report, such as `e2e: web/report.xml: `. Empty for the first gate, with one report."""
    retried: bool = False
    """Whether it passed only when the runner itself tried it again."""
    more_passed: int = 0
    """How many more tests have this id, and passed."""

    def __post_init__(self) -> None:
        """msgspec holds the GIL while it decodes. Each call of this lets Python hand that to the event loop."""

    @property
    def red(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def name(self) -> str:
        """Its id as the runner gave it."""
        return self.id.removeprefix(self.origin)


@dataclass(frozen=True)
class Report:
    tests: Sequence[TestResult]
    gap: str = ""
    """Why it may lack failures of its run."""
    log: str = ""
    """What the runner would have printed, where the report took the place of its output."""
    has_started: bool = True
    """False if the run never came to its tests, as when the build fails."""


def read_junit(content: bytes, printed_failures: Sequence[str] = ()) -> Report:
    """Raises `ValueError` if it is no whole report. `printed_failures` are the names that Node printed as failing."""
    try:
        text = _well_formed(content)
        root = ElementTree.fromstring(text)
        if root.tag not in ("testsuites", "testsuite"):
            raise ValueError(f"<{root.tag}> is no JUnit report")
        tests = list(_results(root, ()))
    except (SyntaxError, LookupError, RecursionError) as error:
        raise ValueError(str(error)) from error
    if totals := _NODES_TOTALS.findall(text):
        return _with_nodes_parents(root, tests, printed_failures, sum(map(int, totals[-1])))
    return Report(tests)


def _well_formed(content: bytes) -> str:
    encoding = "utf-8-sig"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif (declared := _DECLARED_ENCODING.match(content)) and not declared[1].lower().startswith(b"utf"):
        encoding = declared[1].decode()
    text = _REFERENCE.sub(_spelled_if_forbidden, content.decode(encoding, "replace"))
    return _CDATA_END.sub(lambda found: found[1] or "]]&gt;", _FORBIDDEN.sub("", text)).lstrip()


def _spelled_if_forbidden(reference: re.Match[str]) -> str:
    character = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
    return character if _FORBIDDEN.match(character) else reference[0]


def _results(parent: Element, suites: tuple[str, ...]) -> Iterator[TestResult]:
    """Node puts top-level tests in no suite."""
    if parent.tag == "testsuite":
        suites = (*suites, parent.get("name", ""))
        if _has_own_failure(parent):
            yield TestResult(" > ".join(filter(None, suites)) or "a suite", "error", _message(parent))
    seen: set[str] = set()
    for case in parent.findall("testcase"):
        test = _id(case, suites)
        # pytest's ids are unique, and its plug-ins list a test once more for each time that they run it again.
        was_run_again = suites == ("pytest",) and test in seen
        seen.add(test)
        outcome = _outcome(case)
        retried = outcome == "passed" and (was_run_again or any(child.tag in _RETRIES for child in case))
        yield TestResult(test, outcome, _message(case), retried=retried)
    for suite in parent:
        if suite.tag in ("testsuite", "testsuites"):
            yield from _results(suite, suites)


def _has_own_failure(suite: Element) -> bool:
    """A failure outside its tests, as of a hook. Some runners only count it."""
    if any(child.tag in ("error", "failure") for child in suite):
        return True
    counts = (suite.get(kind, "0") for kind in ("failures", "errors"))
    if not any(count.isdecimal() and int(count) for count in counts):
        return False
    is_listed = any(inner.tag in ("error", "failure", *_RETRIES) for inner in suite.iter())
    return not is_listed and not any(_outcome(case) == "failed" for case in suite.iter("testcase"))


def _id(case: Element, suites: tuple[str, ...]) -> str:
    group, name = case.get("classname", ""), case.get("name", "")
    # Node gives every test this class name, so only its suites tell it from another.
    if group == "test" and suites != ("pytest",):
        name = " > ".join([*suites, name])
    return "::".join(filter(None, [group, name]))


def _outcome(case: Element) -> CaseOutcome:
    marks, status = {child.tag: child for child in case}, case.get("status", "").lower()
    # Node runs a test that is marked as still to do, and does not count its failure.
    if "skipped" in marks and marks["skipped"].get("type") == "todo":
        return "skipped"
    if "error" in marks:
        return "error"
    if "failure" in marks or status in ("fail", "failed"):
        return "failed"
    if "skipped" in marks or status in _NOT_RUN:
        return "skipped"
    return "passed"


def _message(element: Element) -> str:
    marks = (child for child in element if child.tag in ("error", "failure"))
    said = (text.strip() for mark in marks for text in (mark.get("message"), mark.text) if text)
    return "\n".join(dict.fromkeys(said))


def _with_nodes_parents(root: Element, tests: list[TestResult], printed: Sequence[str], failures: int) -> Report:
    """Node lists neither the failure of a test that has subtests, nor that of a suite's hook. It only prints them."""
    listed = (_as_printed(case) for case in root.iter("testcase") if _outcome(case) in ("failed", "error"))
    unlisted = Counter(printed) - Counter(listed)
    parents = list(_parents(root, ()))
    for path, suite in parents:
        tests += [TestResult(f"test::{' > '.join(path)}", "failed")] * unlisted[_as_printed(suite)]
    if failures and not any(test.red for test in tests):
        tests.append(TestResult("test::a test that has subtests", "failed"))
    if parents and not printed:
        flags = "--test-reporter=spec --test-reporter-destination=stdout"
        return Report(tests, f"Node's report leaves out the failures of suites, which only `{flags}` shows")
    return Report(tests)


def _parents(parent: Element, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Element]]:
    for suite in parent.findall("testsuite"):
        inner = (*path, suite.get("name", ""))
        yield inner, suite
        yield from _parents(suite, inner)


def _as_printed(element: Element) -> str:
    """Node escapes a quotation mark twice."""
    return element.get("name", "").replace("&quot;", '"')
