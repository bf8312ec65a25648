"""The time limit of a call, when this process is suspended."""

import asyncio
import time

import pytest

from orchestrator.core import clock


def test_what_was_finished_during_a_suspension_is_read_and_the_limit_still_holds(monkeypatch):
    monkeypatch.setattr(clock, "_TICK_S", 0.05)
    monkeypatch.setattr(clock, "_LATE_S", 0.5)
    read = []

    async def call():
        async with clock.Clock(0.6).running():
            time.sleep(0.7)
            for _ in range(5):  # An answer takes a few rounds of the loop to arrive.
                await asyncio.sleep(0)
            read.append("answer")
            await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(call())
    assert read == ["answer"]
