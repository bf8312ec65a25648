"""The commands that a comment can give. A verb acts and returns its reply, or raises the error that says why not.

After a kill it may be called again for the same command, and must then do nothing twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from orchestrator.core.comments import Command, prose
from orchestrator.core.errors import UsageError
from orchestrator.forge.talk import Posted
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.steering import reverting, rewinding, waiving
from orchestrator.steps.rules import remember
from orchestrator.views import stop_posts


@dataclass(frozen=True)
class Order:
    command: Command
    record: LeafRecord
    on: int
    """The issue or the pull request where it was given."""
    earlier: Sequence[Posted]
    """What had been posted on the leaf by then."""


@dataclass(frozen=True)
class Verb:
    usage: str
    meaning: str
    act: Callable[[RunContext, Order], Awaitable[str]]


async def _approve(run: RunContext, order: Order) -> str:
    record = order.record
    if record.state != "held":
        was_shown = any(stop_posts.subjects_in(posted.comment.body) for posted in order.earlier)
        if was_shown and record.state not in ("landed", "closed"):
            # A lost state folder forgets a hold. When the leaf is held again, `obeying` finds this approval.
            return f"#{record.id} is not held now. This approves the last hold above, should it come back unchanged."
        raise UsageError(f"#{record.id} is {record.state}, and only a held leaf can be approved")
    if not stop_posts.is_approvable(record):
        raise UsageError(f"no approval lifts the hold on #{record.id}", stop_posts.way_out(record))
    if not stop_posts.is_shown(record, order.earlier):
        raise UsageError(f"this came before the present hold on #{record.id} was shown", "Read it, and comment again.")
    await waiving.approve(run, record)
    return f"#{record.id} is approved, as it was shown."


async def _replay(run: RunContext, order: Order) -> str:
    record, note = order.record, prose(order.command.comment.body)
    if not record.is_stopped:
        reading = "An agent reads your note before it lands." if note and not record.has_landed else ""
        raise UsageError(f"#{record.id} is {record.state}, so there is nothing to replay", reading)
    await rewinding.rewind_if_asked(run, record, None, None, note or None)
    return f"#{record.id} is taken up again."


async def _skip(run: RunContext, order: Order) -> str:
    if order.record.state == "landed":
        raise UsageError(f"#{order.record.id} has landed", "`/orchestrator revert` undoes it.")
    await waiving.skip(run, order.record.id, release=False)
    return f"#{order.record.id} is skipped, and its dependents wait. `/orchestrator replay` takes it up again."


async def _revert(run: RunContext, order: Order) -> str:
    leaf = order.record.id
    reverting.require_landed(order.record)
    if order.record.state not in ("landed", "held"):
        raise UsageError(f"#{leaf} is {'being reverted' if order.record.state == 'ready' else order.record.state}")
    warning = reverting.warn_of_dependents(run, leaf)
    await reverting.settle_and_queue(run, order.record)
    return f"The revert of #{leaf} is in the merge queue.\n\n{warning}"


async def _remember(run: RunContext, order: Order) -> str:
    return await add_rule(run, order.command)


async def add_rule(run: RunContext, command: Command) -> str:
    return await asyncio.to_thread(remember, run.project, run.briefing.rulebook, command.argument)


async def _review(run: RunContext, order: Order) -> str:
    """On a person's pull request, `branch_review/requests.py` hears it."""
    raise UsageError(
        f"#{order.record.id} is a leaf, and every edit of a leaf is reviewed before it lands",
        "`/orchestrator review` is for a person's pull request.",
    )


VERBS = {
    "approve": Verb("approve", "lift the hold that was shown", _approve),
    "replay": Verb("replay [NOTE]", "take a stopped leaf up again, with a note for its agents", _replay),
    "skip": Verb("skip", "drop the leaf", _skip),
    "revert": Verb("revert", "undo a landed leaf", _revert),
    "remember": Verb("remember TEXT", "add a rule for all later agents", _remember),
    "review": Verb("review", "on a person's pull request, review it", _review),
}


def listing() -> str:
    lines = [f"- `/orchestrator {verb.usage}`: {verb.meaning}" for verb in VERBS.values()]
    return "\n".join(["That is no command. These are:", "", *lines])
