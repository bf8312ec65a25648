"""The CPU time of a proof's comparison, for 10,000 results and for 100,000. It fails above 12 times as long.

In each, a tenth of the tests is renamed, a tenth is skipped, and a tenth is new and in files that cannot load before.
"""

import gc
import sys
import time

from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.proof import accounting
from orchestrator.proof.definitions import definitions_in
from orchestrator.proof.own_tests import own_tests
from orchestrator.proof.runner import RunnerChange
from orchestrator.proof.sorted_change import SortedChange

MOST = 12
TRIES = 3


def result(tests):
    return GateResult("test", "", not any(test.red for test in tests), "", 1, tests=tuple(tests))


def cases(numbers, outcome="passed", name="test"):
    return [TestResult(f"tests.test_{number // 20}::{name}_{number}", outcome) for number in numbers]


def text(numbers, name):
    return definitions_in(f"def {name}_{number}():\n    assert f({number})\n".encode() for number in numbers)


def cpu_seconds(count):
    tenth = count // 10
    renamed, skipped, kept = range(tenth), range(tenth, 2 * tenth), range(2 * tenth, count)
    added = range(count, count + tenth)
    base = result(cases(range(count)))
    older = [*cases(renamed, name="test_b"), *cases(skipped, "skipped"), *cases(kept)]
    now = result([*older, *cases(added, name="test_b")])
    before = result([*older, *(TestResult(f"tests.test_{number // 20}", "error") for number in added[::20])])
    old, new = text(renamed, "test"), text([*renamed, *added], "test_b")
    change = SortedChange("", "", RunnerChange(), ("t",), (), (), ("a.py",), (), ("t", "a.py"), {}, {}, old, new)
    # The inputs are not the comparison's garbage.
    gc.collect()
    gc.freeze()
    started = time.process_time()
    lost = accounting.lost(base, base, now, accounting.Edits(old, new))
    failures = own_tests(base, now, change, ()).failures(before, now)
    seconds = time.process_time() - started
    gc.unfreeze()
    assert len(lost) == tenth
    assert len(failures) == tenth
    return seconds


def main():
    # Ten small runs last as long as a large one, so both meet the same load.
    tries = [(sum(cpu_seconds(10_000) for _ in range(10)) / 10, cpu_seconds(100_000)) for _ in range(TRIES)]
    small, large = map(min, zip(*tries, strict=True))
    print(f"10,000 results: {small:.3f} s. 100,000: {large:.3f} s, which is {large / small:.1f} times as long.")
    return large > MOST * small


if __name__ == "__main__":
    sys.exit(main())
