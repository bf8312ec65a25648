"""While a run works or waits, it asks the forge at each poll whether the epic has changed."""

import asyncio

from orchestrator.core.errors import OrchestratorError
from orchestrator.forge.changes import feed_of
from orchestrator.runs.context import RunContext
from orchestrator.runs.following import catch_up

# The local forge sets no pace.
_LEAST_GAP_S = 1.0
# A forge without a feed has every issue read at each poll.
_LEAST_GAP_WITHOUT_FEED_S = 60.0


async def poll_for_ever(run: RunContext) -> None:
    """A poll that fails stops nothing: the look before the next payment or landing meets the same error."""
    has_feed = feed_of(run.forge) is not None
    gap_s = max(run.target.poll_s, _LEAST_GAP_S if has_feed else _LEAST_GAP_WITHOUT_FEED_S)
    last_error, is_said = "", False
    while True:
        await asyncio.sleep(gap_s)
        if not has_feed and not is_said:
            is_said = True
            run.tell(None, "warning", f"the forge has no `changes`, so the whole epic is read every {gap_s:g} s")
        try:
            await catch_up(run, poll=True)
        except OrchestratorError as error:
            if error.message != last_error:
                run.tell(None, "warning", f"the epic cannot be read again: {error.message}")
            last_error = error.message
        except Exception as bug:
            run.tell_of_bug(bug)
        else:
            last_error = ""
