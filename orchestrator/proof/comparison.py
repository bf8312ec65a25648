"""What runs of the tests on mixed trees say about a change. Pure.

A gate with no report counts as one test, which has the gate's name.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from orchestrator.core.stored.proofs import HowItFails
from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult

_MISSING_NAME = re.compile(
    r"\b(ImportError|ModuleNotFoundError|NameError|ReferenceError|NoSuchMethodError|ERR_MODULE_NOT_FOUND)\b"
    r"|(?<!'NoneType' object )has no attribute|does not have the attribute|unexpected keyword argument"
    r"|is not a (function|constructor)|is not defined|does not provide an export|has no exported member"
    r"|[Cc]annot find (module|name|symbol|function|value|type)|unresolved import|no (method|field) named"
    r"|undefined(:| reference| method(?!.* for nil)| \(type)|uninitialized constant|Call to undefined"
    r"|takes (from )?\d+ (to \d+ )?positional argument|could not compile|\[build failed\]|error TS\d"
)
_ASSERTION = re.compile(r"assert|expect|DID NOT (RAISE|WARN)|Snapshot .* mismatched", re.IGNORECASE)


def passing(result: GateResult) -> list[str]:
    if result.tests is None:
        return [result.name] if result.exit_code == 0 else []
    return [test.id for test in result.tests if test.outcome == "passed"]


def failing(result: GateResult) -> set[str]:
    if result.tests is None:
        return set() if result.exit_code == 0 else {result.name}
    return {test.id for test in result.tests if test.red}


def refuted(result: GateResult) -> list[str]:
    """The tests that ran as far as an assertion, and failed it."""
    return [test.id for test in result.tests or () if test.red and _failure_of(test, ()) == "assertion"]


def fails_before(
    before: GateResult, now: GateResult, passed_on_base: Collection[str], source: Collection[str]
) -> dict[str, HowItFails]:
    """The tests that pass `now` and not on the base's source, with how they fail there.

    Of the tests that never ran there, only the new ones are named, if there are any.
    """
    passes = passing(now)
    if before.tests is None:
        if before.exit_code == 0 or before.name != now.name:
            return {}
        new = [test for test in passes if test not in passed_on_base]
        return dict.fromkeys(new or [now.name], _failure_of_run(before))
    ran = {test.id: test for test in before.tests}
    found = {test: _failure_of(ran[test], source) for test in passes if test in ran and ran[test].red}
    unrun = [test for test in passes if test not in ran]
    known = {test.id for test in now.tests or ()}
    unloaded = {test.id: test for test in before.tests if test.red and test.id not in known}
    by_file = defaultdict(list)
    for test in unrun:
        by_file[file_of(test, unloaded)].append(test)
    strays = [test for test in by_file[None] if test not in passed_on_base]
    for file in unloaded.values():
        own = by_file[file.id]
        how: HowItFails = "error" if _points_into(file.message, source) else "missing name"
        found |= dict.fromkeys([test for test in own if test not in passed_on_base] or own or strays, how)
        if not own:
            strays = []
    if before.exit_code is None:
        found |= {test: "hang" for test in unrun if test not in passed_on_base and test not in found}
    return found


def is_proof(failures: Mapping[str, HowItFails], *, is_bug: bool) -> bool:
    """Any test fails for want of a name that the fix brings, so that says nothing about a bug."""
    return any(how != "missing name" or not is_bug for how in failures.values())


def notices(undone: GateResult, now: GateResult, flaky: Collection[str]) -> bool:
    """Whether undoing a hunk made a test fail that does not fail `now`."""
    is_broken = not undone.passed and not failing(undone)
    return is_broken or bool(failing(undone) - failing(now) - set(flaky))


def file_of(test: str, files: Collection[str]) -> str | None:
    """Which of these files, or packages, holds the test. One that cannot load is reported under its own name."""
    group = test.partition("::")[0] if files else ""
    while group and group not in files:
        group = group.rpartition(".")[0]
    return group or None


def _failure_of(test: TestResult, source: Collection[str]) -> HowItFails:
    """A name that the source itself fails to find is the fault, and no mere want of the fix."""
    headline = test.message.partition("\n")[0]
    if _MISSING_NAME.search(headline) and not headline.startswith(("assert ", "AssertionError")):
        return "error" if _points_into(test.message, source) else "missing name"
    if re.search(r"timed out|\bTimeout\b", headline):
        return "hang"
    is_assertion = _ASSERTION.search(headline) or "AssertionError" in test.message or not test.message
    return "assertion" if is_assertion and test.outcome == "failed" else "error"


def _failure_of_run(result: GateResult) -> HowItFails:
    if result.exit_code is None:
        return "hang"
    if _MISSING_NAME.search(result.output):
        return "missing name"
    return "assertion" if _ASSERTION.search(result.output) else "error"


def _points_into(message: str, source: Collection[str]) -> bool:
    """Whether a traceback passes through a line of one of these files."""
    return any(re.search(rf'(?<![\w.-]){re.escape(path)}(:|", line )\d', message) for path in source)
