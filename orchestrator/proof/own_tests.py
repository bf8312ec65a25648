"""Which of a gate's tests a change adds or alters. Only those can prove it. Pure."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from orchestrator.core.stored.proofs import HowItFails
from orchestrator.gates.results import GateResult
from orchestrator.proof import comparison
from orchestrator.proof.definitions import altered_titles, renamed_titles, short_name
from orchestrator.proof.sorted_change import SortedChange


@dataclass(frozen=True)
class OwnTests:
    written: frozenset[str]
    """New, or with a new text."""
    fed: frozenset[str]
    """As they were, but in a file that changed, or beside changed data: a table or a snapshot may alter them."""
    others: frozenset[str]
    failed_on_base: frozenset[str]
    source: tuple[str, ...]

    def failures(self, before: GateResult, after: GateResult) -> dict[str, HowItFails]:
        """A test that is as it was counts only for an assertion: an import in its file can break it too."""
        found = comparison.fails_before(before, after, self.fed | self.others, self.source)
        return {
            test: how
            for test, how in found.items()
            if test in self.written or (test in self.fed and how == "assertion")
        }

    def mended(self, after: GateResult) -> list[str]:
        return sorted(self.failed_on_base.intersection(comparison.passing(after)) - self.written)

    def cannot_run(self, the_bases_way: GateResult) -> bool:
        """Whether one of them neither passes there nor comes as far as an assertion."""
        judged = {*comparison.passing(the_bases_way), *comparison.refuted(the_bases_way)}
        return not self.written <= judged

    def all_pass(self, run: GateResult) -> bool:
        return self.written.issubset(comparison.passing(run))

    def without(self, tests: Iterable[str]) -> "OwnTests":
        gone = frozenset(tests)
        return replace(self, written=self.written - gone, fed=self.fed - gone, others=self.others | gone)


def own_tests(base: GateResult, now: GateResult, change: SortedChange, flaky: Collection[str]) -> OwnTests:
    if now.tests is None:
        gate = frozenset([now.name] if change.changes_tests and now.name not in flaky else [])
        return OwnTests(gate, frozenset(), frozenset(), frozenset(), change.source)
    old, new = change.old_tests, change.new_tests
    renamed = renamed_titles(old, new)
    only_renamed = {title for before, title in renamed.items() if new.bodies[title] == old.bodies[before]}
    edited = altered_titles(new, old) | (new.bodies.keys() - old.bodies.keys() - only_renamed)
    ids, failed_on_base = {test.id for test in base.tests or ()}, comparison.failing(base) - set(flaky)
    titles = {short_name(test.name) for test in base.tests or ()}
    has_new_data = change.changes_test_data
    written, fed, others = set(), set(), set()
    for test in (test for test in now.tests if test.outcome == "passed"):
        title = new.title_of(test.name)
        is_near = has_new_data or new.mention(test.name)
        # A new id is no new test if that was only moved, or is one that the runner left out on the base.
        is_new = test.id not in ids and not title and is_near and short_name(test.name) not in titles
        # A doctest is named for what it documents.
        is_example = bool(change.old_code_new_tests) and not title and re.split(r"\W", test.name)[-1] in new.words
        if test.id in flaky:
            others.add(test.id)
        elif title in edited or is_new or (is_example and test.id not in failed_on_base):
            written.add(test.id)
        elif test.id not in failed_on_base and (is_near or test.id not in ids):
            fed.add(test.id)
        else:
            others.add(test.id)
    return OwnTests(frozenset(written), frozenset(fed), frozenset(others), frozenset(failed_on_base), change.source)
