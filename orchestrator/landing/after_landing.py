"""What follows a landing or a revert: a look at the target, the follow-up issue, closing or reopening, tidying.

All of it is safe to repeat, so a kill loses none.
"""

import asyncio
import dataclasses
from functools import partial

from msgspec.structs import replace

from orchestrator.changes import branches
from orchestrator.changes.setting_aside import setting_aside
from orchestrator.core.errors import StepFailed
from orchestrator.forge.protocol import LandingNotes
from orchestrator.landing.close_umbrellas import Closer
from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.gating import TargetRed, check_target
from orchestrator.runs.observing import observe
from orchestrator.runs.status_comment import update_status_comment
from orchestrator.runs.store import Records
from orchestrator.views import posts


class AfterLanding:
    def __init__(self, run: RunContext, closer: Closer) -> None:
        self._run, self._closer = run, closer
        self.refused = closer.refused

    def due(self, records: Records) -> bool:
        return bool(self._unfinished(records)) or self._closer.due(records)

    async def finish(self) -> None:
        run = self._run
        for leaf in self._unfinished(run.store.all()):
            async with run.locked_target():
                if _is_unfinished(record := run.store.get(leaf)):
                    await self._finish_one(record)
        await self._closer.close()

    async def _finish_one(self, record: LeafRecord) -> None:
        run = self._run
        commit = record.on_target.reverted_by if record.state == "reverted" else record.on_target.commit
        is_our_change = record.change is not None and record.reverting == (record.state == "reverted")
        is_ours = is_our_change and record.presence != "gone"
        # The verdict is known already, unless the forge merged it onto a target that had moved.
        was_red = is_ours and commit and await check_target(run, commit, record.id)
        async with setting_aside(run, record.id):
            try:
                await _update_issues_and_tidy(run, record)
            except StepFailed as error:
                self.refused[record.id] = StepFailed(f"#{record.id} is {record.state}, but {error.message}", error.hint)
        if was_red:
            head = await observe(run)
            if failure := await check_target(run, head):
                raise TargetRed(run, head, failure)

    def _unfinished(self, records: Records) -> list[int]:
        left_alone = self.refused.keys() | self._run.set_aside.keys()
        return [leaf for leaf, record in records.items() if _is_unfinished(record) and leaf not in left_alone]


def _is_unfinished(record: LeafRecord) -> bool:
    return record.member and record.state in ("landed", "reverted") and not record.settled


async def _update_issues_and_tidy(run: RunContext, record: LeafRecord) -> None:
    if record.state == "reverted":
        await reopen(run, record.id, itself=not record.left_closed)
    else:
        await _close(run, record)
    if record.change:
        await _tidy(run, record, record.change.commit)
    with run.journal.db.transaction():
        if run.store.get(record.id).state == record.state:
            run.store.apply(record.id, events.Settled())
    await post_status(run)


async def _close(run: RunContext, record: LeafRecord) -> None:
    if record.remaining:
        number = await asyncio.to_thread(_file_follow_up, run, record)
        run.store.apply(record.id, events.Deferred(number))
        run.tell(record.id, "deferred", f"filed #{number}: {'; '.join(finding.title for finding in record.remaining)}")
    if record.on_target.commit and isinstance(run.forge, LandingNotes):
        await asyncio.to_thread(run.forge.note_landing, record.id, record.on_target.commit)
    await asyncio.to_thread(run.forge.close, record.id)


def _file_follow_up(run: RunContext, record: LeafRecord) -> int:
    leaf = run.survey.epic.leaves.get(record.id)
    draft = posts.deferred_issue(record, leaf.parent if leaf else run.number)
    # A follow-up is known by its findings: its key may be another, and filing it again only completes its links.
    for key, issue in run.forge.filed(f"deferred:{record.id}:").items():
        if issue.title == draft.title and all(posts.headline(finding) in issue.body for finding in record.remaining):
            draft = dataclasses.replace(draft, key=key)
    return run.forge.file(draft)


async def _tidy(run: RunContext, record: LeafRecord, commit: str) -> None:
    if f"leaf-{record.id}" in run.worktrees.kept():
        await run.worktrees.drop(f"leaf-{record.id}")
    await asyncio.to_thread(run.target.withdraw, record.branch)
    await run.executor.tidy(record.id)
    if await asyncio.to_thread(run.git.resolve, commit):
        await asyncio.to_thread(branches.tidy, run.git, record, commit)


async def reopen(run: RunContext, leaf: int, *, itself: bool) -> None:
    """Reopen the umbrellas above a leaf that is not done after all, and if asked its own issue."""
    numbers = [umbrella.id for umbrella in run.survey.epic.umbrellas.values() if leaf in umbrella.leaves]
    numbers = [leaf, *numbers] if itself else numbers
    for number in numbers:
        await asyncio.to_thread(run.forge.reopen, number)
    await asyncio.to_thread(run.survey.refresh, numbers)
    run.store.change_epic(lambda epic: replace(epic, closed=False, outlook=""))


async def post_status(run: RunContext) -> None:
    # Without a pull request there is no comment, and reading every call of the epic would be in vain.
    if any(record.url for record in run.store.all().values()):
        await update_status_comment(run.journal, run.forge, run.number, partial(run.tell, None, "warning"))
