"""What a run asks about a leaf's issue while it works on it."""

import asyncio
import re

from msgspec.structs import replace

from orchestrator.changes.stopping import Withdrawn
from orchestrator.core.issues import Brief, Issue, is_same_issue
from orchestrator.core.stored.findings import Finding
from orchestrator.engine.journal import digest
from orchestrator.leaf.findings import debts_of
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext


def text_digest(issue: Issue) -> str:
    """What an issue asks for. Ticking a box or rewrapping a line does not change it."""
    return digest([issue.title.split(), re.sub(r"\[[xX]\]", "[ ]", issue.body).split()])[:16]


async def read_issue(run: RunContext, leaf: int) -> Brief:
    """The issue as it is now, if it is still ours to resolve."""
    brief = await asyncio.to_thread(run.forge.brief, leaf)
    if brief.issue.state != "open" or brief.taken:
        raise Withdrawn(brief.issue.state, brief.taken)
    return brief


def owed_elsewhere(run: RunContext, issue: Issue) -> list[Finding]:
    """The findings that were confirmed for this issue under other epics, but for those deferred when it landed."""
    others = [record for record in run.store.in_other_epics(issue.number) if _is_of(record, issue)]
    return [replace(debt, due_round=1) for record in others for debt in debts_of(record)]


def missing_blockers(run: RunContext, record: LeafRecord) -> list[int]:
    """The leaves that it needs and that are not met, as of the last look: undone, reopened, or named only since."""
    blockers = [run.store.get(number) for number in record.needs]
    return [blocker.id for blocker in blockers if not (blocker.stands or blocker.released)]


def _is_of(record: LeafRecord, issue: Issue) -> bool:
    """A hosted forge never uses a number again."""
    if issue.url or record.title == issue.title:
        return True
    return is_same_issue(record.identity, issue.identity, same_epic=False)
