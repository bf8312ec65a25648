"""Names our pull requests that nothing will land. They stay open, since the issue may be reopened or given back."""

import asyncio
from contextlib import suppress

from orchestrator.core.errors import Paused
from orchestrator.forge.protocol import OpenProposals
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext


async def name_unwanted(run: RunContext) -> None:
    unwanted = {record.branch: record for record in run.store.all().values() if record.url and _why(record)}
    if not unwanted or not isinstance(run.target, OpenProposals):
        return
    # After an outage, the next run names them.
    with suppress(Paused):
        for branch, url in (await asyncio.to_thread(run.target.still_open, unwanted)).items():
            record = unwanted[branch]
            run.tell(record.id, "warning", f"{url} is still open, though {_why(record)}: close it, or take it over")


def _why(record: LeafRecord) -> str:
    if record.state == "closed":
        return "its issue is closed"
    if record.state == "skipped":
        return "the leaf is skipped"
    return "" if record.member or record.state == "landed" else "the leaf has left the epic"
