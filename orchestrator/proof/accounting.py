"""Accounts, by name, for each test that ran on the base. Pure, and linear in the number of tests.

A gate with no report counts as one test, which has the gate's name.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.proof.comparison import failing, file_of, passing
from orchestrator.proof.definitions import Definitions, altered_titles, renamed_titles, short_name, without_parameters


@dataclass(frozen=True)
class Edits:
    """What a change did to the tests' text."""

    old: Definitions
    new: Definitions
    alters_their_setting: bool = False
    """Whether it changes the runner or a fixture, and so perhaps any test."""
    leaves_alone: Callable[[str], bool] = lambda origin: False
    """Whether it touches nothing in the package that writes this report."""


def lost(base: GateResult, old_tests: GateResult, now: GateResult, edits: Edits) -> list[str]:
    """The tests that ran on the base and fail in their old form on the new source, or no longer run.

    One that is red `now`, in its new form, is left to the gates.
    """
    held = _held(base, old_tests, edits)
    if not held:
        return [base.name] if base.passed and not old_tests.passed and now.name not in failing(now) else []
    known = [test for test in base.tests or () if test.red and edits.old.title_of(test.name)]
    red_now = failing(now)
    gone = {test.id for test in _not_passing([*held, *known], base, now, edits)}
    gone |= _with_fewer_namesakes(held, now, edits)
    broken = _not_passing(held, base, old_tests, edits)
    gone |= {test.id for test in broken} - _cut_off(broken, base, old_tests, edits)
    found = [test.id for test in (*held, *known) if test.id in gone and test.id not in red_now]
    if not found and old_tests.tests is None and not old_tests.passed:
        return [base.name]
    return found


def absent(tests: Collection[str], old_tests: GateResult, now: GateResult) -> set[str]:
    """Those of which neither run says that they failed or were skipped."""
    told = {test.id for run in (old_tests, now) for test in run.tests or () if test.outcome != "passed"}
    return set(tests) - told - {now.name}


def has_new_names(run: GateResult, base: GateResult) -> bool:
    return not {test.id for test in base.tests or ()}.issuperset(test.id for test in run.tests or ())


def _held(base: GateResult, old_tests: GateResult, edits: Edits) -> list[TestResult]:
    """The tests that passed on the base. A task runner may have left a package out there: its old tests count too."""
    held = [test for test in base.tests or () if test.outcome == "passed"]
    if not base.passed or old_tests is base:
        return held
    ids = {test.id for test in base.tests or ()}
    others = [test for test in old_tests.tests or () if test.id not in ids and test.outcome != "skipped"]
    if not others:
        return held
    origins, titles = {test.origin for test in base.tests or ()}, {short_name(test.name) for test in base.tests or ()}
    for test in others:
        if test.origin not in origins or (short_name(test.name) not in titles and edits.old.title_of(test.name)):
            held.append(test)
    return held


def _not_passing(held: Sequence[TestResult], base: GateResult, run: GateResult, edits: Edits) -> list[TestResult]:
    """A test that is absent has not gone if a new one stands in for it: it was moved, renamed or given other cases."""
    outcomes = {test.id: test.outcome for test in run.tests or ()}
    suspects = [test for test in held if outcomes.get(test.id) != "passed"]
    if not suspects:
        return []
    ids = {test.id for test in (*held, *(base.tests or ()))}
    arrivals = (test for test in run.tests or () if test.outcome == "passed" and test.id not in ids)
    stand_ins = Counter(edits.new.title_of(test.name) or short_name(test.name) for test in arrivals)
    renamed = renamed_titles(edits.old, edits.new)
    unwritten = {test.origin for test in suspects} - {test.origin for test in run.tests or ()}
    not_asked = {origin for origin in unwritten if (run.passed or run.tests) and edits.leaves_alone(origin)}
    found = []
    for test in suspects:
        if test.origin in not_asked:
            continue
        old_title = edits.old.title_of(test.name) or short_name(test.name)
        title = renamed.get(old_title, old_title)
        if test.id not in outcomes and stand_ins[title]:
            if not edits.old.ignores_its_class(old_title):
                stand_ins[title] -= 1
        else:
            found.append(test)
    return found


def _with_fewer_namesakes(held: Sequence[TestResult], now: GateResult, edits: Edits) -> set[str]:
    """Node gives tests with one title one id, whatever their files. Of those, one may go while the id still passes."""
    shared = {test.id: test.more_passed for test in held if test.more_passed}
    fewer = [test for test in now.tests or () if test.more_passed < shared.get(test.id, 0)]
    if not fewer:
        return set()
    kept = {body for bodies in edits.new.bodies.values() for body in bodies}
    taken_out = {title for title, bodies in edits.old.bodies.items() if not kept.issuperset(bodies)}
    return {test.id for test in fewer if edits.old.title_of(test.name) in taken_out}


def rewritten(old: Definitions, new: Definitions, base: Sequence[TestResult], now: Sequence[TestResult]) -> set[str]:
    """The titles of the tests that still run, with another text: edited, renamed and edited, or defined once more."""
    renamed = {title for title, to in renamed_titles(old, new).items() if old.bodies[title][0] != new.bodies[to][0]}
    doubled = {title for title, bodies in old.bodies.items() if len(new.bodies.get(title, ())) > len(bodies)}
    if doubled:
        before, after = _count_by_title(base, new), _count_by_title(now, new)
        doubled = {title for title in doubled if 0 < after[title] <= before[title]}
    return altered_titles(old, new) | renamed | doubled


def _count_by_title(tests: Sequence[TestResult], definitions: Definitions) -> Counter[str | None]:
    return Counter(definitions.title_of(test.name) for test in tests for _ in range(1 + test.more_passed))


def _cut_off(broken: Sequence[TestResult], base: GateResult, old_tests: GateResult, edits: Edits) -> set[str]:
    """The tests that did not run only because another's failure ended the run, as under `--bail`.

    One that the change may have weakened is not excused.
    """
    failed_on_base, known = failing(base), {test.id for test in base.tests or ()}
    newly_red = failing(old_tests) - failed_on_base
    if not newly_red or (edits.alters_their_setting and old_tests.tests is not None):
        return set()
    ran = {test.id for test in old_tests.tests or ()}
    unrun = [test for test in broken if test.id not in ran]
    unloaded = newly_red - known if old_tests.tests is not None else set()
    files = {test.id: file_of(test.id, unloaded) for test in unrun}
    functions = {without_parameters(test) for test in (*known, *passing(old_tests))}
    # Where the ids do not tell which tests an unloaded file holds, any of them may be its own.
    if {file for file in unloaded if without_parameters(file) not in functions} - set(files.values()):
        return set()
    altered = altered_titles(edits.old, edits.new)
    return {test.id for test in unrun if not files[test.id] and edits.old.title_of(test.name) not in altered}
