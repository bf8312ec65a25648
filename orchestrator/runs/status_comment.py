"""Keeps the epic's one status comment current, from its first pull request on. It is never worth a failure."""

import asyncio
from collections.abc import Callable

from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.journal import Journal, digest
from orchestrator.forge.protocol import Forge
from orchestrator.runs.recorded import recorded
from orchestrator.views.report.retrospective import status_comment


async def update_status_comment(journal: Journal, forge: Forge, epic: int, warn: Callable[[str], None]) -> None:
    status = recorded(journal, epic)
    if not status or not any(record.url for record in status.leaves):
        return
    text, key = status_comment(status), f"status:{status.name}"
    if journal.fact(key, str) != digest(text):
        try:
            await asyncio.to_thread(forge.comment, epic, key, text)
            journal.set_fact(key, digest(text))
        except OrchestratorError as error:
            warn(f"the epic's status comment is out of date: {error.message}")
        except Exception as bug:
            warn(f"the epic's status comment is out of date: {crashed(bug).message}")
