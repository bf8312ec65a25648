"""Opens the service: the free checks, the journal, and the lock that makes it the repository's only one."""

import asyncio
from collections.abc import Callable

from orchestrator.core.errors import FailedClosed
from orchestrator.core.settings import Project
from orchestrator.core.stored.service import SERVICE
from orchestrator.engine.journal import Event, Journal
from orchestrator.service.loop import Service
from orchestrator.service.readiness import require_ready

# Someone who only looks at the lock holds it for an instant.
_LOCK_TRIES = 10


async def serve(project: Project, log: Callable[[Event], None], *, once: bool) -> bool:
    """Returns only with `once`: whether all is done. What stopped a run early is then raised."""
    await asyncio.to_thread(require_ready, project)
    with Journal(project.state_dir, write=True) as journal:
        lock = journal.lock(SERVICE)
        for _ in range(_LOCK_TRIES):
            if lock.take():
                break
            await asyncio.sleep(0.02)
        else:
            raise FailedClosed(f"process {lock.holder()} already serves this repository", "See `orchestrator status`.")
        try:
            return await Service(project, journal, lock, log, once=once).run()
        finally:
            lock.release()
