"""The reply to what a person asked of a change. It is posted once the change that it speaks of is on the forge."""

import asyncio

from orchestrator.changes.proposals import proposal
from orchestrator.core.errors import StepFailed
from orchestrator.core.secrets.redaction import one_line
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord, Repair, Reply
from orchestrator.runs.context import RunContext


def reply_to(need: Repair, summary: str, rule: str, *, changed: bool) -> Reply:
    parts = [summary]
    if not changed:
        parts.append("Nothing was changed.")
    if rule := one_line(rule).strip():
        parts.append(f"To make that a rule for all later work, comment:\n\n    /orchestrator remember {rule}")
    return Reply(need.ref, "\n\n".join(parts), on_issue=need.kind == "commented")


async def send_reply(run: RunContext, record: LeafRecord) -> LeafRecord:
    """The record, with no reply owed."""
    if not record.change or not (reply := record.change.reply):
        return record
    if not reply.on_issue:
        await asyncio.to_thread(run.target.answer, proposal(run, record), reply.request, reply.text)
    else:
        try:
            await asyncio.to_thread(run.forge.comment, record.id, reply.request, reply.text)
        except StepFailed as error:
            run.tell(record.id, "warning", f"its issue has no reply to the comments that were read: {error.message}")
    return run.store.apply_own(record.id, events.Replied())
