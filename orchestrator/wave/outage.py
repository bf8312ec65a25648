"""Under `--watch`, a run outlasts an outage of its forge: it goes on as the same command would."""

import asyncio
import time

from orchestrator.core.errors import OrchestratorError
from orchestrator.forge.protocol import Unreachable
from orchestrator.runs.context import RunContext
from orchestrator.steering.hearing import Hearing
from orchestrator.wave.coordinator import Coordinator, RunOptions

# After so long a person should hear of it.
_LONGEST_OUTAGE_S = 3600
# A failure this long after the last one is a new outage.
_RECOVERED_S = 600
# Each try is up to five requests, so this many polls apart they cost what waiting does.
_MOST_POLLS_APART = 5


async def drive_through_outages(
    run: RunContext, options: RunOptions, hearing: Hearing
) -> tuple[Coordinator, OrchestratorError | None]:
    """The last coordinator, and what stopped it early."""
    outage_began, failures = 0.0, 0
    while True:
        coordinator, started = Coordinator(run, options, hearing), time.monotonic()
        halt = await coordinator.drive()
        if not (options.watch and isinstance(halt, Unreachable)):
            return coordinator, halt
        if not failures or time.monotonic() - started > _RECOVERED_S:
            outage_began, failures = time.monotonic(), 0
            run.tell(None, "warning", f"{halt.message}; trying again for up to an hour")
        if time.monotonic() - outage_began > _LONGEST_OUTAGE_S:
            return coordinator, halt
        failures += 1
        await asyncio.sleep(run.target.poll_s * min(failures, _MOST_POLLS_APART))
