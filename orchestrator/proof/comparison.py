"""What runs of the tests on mixed trees say about a change. Pure.

A gate with no report counts as one test, which has the gate's name.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from orchestrator.core.stored.proofs import HowItFails
from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult

_MISSING_NAME = re.compile(
    r"\b(ImportError|ModuleNotFoundError|NameError|ReferenceError|NoSuchMethodError|ERR_MODULE_NOT_FOUND)\b"
    r"|(?<!'NoneType' object )has no attribute|does not have the attribute|unexpected keyword argument"
    r"|is not a (function|constructor)|is not defined|does not provide an export|has no exported member"
    r"|[Cc]annot find (module|name|symbol|function|value|type)|unresolved import|no (method|field) named"
    r"|undefined(:| reference| method(?!.* for nil)| \(type)|uninitialized constant|Call to undefined"
)
_ASSERTION = re.compile(r"assert|expect|DID NOT RAISE", re.IGNORECASE)


def passing(result: GateResult) -> list[str]:
    if result.tests is None:
        return [result.name] if result.exit_code == 0 else []
    return [test.id for test in result.tests if test.outcome == "passed"]


def failing(result: GateResult) -> set[str]:
    if result.tests is None:
        return set() if result.exit_code == 0 else {result.name}
    return {test.id for test in result.tests if test.red}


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
    for file in (test for test in before.tests if test.red and test.id not in known):
        own = [test for test in unrun if _is_in(test, file)]
        new = [test for test in own or unrun if test not in passed_on_base and not _is_in_another(test, file, ran)]
        how: HowItFails = "error" if _points_into(file.message, source) else "missing name"
        found |= {test: how for test in new or own if test not in found}
    if before.exit_code is None:
        found |= {test: "hang" for test in unrun if test not in passed_on_base and test not in found}
    return found


def is_proof(failures: Mapping[str, HowItFails], *, is_bug: bool) -> bool:
    """Any test fails for want of a name that the fix brings, so that says nothing about a bug."""
    return any(how != "missing name" or not is_bug for how in failures.values())


def lost(base: GateResult, old_tests: GateResult, now: GateResult, *, has_inline_tests: bool) -> list[str]:
    """The tests that passed on the base, and in their old form do not on the new source.

    One that is red `now`, in its new form, is left to the gates.
    """
    held = [test for test in passing(base) if test not in failing(now)]
    if old_tests.tests is None:
        if old_tests.exit_code == 0 and base.tests is None:
            return []
        # One file stopped the whole run. Those that pass in their new form are not condemned with it.
        still_pass = set(passing(now))
        return [test for test in held if test not in still_pass] or ([base.name] if held else [])
    outcomes = {test.id: test.outcome for test in old_tests.tests}
    if has_inline_tests and not failing(old_tests) - set(held) - failing(base):
        # Every file loaded, so what did not run is a test inside a source file, which could not be put back.
        held = [test for test in held if test in outcomes]
    excused = _cut_off(base, old_tests, now)
    return [test for test in held if outcomes.get(test) != "passed" and test not in excused]


def _cut_off(base: GateResult, old_tests: GateResult, now: GateResult) -> set[str]:
    """The tests that pass `now`, and did not run only because another's failure ended the run, as under `pytest -x`."""
    ran, known = {test.id for test in old_tests.tests or ()}, {test.id for test in base.tests or ()}
    failed_on_base = failing(base)
    newly_red = [test for test in old_tests.tests or () if test.red and test.id not in failed_on_base]
    unrun = [test for test in passing(base) if test not in ran]
    unloaded = [{test for test in unrun if _is_in(test, file)} for file in newly_red if file.id not in known]
    # Where the ids do not tell which tests an unloaded file holds, any of them may be its own.
    if not newly_red or not all(unloaded):
        return set()
    return set(unrun).intersection(passing(now)).difference(*unloaded)


def may_be_renamed(lost: Collection[str], old_tests: GateResult, base: GateResult) -> bool:
    """Whether a lost test is missing from a run in which tests passed under names that the base lacks."""
    if old_tests.tests is None or base.tests is None:
        return False
    is_missing = set(lost) - {test.id for test in old_tests.tests}
    return bool(is_missing and set(passing(old_tests)) - {test.id for test in base.tests})


def notices(undone: GateResult, now: GateResult, flaky: Collection[str]) -> bool:
    """Whether undoing a hunk made a test fail that does not fail `now`."""
    is_broken = undone.exit_code != 0 and not failing(undone)
    return is_broken or bool(failing(undone) - failing(now) - set(flaky))


def runs_tests_in(path: str, now: GateResult) -> bool:
    """Whether the tests inside this source file are run. Only pytest's names say so, and it is often not asked to."""
    file = PurePosixPath(path)
    if file.suffix != ".py" or now.tests is None:
        return True
    module = file.parent.name if file.stem == "__init__" else file.stem
    return any(module in test.id.partition("::")[0].split(".")[-2:] for test in now.tests)


def _is_in(test: str, file: TestResult) -> bool:
    return test.startswith((f"{file.id}::", f"{file.id}."))


def _is_in_another(test: str, file: TestResult, ran: Mapping[str, TestResult]) -> bool:
    return not _is_in(test, file) and any(other.red and _is_in(test, other) for other in ran.values())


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
