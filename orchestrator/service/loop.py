"""The service's loop: read the settings, poll the forge, end and start runs, and note where things stand."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from orchestrator.branch_review.requests import answering
from orchestrator.core.crashes import crashed
from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import OrchestratorError, Paused, PausedUntil
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.core.stored.service import SERVICE, Served, ServiceRecord
from orchestrator.engine.budget import RunOverBudget
from orchestrator.engine.database import Damaged
from orchestrator.engine.journal import Event, Journal
from orchestrator.engine.spending import DAY_S
from orchestrator.runs.recorded import recorded
from orchestrator.service import pruning
from orchestrator.service.agenda import AUDIT, Agenda, Ending, Entry, audit_is_due, wait_after
from orchestrator.service.following import Following
from orchestrator.service.intake import Intake
from orchestrator.service.memory import Memory
from orchestrator.service.open_runs import OpenRuns, ending_of
from orchestrator.service.readiness import SettingsFile
from orchestrator.service.sitting import Sitting, name_of, signature_of
from orchestrator.service.undone import runs_with_undone_work
from orchestrator.service.voice import Voice
from orchestrator.views.status import headline

# While runs are open, this often it is asked whether there is room for another.
_BUSY_TICK_S = 0.25
_LONGEST_POLL_GAP_S = 300
_UNDONE_LOOK_S = 600


class Service:
    def __init__(self, project: Project, journal: Journal, lock: Lock, log: Callable[[Event], None], *, once: bool):
        self._project, self._journal, self._lock, self._once = project, journal, lock, once
        self._saved = journal.fact(SERVICE, ServiceRecord) or ServiceRecord(pruned_at=time.time())
        self._audited_at, self._pruned_at = self._saved.audited_at, self._saved.pruned_at
        self._voice = Voice(project, log, dict(self._saved.troubles))
        self._memory, self._file = Memory(journal), SettingsFile(project)
        self._intake = Intake(project)
        self._agenda = Agenda(project.settings.forge.poll_s, time.time())
        self._wake = asyncio.Event()
        self._open = OpenRuns(project.settings.limits.lanes, self._wake.set)
        self._following = Following(self._saved, self._agenda, self._memory, self._voice, self._open.cancel)
        self._poll_at, self._failed_polls = 0.0, 0
        self._forge_fault: OrchestratorError | None = None
        self._audit_began = 0.0
        self._undone_look_at = 0.0

    async def run(self) -> bool:
        self._begin()
        try:
            async with answering(self._answer_review_requests):
                while await self._turn():
                    await self._sleep()
                await self._answer_review_requests()
        finally:
            await self._open.close()
        await asyncio.to_thread(self._voice.close)
        return self._conclude()

    async def _answer_review_requests(self) -> None:
        if not self._forge_fault:
            await self._intake.review_requests.look(partial(self._voice.say, "reviewed"))

    def _begin(self) -> None:
        self._voice.say("start", f"serving issues labelled `{self._project.settings.serve.label}`")
        for warning in self._intake.warnings:
            self._voice.say("warning", warning)
        self._following.carry_on_unfinished()

    async def _turn(self) -> bool:
        """False once `--once` has nothing more to do."""
        self._wake.clear()
        try:
            with pausing_when_full(self._project.state_dir):
                await self._move()
                self._voice.mended(SERVICE)
                self._save()
        except Paused as error:
            if self._once:
                raise
            self._voice.trouble(SERVICE, None, error, signature_of(error), None)
            await asyncio.sleep(self._intake.gap_s)
        return bool(self._open.numbers) or not self._once

    async def _move(self) -> None:
        self._hear_journal()
        self._reap()
        if time.monotonic() >= self._poll_at or (self._once and not self._open.numbers):
            await self._reload()
            await self._poll()
            await self._look_for_undone_work()
            self._plan_audit()
        if self._may_start_after_pruning() and not self._forge_fault:
            await self._prune_if_due()
            self._start_due()

    async def _sleep(self) -> None:
        wait_s = self._poll_at - time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(wait_s, _BUSY_TICK_S) if self._open.numbers else wait_s):
                await self._wake.wait()

    async def _reload(self) -> None:
        # Refused settings may only lack a program or a file, so they are tried at each poll.
        has_changed = self._file.has_changed()
        if not has_changed and "settings" not in self._voice.troubles:
            return
        try:
            project = await asyncio.to_thread(self._file.load)
            intake = self._intake if project == self._project else Intake(project)
        except OrchestratorError as error:
            error.hint = f"{error.hint} The last good settings stay in force.".strip()
            if has_changed:
                self._voice.trouble("settings", None, error, signature_of(error), None)
            return
        self._voice.mended("settings")
        if project == self._project:
            return
        self._project = self._voice.project = project
        self._intake = intake
        self._open.pool.size = project.settings.limits.lanes
        self._agenda.poll_s = project.settings.forge.poll_s
        self._agenda.try_faults_again()
        self._open.let_leave()
        self._voice.say("settings", "the new settings are in force for each leaf that starts from now on")

    async def _poll(self) -> None:
        try:
            news = await asyncio.to_thread(self._intake.poll, self._following.labelled)
            finished = [] if news.changed == frozenset() else self._memory.finished_leaves(news.changed, time.time())
            commanded = await asyncio.to_thread(self._intake.commanded, {each.leaf: each.pulls for each in finished})
            ci_news = await asyncio.to_thread(self._intake.ci_news, self._memory.queued_pulls(self._agenda.entries))
        except Damaged:
            raise
        except Exception as error:
            self._note_failed_poll(error if isinstance(error, OrchestratorError) else crashed(error))
            return
        self._forge_fault, self._failed_polls = None, 0
        self._poll_at = time.monotonic() + self._intake.gap_s
        self._voice.mended("forge")
        with suppress(FileNotFoundError):
            os.utime(self._lock.path)
        self._agenda.hear(None if news.changed is None else news.changed | ci_news)
        for number, labelling in news.labels.items():
            self._following.hear_of_label(number, labelling)
        for each in finished:
            if each.leaf in commanded:
                self._agenda.wake(self._agenda.add(each.epic, time.time()))
        self._intake.move_past(news)

    def _note_failed_poll(self, error: OrchestratorError) -> None:
        wait_s = wait_after(self._failed_polls, self._intake.gap_s, _LONGEST_POLL_GAP_S)
        self._forge_fault, self._failed_polls = error, self._failed_polls + 1
        self._poll_at = time.monotonic() + wait_s
        self._voice.trouble("forge", None, error, signature_of(error), time.time() + wait_s)
        if not isinstance(error, Paused):
            # A new one reads its credential again.
            with suppress(OrchestratorError):
                self._intake = Intake(self._project)

    async def _look_for_undone_work(self) -> None:
        now = time.time()
        if self._forge_fault or now < self._undone_look_at:
            return
        self._undone_look_at = now + _UNDONE_LOOK_S
        landed = self._memory.recently_landed(self._project.settings.base, now)
        if not landed:
            return
        try:
            epics = await asyncio.to_thread(runs_with_undone_work, self._project, self._intake.forge, landed)
        except Exception as error:
            fault = error if isinstance(error, OrchestratorError) else crashed(error)
            self._voice.say("warning", f"cannot tell whether finished work was undone: {fault.message}")
            return
        for number in sorted(epics):
            self._voice.say("queued", "a change that it landed was undone", name_of(number))
            self._agenda.wake(self._agenda.add(number, now))

    def _hear_journal(self) -> None:
        activity = self._memory.activity()
        self._agenda.hear_of_leaves(activity.leaves)
        for number in activity.epics.difference(self._open.numbers):
            if number in self._agenda.entries or self._memory.is_unfinished(number):
                self._following.carry_on(number)

    def _plan_audit(self) -> None:
        audit_at, now = self._project.settings.serve.audit_at, time.time()
        entry = self._agenda.entries.get(AUDIT)
        if not audit_at:
            if entry and not entry.is_running:
                self._following.drop(entry)
            return
        if audit_is_due(audit_at, max(self._audited_at, self._audit_began), now):
            self._agenda.wake(self._agenda.add(AUDIT, now))

    def _may_start_after_pruning(self) -> bool:
        """Pruning waits for a moment with no run open. After a day, it makes one."""
        if self._open.numbers and time.time() > self._pruned_at + pruning.EVERY_S + DAY_S:
            self._open.let_leave()
            return False
        return True

    async def _prune_if_due(self) -> None:
        if self._open.numbers or time.time() < self._pruned_at + pruning.EVERY_S:
            return
        self._pruned_at = time.time()
        try:
            await pruning.prune(self._project, self._journal, self._pruned_at)
        except Damaged:
            raise
        except (OrchestratorError, OSError) as error:
            self._voice.say("warning", f"the state folder was not wholly pruned: {error}")
        else:
            self._voice.say("pruned", "idle worktrees, and the old transcripts and progress lines of finished work")

    def _start_due(self) -> None:
        for entry in self._agenda.due(time.time()):
            is_free = entry.number not in self._open.numbers and not self._memory.is_run_by_hand(entry.number)
            if self._open.has_room_for(entry) and is_free:
                self._start(entry)

    def _start(self, entry: Entry) -> None:
        number = entry.number
        sitting = Sitting(self._project, self._journal, self._voice, number)
        if number == AUDIT:
            self._audit_began = time.time()
        else:
            self._memory.note(number, replace(self._memory.served(number), by_label=entry.by_label))
        # Only now, since a full disk may refuse the note above.
        self._agenda.begin(entry)
        self._open.start(number, sitting, self._following.includes)

    def _reap(self) -> None:
        for number, task in self._open.reap():
            entry = self._agenda.entries.get(number)
            if not entry or not entry.is_running:
                continue
            if task.cancelled():
                entry.is_running, entry.has_news = False, True
            else:
                self._end(entry, ending_of(number, task))

    def _end(self, entry: Entry, ending: Ending) -> None:
        if isinstance(ending.halt, Damaged):
            raise ending.halt
        number, name = entry.number, name_of(entry.number)
        retry_at = self._agenda.end(entry, ending, time.time())
        if number == AUDIT and (not ending.halt or isinstance(ending.halt, RunOverBudget)):
            self._audited_at = time.time()
        if ending.halt:
            if ending.paid and isinstance(ending.halt, PausedUntil):
                self._voice.troubles.pop(name, None)
            self._voice.trouble(name, number or None, ending.halt, ending.signature, retry_at)
            return
        self._voice.mended(name)
        if number == AUDIT:
            return
        was_over, is_over = self._memory.served(number).is_over, ending.done or ending.cancelled
        self._memory.note(number, Served(entry.by_label, is_over, is_cancelled=ending.cancelled and not ending.done))
        if is_over:
            self._agenda.hear_of_leaves(None if ending.cancelled else ending.watched)
            self._following.drop(entry)
            if not was_over and (status := recorded(self._journal, number)):
                self._voice.finished(name, number, headline(status))

    def _save(self) -> None:
        entries = self._agenda.entries
        for name in self._voice.troubles.keys() - {SERVICE, "forge", "settings", *map(name_of, entries)}:
            if not self._forge_fault:
                self._voice.forget(name)
        unbegun = (entry for entry in entries.values() if entry.ending is None and not entry.is_running)
        record = ServiceRecord(
            label=self._project.settings.serve.label,
            queued=tuple(entry.number for entry in unbegun if entry.number != AUDIT),
            stopped=tuple(sorted(self._following.stopped)),
            ignored=dict(self._following.ignored),
            troubles=dict(self._voice.troubles),
            audited_at=self._audited_at,
            pruned_at=self._pruned_at,
        )
        if record != self._saved:
            self._journal.set_fact(SERVICE, record)
            self._saved = record

    def _conclude(self) -> bool:
        endings = [entry.ending or Ending() for entry in self._agenda.entries.values()]
        halts = [halt for halt in (self._forge_fault, *(ending.halt for ending in endings)) if halt]
        if halts:
            raise max(halts, key=lambda halt: halt.exit_code)
        return all(ending.done for ending in endings)
