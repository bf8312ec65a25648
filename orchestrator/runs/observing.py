"""Reads from the target's history what has landed, whoever landed it."""

import asyncio

from orchestrator.runs import reconcile
from orchestrator.runs.context import RunContext


async def observe(run: RunContext) -> str:
    """Read from the target's history what has landed, whoever landed it. Returns the target's head."""
    head = await asyncio.to_thread(run.target.head)
    landings = await asyncio.to_thread(run.survey.history.landings, head)
    with run.journal.db.transaction():
        rows = run.leaves.all().values()
        news = [new for row in rows if (new := reconcile.observed(row, landings.get(row.id))) is not row]
        run.leaves.save(news)
    for row in news:
        await run.announce(row.id, row.state, f"{landings[row.id].commit[:12]} on {run.target.name}")
    return head
