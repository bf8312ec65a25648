"""A leaf whose issue has landed on another epic's branch starts with that reviewed change.

Only its own diff is moved here. As in any repair, agents are asked only about what git cannot merge.
"""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.pipeline.work import Work
from orchestrator.runs.store import run_name


def lender_of(work: Work) -> LeafRecord | None:
    """`replay` asks for new work."""
    if work.record.steering.replays:
        return None
    return work.run.survey.reader.shared.lenders.get(work.leaf)


async def take_over(work: Work, lender: LeafRecord) -> None:
    """The leaf is then through review, and needs a repair."""
    assert lender.change
    change, review = replace(lender.change, reply=None, handed_off=""), lender.review
    await asyncio.to_thread(work.run.steps.keep, work.leaf, change.commit)
    proved = [events.Proved(review.proof)] if review.proof else []
    reviewed = events.Reviewed(change, review.findings, time.time(), Repair("shared", work.start.base))
    work.apply(events.Implemented(lender.said.assumptions), *proved, reviewed)
    work.tell("updated", f"takes over the change that was reviewed and landed in {run_name(lender.epic)}")
