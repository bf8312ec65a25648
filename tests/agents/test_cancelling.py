"""The time limit can strike at any instant of a command's life."""

import asyncio
import os
import time

import pytest

from orchestrator.sandbox import process


@pytest.mark.parametrize("loop_turns", range(1, 7))
def test_a_command_cancelled_as_it_starts_is_ended_at_once(tmp_path, loop_turns):
    async def cancel_it():
        command = ["sh", "-c", "sleep 20 & sleep 20"]
        running = asyncio.create_task(process.run(command, cwd=tmp_path, env=os.environ, timeout_s=60))
        for _ in range(loop_turns):
            await asyncio.sleep(0)
        time.sleep(0.05)  # The shell forks a child, which holds the pipes open.
        running.cancel()
        await asyncio.wait([running], timeout=5)
        return running.cancelled()

    assert asyncio.run(cancel_it())
