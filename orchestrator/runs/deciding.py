"""Keeps a person's decisions on the forge, and takes in those that were made under another journal."""

import asyncio

from orchestrator.core.errors import StepFailed, UsageError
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


async def hear_skips(run: RunContext) -> None:
    """During a run, once a look has found that the epic's comments may have changed."""
    changes = run.survey.reader.epic_changes
    if changes == run.epic_changes_heard:
        return
    before = run.store.all()
    try:
        decided = await asyncio.to_thread(run.survey.decisions)
    except (StepFailed, UsageError):
        return  # The epic is deleted or half written, which its reader deals with.
    run.epic_changes_heard = changes
    for number in decided.keys() & before.keys():
        if decided[number].word not in (decisions.SKIP, decisions.RELEASE):
            continue
        with run.journal.db.transaction():
            old = run.store.get(number)
            # A `replay` under this journal is newer than what was read while it ran.
            news = decisions.news_for(old, decided[number]) if old.dropped == before[number].dropped else []
            new = run.store.apply(number, *news) if news else old
        if new.dropped and not old.dropped:
            await run.announce(number, "skipped", new.reason)
