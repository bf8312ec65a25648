"""What a run asks about a leaf's issue while it works on it."""

import asyncio
import dataclasses
import re
from collections.abc import Collection

from msgspec.structs import replace

from orchestrator.changes.listening import waiting_commands
from orchestrator.changes.stopping import MustWait, Withdrawn
from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.issues import Brief, Issue, is_same_issue
from orchestrator.core.stored.findings import Finding
from orchestrator.engine.journal import digest
from orchestrator.leaf.findings import debts_of
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.planning.epic import Epic
from orchestrator.runs.context import RunContext
from orchestrator.runs.following import catch_up, obstacle


def text_digest(issue: Issue) -> str:
    """What an issue asks for. Ticking a box or rewrapping a line does not change it."""
    return digest([issue.title.split(), re.sub(r"\[[xX]\]", "[ ]", issue.body).split()])[:16]


async def read_issue(run: RunContext, leaf: int) -> Brief:
    """The issue as it is now, if it is still ours to resolve."""
    brief = await asyncio.to_thread(run.forge.brief, leaf)
    ours = await asyncio.to_thread(run.survey.reader.shared.as_ours, [brief.issue])
    brief = dataclasses.replace(brief, issue=ours[leaf])
    if brief.issue.state != "open" or brief.taken:
        raise Withdrawn(brief.issue.state, brief.taken)
    return brief


async def require_wanted(run: RunContext, leaf: int) -> Brief:
    """Before a payment or a landing: read the epic again, and raise unless this leaf may go on. Returns its issue."""
    await _look(run, leaf, _decisive_for(run.survey.epic, leaf))
    try:
        brief = await read_issue(run, leaf)
    except (StepFailed, UsageError):
        # It may have been deleted, or be half written.
        await _look(run, leaf, [leaf])
        raise
    if run.survey.reader.differs(brief.issue):
        await _look(run, leaf, [leaf])
    if commands := waiting_commands(run, brief):
        run.commanded.add(leaf)
        raise MustWait(f"waits until {commands[0].comment.author}'s command is carried out")
    return brief


async def _look(run: RunContext, leaf: int, also: Collection[int]) -> None:
    await catch_up(run, also)
    run.store.own(leaf)
    if leaf not in run.survey.epic.leaves:
        raise MustWait("it has left the epic")
    if reason := obstacle(run, leaf):
        raise MustWait(reason)


def _decisive_for(epic: Epic, leaf: int) -> list[int]:
    """The umbrellas above a leaf, and the blockers that it names."""
    above = [umbrella.id for umbrella in epic.umbrellas.values() if leaf in umbrella.leaves]
    return [*above, *epic.leaves[leaf].blocked_by] if leaf in epic.leaves else []


def owed_elsewhere(run: RunContext, issue: Issue) -> list[Finding]:
    """The findings that were confirmed for this issue under other epics, but for those deferred when it landed."""
    others = [record for record in run.store.in_other_epics(issue.number) if _is_of(record, issue)]
    return [replace(debt, due_round=1) for record in others for debt in debts_of(record)]


def missing_blockers(run: RunContext, record: LeafRecord, ahead: Collection[int]) -> list[int]:
    """The leaves that it needs or stands on, and that are neither done nor `ahead` of it, as of the last look."""
    stacks = Stacks(run.store.get)
    return [*stacks.lacking(record.id, record.needs), *(n for n in stacks.under(record.id) if n not in ahead)]


def _is_of(record: LeafRecord, issue: Issue) -> bool:
    """A hosted forge never uses a number again."""
    if issue.url or record.title == issue.title:
        return True
    return is_same_issue(record.identity, issue.identity, same_epic=False)
