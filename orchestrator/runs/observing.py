"""Reads the target and the issues, and has the store apply what is new in them, whoever did it."""

import asyncio
from collections.abc import Collection

from msgspec.structs import replace

from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext
from orchestrator.runs.members import note_members
from orchestrator.tracking import reconcile


async def observe(run: RunContext) -> str:
    """Note what has landed on the target, and what has been taken back. Returns the target's head."""
    before = run.store.all()
    head = await asyncio.to_thread(run.target.head)
    landings = await asyncio.to_thread(run.survey.landings, head, before)
    await asyncio.to_thread(run.survey.check_outsiders, head)
    news = []
    with run.journal.db.transaction():
        for record in run.store.all().values():
            if record.id not in landings or _has_moved_on(before.get(record.id), record):
                continue
            if not (leaf := run.survey.epic.leaves.get(record.id)):
                continue
            issue = "closed" if record.state == "closed" else leaf.state
            if event := reconcile.on_target(record, landings[record.id], issue):
                after = run.store.apply(record.id, event)
                news += [] if isinstance(event, events.Rebased) else [after]
    for record in news:
        await run.announce(record.id, record.state, f"{landings[record.id].commit[:12]} on {run.target.name}")
    return head


async def reconcile_all(run: RunContext, but: Collection[int] = ()) -> None:
    """Make the records say what the epic and the target's history say."""
    survey, before = run.survey, run.store.all()
    # Another process may have closed or reopened these since the epic was read.
    await asyncio.to_thread(survey.refresh, [number for number in before if _is_at_odds(run, before[number])])
    landings = await asyncio.to_thread(survey.landings, None, before)
    with run.journal.db.transaction():
        records = run.store.all()
        for number in records.keys() - survey.epic.leaves.keys():
            run.store.apply(number, events.Unlisted())
        for number, leaf in survey.epic.leaves.items():
            record = records.get(number) or LeafRecord(run.number, number)
            if number in but or (number in records and _has_moved_on(before.get(number), record)):
                continue
            news = reconcile.reconcile(record, reconcile.Sighting(leaf, landings.get(number))).news
            if events.NumberReused() in news:
                run.journal.retire(run.journal.steps(run.name, number))
            if news or number not in records:
                run.store.apply(number, *news)
        note_members(run.journal, survey.epic)
        title, target, repo = survey.epic.title, run.target.name, run.forge.repo
        run.store.change_epic(lambda epic: replace(epic, title=title, target=target, repo=repo))
    for record in run.store.all().values():
        if record.state == "ready" and record.on_target.reverted_by:
            await _start_over_if_pruned(run, record)


async def _start_over_if_pruned(run: RunContext, record: LeafRecord) -> None:
    """We keep no ref to a change once it has landed, so git may have pruned it by the time it is to land again."""
    if record.change is None:
        return
    commit = await asyncio.to_thread(run.git.resolve, record.change.commit)
    if commit is not None:
        return
    with run.journal.db.transaction():
        if run.store.get(record.id) != record:
            return
        run.store.retire_work(record.id)
        run.store.apply(record.id, events.WorkRemoved())
    run.tell(record.id, "warning", "git has pruned its reviewed change, so it is implemented again")


def _has_moved_on(before: LeafRecord | None, now: LeafRecord) -> bool:
    """Whether a landing or a revert was recorded while we read git, so that our reading may be the older one."""

    def standing(record: LeafRecord) -> object:
        return record.stands, record.on_target.commit, record.on_target.reverted_by, record.settled

    return before is None or standing(before) != standing(now)


def _is_at_odds(run: RunContext, record: LeafRecord) -> bool:
    leaf = run.survey.epic.leaves.get(record.id)
    if not leaf or record.state not in ("landed", "reverted") or not record.settled:
        return False
    should_be_open = record.state == "reverted" and not record.left_closed
    return should_be_open != (leaf.state == "open")
