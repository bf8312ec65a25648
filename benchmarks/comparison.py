"""The CPU time of a proof's comparison, for 10,000 results and for 100,000. It fails above 12 times as long.

In each, a tenth of the tests is renamed, a tenth is skipped, and a tenth is new and in files that cannot load before.
It also gives the longest that another lane waits while 100,000 results are stored, read again and compared.
"""

import asyncio
import gc
import sys
import time

from benchmarks.rig import scratch
from orchestrator.engine.journal import Journal
from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from orchestrator.proof import accounting
from orchestrator.proof.definitions import definitions_in
from orchestrator.proof.own_tests import own_tests
from orchestrator.proof.runner import RunnerChange
from orchestrator.proof.sorted_change import SortedChange
from tests.support.waits import longest_wait

MOST = 12
TRIES = 3


def result(tests):
    return GateResult("test", "", not any(test.red for test in tests), "", 1, tests=tuple(tests))


def cases(numbers, outcome="passed", name="test"):
    return [TestResult(f"tests.test_{number // 20}::{name}_{number}", outcome) for number in numbers]


def text(numbers, name):
    return definitions_in(f"def {name}_{number}():\n    assert f({number})\n".encode() for number in numbers)


def comparison_of(count):
    """A function that makes the comparison."""
    tenth = count // 10
    renamed, skipped, kept = range(tenth), range(tenth, 2 * tenth), range(2 * tenth, count)
    added = range(count, count + tenth)
    base = result(cases(range(count)))
    older = [*cases(renamed, name="test_b"), *cases(skipped, "skipped"), *cases(kept)]
    now = result([*older, *cases(added, name="test_b")])
    before = result([*older, *(TestResult(f"tests.test_{number // 20}", "error") for number in added[::20])])
    old, new = text(renamed, "test"), text([*renamed, *added], "test_b")
    change = SortedChange("", "", RunnerChange(), ("t",), (), (), ("a.py",), (), ("t", "a.py"), {}, {}, old, new)

    def compare():
        lost = accounting.lost(base, base, now, accounting.Edits(old, new))
        failures = own_tests(base, now, change, ()).failures(before, now)
        assert len(lost) == tenth
        assert len(failures) == tenth

    return compare


def cpu_seconds(compare):
    # The inputs are not the comparison's garbage.
    gc.collect()
    gc.freeze()
    started = time.process_time()
    compare()
    seconds = time.process_time() - started
    gc.unfreeze()
    return seconds


async def waits_ms(folder, compare):
    stored = result(cases(range(100_000)))
    with Journal(folder / "state", write=True) as journal:

        async def store():
            journal.set_fact("result", stored)

        jobs = {
            "stored": store,
            "read": lambda: journal.long_fact("result", GateResult),
            "compared": lambda: asyncio.to_thread(compare),
        }
        return {name: 1000 * await longest_wait(job()) for name, job in jobs.items()}


def main():
    # Ten small runs last as long as a large one, so both meet the same load.
    few, many = comparison_of(10_000), comparison_of(100_000)
    tries = [(sum(cpu_seconds(few) for _ in range(10)) / 10, cpu_seconds(many)) for _ in range(TRIES)]
    small, large = map(min, zip(*tries, strict=True))
    print(f"10,000 results: {small:.3f} s. 100,000: {large:.3f} s, which is {large / small:.1f} times as long.")
    gc.freeze()
    with scratch() as folder:
        for name, wait in asyncio.run(waits_ms(folder, many)).items():
            print(f"While 100,000 are {name}, another lane waits for at most {wait:.0f} ms of CPU.")
    return large > MOST * small


if __name__ == "__main__":
    sys.exit(main())
