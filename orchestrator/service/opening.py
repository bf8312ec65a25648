"""Opens the service: the free checks, the journal, and the lock that makes it the repository's only one."""

import asyncio
import gc
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial

from orchestrator.core.errors import FailedClosed, OrchestratorError
from orchestrator.core.loading import load_project
from orchestrator.core.settings import Project
from orchestrator.core.stored.service import SERVICE
from orchestrator.engine.database import Damaged
from orchestrator.engine.journal import Event, Journal
from orchestrator.engine.patience import waiting_for_ever
from orchestrator.engine.spending import DAY_S
from orchestrator.service.backup import backed_up
from orchestrator.service.loop import Service
from orchestrator.service.readiness import require_ready
from orchestrator.service.voice import Voice

# Someone who only looks at the lock holds it for an instant.
_LOCK_TRIES = 10


async def serve(project: Project, log: Callable[[Event], None], *, once: bool) -> bool:
    """Returns only with `once`: whether all is done. What stopped a run early is then raised."""
    await asyncio.to_thread(require_ready, project)
    # Garbage is collected after each run, and need not be looked for among the modules.
    gc.freeze()
    try:
        with nullcontext() if once else waiting_for_ever(partial(_tell, project, log)):
            return await _serve(project, log, once=once)
    except Damaged as error:
        if _is_news(project):
            _tell(project, log, error)
        raise


async def _serve(project: Project, log: Callable[[Event], None], *, once: bool) -> bool:
    with Journal(project.state_dir, write=True) as journal:
        lock = journal.lock(SERVICE)
        for _ in range(_LOCK_TRIES):
            if lock.take():
                break
            await asyncio.sleep(0.02)
        else:
            raise FailedClosed(f"process {lock.holder()} already serves this repository", "See `orchestrator status`.")
        try:
            async with backed_up(project, journal, Voice(project, log, {}).say):
                return await Service(project, journal, lock, log, once=once).run()
        finally:
            lock.release()


def _tell(project: Project, log: Callable[[Event], None], error: OrchestratorError) -> None:
    """Of a fault of the journal, which therefore cannot note it."""
    with suppress(OrchestratorError):
        project = load_project(project.settings_file, project.root)
    voice = Voice(project, log, {})
    voice.trouble(SERVICE, None, error, "", None)
    voice.close()


def _is_news(project: Project) -> bool:
    """Whatever starts `serve` starts it again and again. Damage is news after a day on which none was met."""
    mark, met_at = project.state_dir / "damage-met-at", 0.0
    with suppress(OSError, ValueError):
        met_at = float(mark.read_text())
    with suppress(OSError):
        mark.write_text(str(time.time()))
    return time.time() > met_at + DAY_S
