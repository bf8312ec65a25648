"""Acts on the commands in comments. Each acts once: our reply on the forge says that it has.

Between the act and the reply, the journal does.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from orchestrator.changes.listening import outcome_key
from orchestrator.core.comments import Command, commands_in
from orchestrator.core.errors import FailedClosed, StepFailed, UsageError
from orchestrator.core.issues import marks
from orchestrator.forge.protocol import OpenProposals
from orchestrator.forge.talk import Posted
from orchestrator.leaf.holds import HoldKind, kind_of
from orchestrator.runs.context import RunContext
from orchestrator.steering import reverting, verbs, waiving
from orchestrator.steering.forge_queue import leave_forge_queue
from orchestrator.steering.verbs import Order
from orchestrator.views import stop_posts

_EDITED = "An edited comment commands nothing, since anyone with write access may have edited it. Write a new one."
_BOUND_TO_CONTENT = (HoldKind.BLOCKING, HoldKind.PROTECTED, HoldKind.UNTRUSTED, HoldKind.EDITED)


Act = Callable[[Command, int], Awaitable[str]]
"""Carries out a known command, given its place in the talk. It returns the reply, or raises why not."""


async def obey(run: RunContext, leaf: int, talk: Sequence[Posted]) -> None:
    async def act(command: Command, place: int) -> str:
        order = Order(command, run.store.get(leaf), talk[place].on, talk[:place])
        return await verbs.VERBS[command.verb].act(run, order)

    await answer_commands(run, leaf, talk, act)
    await _keep_approval(run, leaf, talk)
    await _keep_revert(run, leaf, talk)


async def answer_commands(run: RunContext, number: int, talk: Sequence[Posted], act: Act) -> None:
    """`number` is a leaf or an umbrella."""
    leaf = None if number in run.survey.epic.umbrellas and number not in run.survey.epic.leaves else number
    replied = {key for posted in talk for key in marks(posted.comment.body)}
    for place, posted in enumerate(talk):
        for command in commands_in(posted.comment):
            if command.key in replied:
                continue
            key = outcome_key(number, command)
            if (reply := run.journal.fact(key, str)) is None:
                if leaf:
                    await leave_forge_queue(run, leaf)
                reply = _EDITED if posted.edited else await _outcome(run, leaf, command, place, act)
                run.journal.set_fact(key, reply)
            text = stop_posts.reply(command, reply, run.project)
            try:
                await asyncio.to_thread(run.forge.comment, posted.on, command.key, text)
            except StepFailed as error:
                run.tell(leaf, "warning", f"`/orchestrator {command.verb}` got no reply: {error.message}")


async def _outcome(run: RunContext, leaf: int | None, command: Command, place: int, act: Act) -> str:
    if command.verb not in verbs.VERBS:
        return verbs.listing()
    try:
        return await act(command, place)
    except (UsageError, FailedClosed, StepFailed) as error:
        run.tell(leaf, "warning", f"{command.comment.author}'s `{command.verb}` failed: {error.message}")
        return f"Not done: {error.message}. {error.hint}"


async def _keep_approval(run: RunContext, leaf: int, talk: Sequence[Posted]) -> None:
    """After the state folder was lost, the same content is held again. Its approval is still on the forge."""
    record = run.store.get(leaf)
    if record.state != "held" or not record.stop.holds:
        return
    if not all(kind_of(key) in _BOUND_TO_CONTENT for key in record.stop.holds):
        return
    approved = _approved_in(talk)
    if record.steering.replays:
        approved = _without_findings(approved)
    if approved.issuperset(stop_posts.subjects(record)):
        with suppress(UsageError, FailedClosed):
            await waiving.approve(run, record)


def _approved_in(talk: Sequence[Posted]) -> set[str]:
    """Each `approve` covers the last hold that was shown before it."""
    shown: set[str] = set()
    approved: set[str] = set()
    for posted in talk:
        shown = set(stop_posts.subjects_in(posted.comment.body)) or shown
        for command in [] if posted.edited else commands_in(posted.comment):
            if command.verb == "approve":
                approved |= shown
            elif command.verb in ("replay", "revert"):
                shown, approved = _without_findings(shown), _without_findings(approved)
    return approved


def _without_findings(subjects: set[str]) -> set[str]:
    """Another attempt may mend a finding, so its approval lapses."""
    return {subject for subject in subjects if not subject.startswith(stop_posts.FINDING)}


async def _keep_revert(run: RunContext, leaf: int, talk: Sequence[Posted]) -> None:
    """After the state folder was lost, only its open pull request says that a revert is under way."""
    record, place = run.store.get(leaf), _last_given("revert", talk)
    if place is None or record.state != "landed" or record.reason or not isinstance(run.target, OpenProposals):
        return
    if stop_posts.has_failure(talk[place:]):
        return
    if await asyncio.to_thread(run.target.still_open, [f"orchestrator/revert-{leaf}"]):
        await reverting.settle_and_queue(run, record)


def _last_given(verb: str, talk: Sequence[Posted]) -> int | None:
    for place, posted in reversed(list(enumerate(talk))):
        if not posted.edited and any(command.verb == verb for command in commands_in(posted.comment)):
            return place
    return None
