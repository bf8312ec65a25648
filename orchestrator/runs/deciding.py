"""Keeps a person's decisions on the forge, and takes in those that were made under another journal."""

import asyncio

from orchestrator.core.errors import StepFailed
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.tracking import decisions


async def keep_decision(run: RunContext, record: LeafRecord, word: str) -> None:
    decision = decisions.decided_now(record, word)
    try:
        await asyncio.to_thread(run.forge.comment, run.number, *decisions.comment(record, decision))
    except StepFailed as error:
        message = f"the decision on #{record.id} cannot be noted on the epic, so other clones miss it: {error.message}"
        raise StepFailed(message, error.hint) from None
    if record.id not in await asyncio.to_thread(run.survey.decisions):
        run.tell(record.id, "warning", "this forge gives no `Brief.notes`, so only the state folder has this decision")


async def hear_decisions(run: RunContext) -> None:
    decided = await asyncio.to_thread(run.survey.decisions)
    with run.journal.db.transaction():
        records = run.store.all()
        for number in decided.keys() & records.keys():
            if news := decisions.news_for(records[number], decided[number]):
                run.store.apply(number, *news)
