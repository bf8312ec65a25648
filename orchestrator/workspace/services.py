"""Gives one command the servers of `[services]`: fresh before it starts, and gone when it ends."""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project, Service
from orchestrator.sandbox import supervisor
from orchestrator.sandbox.own_python import command_for

SERVICES_REMEDY = "Mend it in `[services]`, or install its program."
_POLL_S = 0.05
# The rest of a command's time is for telling why a service did not start.
_SHARE_FOR_STARTING = 0.8
_ASKS_NO_SERVER = re.compile(r"true|:|sleep [\d.]+")
_CHANGES_USER = re.compile(r"(?<![\w-])(su|sudo|runuser|setpriv|gosu|unshare)\s")


@asynccontextmanager
async def with_services(
    project: Project, command: str, timeout_s: float, *, contained: bool, needed: bool
) -> AsyncIterator[str]:
    """The shell command to run in its place. Unless they are `needed`, it runs even if one does not start.

    Where a command has no loopback of its own, this waits until no other has services.
    """
    services = project.settings.services
    shares_loopback = not contained or project.settings.workspace.network or sys.platform != "linux"
    with ExitStack() as held:
        if shares_loopback:
            turn = Lock(project.state_dir / "worktrees" / ".turns" / "services")
            while not turn.take():
                await asyncio.sleep(_POLL_S)
            held.callback(turn.release)
        folder = ""
        if not contained:
            folder = held.enter_context(tempfile.TemporaryDirectory(prefix="services-", ignore_cleanup_errors=True))
        plan = {
            "command": command,
            "needed": needed,
            "folder": folder,
            "ends_with_sandbox": contained and sys.platform == "linux",
            "start_s": timeout_s * _SHARE_FOR_STARTING,
            "env": {name: str(value) for service in services.values() for name, value in service.env.items()},
            "services": [_planned(name, service, shares_loopback) for name, service in services.items()],
        }
        yield command_for(supervisor, json.dumps(plan, ensure_ascii=False))


def did_not_start(status: int | None, output: str) -> bool:
    return status == supervisor.NOT_STARTED_STATUS and supervisor.NOT_STARTED in output


def _planned(name: str, service: Service, shares_loopback: bool) -> dict[str, object]:
    return {
        "name": name,
        "run": service.run,
        "ready": service.ready,
        "timeout_s": service.timeout_s,
        "may_be_taken": shares_loopback and not _ASKS_NO_SERVER.fullmatch(service.ready.strip()),
        "not_as_root": not _CHANGES_USER.search(service.run),
    }
