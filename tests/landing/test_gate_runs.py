"""A wave ends when no gate is busy and there is no news, so a verdict must leave no gap between the two."""

import asyncio
from unittest.mock import Mock

import pytest

from orchestrator.landing import gate_runs


@pytest.mark.parametrize("ending", ["", "a test failed", OSError("the disk is full")], ids=["green", "red", "raises"])
def test_a_run_is_news_from_the_moment_that_it_is_no_longer_busy(monkeypatch, ending):
    async def gate(*_):
        if isinstance(ending, Exception):
            raise ending
        return ending

    async def first_look_after_the_run():
        runs = gate_runs.GateRuns(Mock(**{"journal.steps.return_value": [], "target.poll_s": 1}))
        runs.start(2, Mock(), "merged with the target")
        while runs.busy:
            await asyncio.sleep(0)
        news = runs.news
        await runs.close()
        return news

    monkeypatch.setattr(gate_runs, "gate", gate)
    assert asyncio.run(first_look_after_the_run())
