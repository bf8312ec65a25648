"""Results of many tests hold up no other lane."""

import asyncio
import time

from orchestrator.engine.journal import Journal
from orchestrator.gates.junit import TestResult
from orchestrator.gates.results import GateResult
from tests.support.waits import longest_wait


def test_the_event_loop_turns_while_a_long_result_is_decoded(tmp_path):
    tests = tuple(TestResult(f"t::{number}", "passed") for number in range(400_000))
    with Journal(tmp_path / "state", write=True) as journal:
        journal.set_fact("result", GateResult("test", "", True, "", 1, tests=tests))
        read = []

        async def decode():
            read.append(await journal.long_fact("result", GateResult))

        started = time.process_time()
        wait = asyncio.run(longest_wait(decode()))

    assert wait < (time.process_time() - started) * 0.6
    assert read[0].tests == tests


def test_half_a_character_is_stored_as_a_question_mark(tmp_path):
    with Journal(tmp_path / "state", write=True) as journal:
        journal.set_fact("name", "a\ud800")
        assert journal.fact("name", str) == "a?"


def test_a_table_by_numbers_is_stored(tmp_path):
    with Journal(tmp_path / "state", write=True) as journal:
        journal.set_fact("table", {2: "b", 1: "a"})
        assert journal.fact("table", dict[int, str]) == {1: "a", 2: "b"}
