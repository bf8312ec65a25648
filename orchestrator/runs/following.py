"""A run follows its epic: it reads again, and brings the records into line with what people have done meanwhile."""

import asyncio
from collections.abc import Collection, Iterable

from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import Stacks
from orchestrator.planning.epic import Epic
from orchestrator.runs.context import RunContext
from orchestrator.runs.deciding import hear_skips
from orchestrator.runs.epic_reader import EpicReading
from orchestrator.runs.observing import reconcile_all
from orchestrator.runs.store import Records


async def catch_up(run: RunContext, also: Collection[int] = (), *, poll: bool = False) -> bool:
    """Look at the forge. Returns whether the epic had changed. See `EpicReader.look` for the arguments."""
    survey = run.survey
    async with run.looking:
        closed = _closed_since(survey.epic, run.store.all())
        reading = await asyncio.to_thread(survey.reader.look, {*also, *closed}, poll=poll)
        await hear_skips(run)
        if survey.reader.has_changed:
            run.wake.set()
        # An issue that was closed and then reopened between two looks seems unchanged.
        run.records_lag |= any(leaf.state == "open" for leaf in map(reading.epic.leaves.get, closed) if leaf)
        if survey.shows(reading) and not run.records_lag:
            return False
        before, records = survey.reading, run.store.all()
        survey.adopt(reading)
        run.records_lag = run.records_lag or not _is_known(before.epic, reading.epic, records)
        _tell_news(run, before, reading)
        if run.records_lag:
            await _reconcile(run, before.epic, records)
            run.records_lag = False
        run.wake.set()
        return True


def obstacle(run: RunContext, leaf: int) -> str:
    """Why a leaf of the epic may not be worked on or landed, as of the last look. Nothing, if it may."""
    planned = run.survey.epic.leaves[leaf]
    if planned.outside:
        return "; ".join(planned.outside)
    unmet = Stacks(run.store.get).lacking(leaf, sorted(planned.needs))
    return f"waits for {_names(unmet)}, which the target lacks" if unmet else ""


def _closed_since(epic: Epic, records: Records) -> list[int]:
    """The leaves that were open at the last look, and whose records say that their issues are closed."""
    over = (each for each in records.values() if each.state == "closed" or (each.state == "landed" and each.settled))
    return [each.id for each in over if each.member and each.id in epic.leaves and epic.leaves[each.id].state == "open"]


def _is_known(before: Epic, now: Epic, records: Records) -> bool:
    """Whether all that has changed is that landed leaves were closed."""
    if before.leaves.keys() != now.leaves.keys():
        return False
    replaced = (leaf for leaf in now.leaves.values() if leaf is not before.leaves[leaf.id])
    changed = [leaf for leaf in replaced if leaf != before.leaves[leaf.id]]
    return all(leaf.state == "closed" and leaf.id in records and records[leaf.id].state == "landed" for leaf in changed)


async def _reconcile(run: RunContext, before: Epic, records: Records) -> None:
    epic = run.survey.epic
    with run.journal.db.transaction():
        for record in run.store.all().values():
            if _is_ours(run, record) and record.state == "running" and (event := _end_of_lane(epic, record)):
                run.store.apply(record.id, event)
    await asyncio.to_thread(run.survey.check_outsiders)
    # A leaf that is someone else's work is tried again only if its issue has changed.
    taken = [record.id for record in records.values() if record.member and record.state == "skipped"]
    await reconcile_all(run, but=[n for n in taken if n in epic.leaves and before.leaves.get(n) == epic.leaves[n]])
    with run.journal.db.transaction():
        for record in run.store.all().values():
            is_queued = record.state == "ready" and record.id in epic.leaves and not record.reverting
            if is_queued and _is_ours(run, record) and (reason := obstacle(run, record.id)):
                run.store.apply(record.id, events.BlockerLost(reason))
    for record in run.store.all().values():
        old = records.get(record.id)
        if old and record.member and _was_stopped(epic, old, record):
            await run.announce(record.id, record.state, record.reason)


def _is_ours(run: RunContext, record: LeafRecord) -> bool:
    return record.claim.owner == run.journal.owner


def _end_of_lane(epic: Epic, record: LeafRecord) -> events.LeafEvent | None:
    """A leaf that is no longer wanted stops at once. One with a new blocker stops before its next author."""
    leaf = epic.leaves.get(record.id)
    if leaf is None:
        return events.BlockerLost("it has left the epic")
    if leaf.state != "open":
        # One that was found already done is being closed by its own lane.
        return None if record.said.already_done else events.IssueClosed(leaf.state)
    return events.BlockerLost("; ".join(leaf.outside)) if leaf.cancelled else None


def _was_stopped(epic: Epic, old: LeafRecord, new: LeafRecord) -> bool:
    if old.state == new.state or new.id not in epic.leaves:
        return False
    was_put_back = new.state == "waiting" and old.state in ("running", "ready")
    return was_put_back or new.state == "closed" or new.presence == "reopened"


def _tell_news(run: RunContext, before: EpicReading, now: EpicReading) -> None:
    news = [f"{fault}; the run goes on with what it can read" for fault in now.faults if fault not in before.faults]
    if now.epic.cancelled and not before.epic.cancelled:
        news.append(f"epic {run.number} is {now.epic.cancelled}, so the run ends")
    if gained := now.epic.leaves.keys() - before.epic.leaves.keys():
        news.append(f"the epic has gained {_names(sorted(gained))}")
    if lost := before.epic.leaves.keys() - now.epic.leaves.keys():
        news.append(f"the epic has lost {_names(sorted(lost))}")
    known = set(before.epic.warnings)
    for text in [*news, *(warning for warning in now.epic.warnings if warning not in known)]:
        run.tell(None, "warning", text)


def _names(numbers: Iterable[int]) -> str:
    return ", ".join(f"#{number}" for number in numbers)
