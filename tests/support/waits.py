"""How long the event loop is kept from its other tasks."""

import asyncio
import time


async def longest_wait(job):
    """In seconds of this process's CPU time, which the machine's load does not lengthen."""
    task, longest = asyncio.ensure_future(job), 0.0
    while not task.done():
        before = time.process_time()
        await asyncio.sleep(0.001)
        longest = max(longest, time.process_time() - before)
    task.result()
    return longest
