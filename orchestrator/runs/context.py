"""One process's hold on an epic: what every flow of it shares."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from orchestrator.bus.crew import Crew, bus_dir
from orchestrator.engine.executor import Executor
from orchestrator.engine.journal import Event, Journal, Place, digest
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.runs import reconcile
from orchestrator.runs.store import Leaves, run_name
from orchestrator.runs.survey import Survey
from orchestrator.steps.prompts import Prompts
from orchestrator.steps.steps import Steps
from orchestrator.steps.worker import open_executor
from orchestrator.steps.workflow import leaf_workflow
from orchestrator.workspace.worktrees import Worktrees

Listener = Callable[[Event], None]

_LOCK_POLL_S = 0.05


class RunSetup:
    """What a run needs before it has a journal. It checks the user's prompts and workflow, and writes nothing."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.workflow = leaf_workflow(survey.project.root)
        self.prompts = Prompts(survey.project.root)
        self.executor: Executor = open_executor(survey.project, survey.git)


class RunContext:
    """Use it from one event loop. Git, the forge and the bus block, so flows call them in threads."""

    def __init__(self, setup: RunSetup, journal: Journal, listener: Listener) -> None:
        self.survey, self.workflow, self.journal = setup.survey, setup.workflow, journal
        self.project, self.git = self.survey.project, self.survey.git
        self.forge, self.target = self.survey.forge, self.survey.target
        self.settings, self.executor = self.project.settings, setup.executor
        self.number = self.survey.epic.number
        self.name = run_name(self.number)
        self.leaves = Leaves(journal, self.number)
        self.steps = Steps(self.project, self.git, journal, setup.executor, setup.prompts, self._tell_retry)
        self.worktrees = Worktrees(self.project, self.git)
        self.wake = asyncio.Event()
        """Set when something has happened that the coordinator should look at."""
        self._listener = listener
        loop = asyncio.get_running_loop()

        def warn(text: str) -> None:
            loop.call_soon_threadsafe(self.tell, None, "warning", text)

        self.crew = Crew(bus_dir(self.project), self.number, warn)

    def tell(self, leaf: int | None, kind: str, text: str, lane: int | None = None) -> None:
        self._listener(self.journal.record(self.name, leaf, lane, kind, text))

    def _tell_retry(self, at: Place, text: str) -> None:
        self.tell(at.leaf, "error", f"{at.name}: {text}")

    async def announce(self, leaf: int, kind: str, text: str) -> None:
        """Tell the person, and whoever is on the bus."""
        self.tell(leaf, kind, text)
        self.wake.set()
        await asyncio.to_thread(self.crew.report, kind, leaf, text)

    def command(self, verb: str, leaf: int | None = None) -> str:
        return f"orchestrator {verb} {self.name}{'' if leaf is None else f' {leaf}'}"

    def note_epic(self, **changes: Any) -> EpicRecord:
        with self.journal.db.transaction():
            known = {"title": self.survey.epic.title, "target": self.target.name, "repo": self.forge.repo}
            record = replace(self.leaves.epic() or EpicRecord(self.number, "", ""), **known, **changes)
            self.journal.set_fact(self.name, record)
        return record

    async def reconcile(self) -> None:
        """Make the rows say what the epic and the target's history say."""
        before = self.leaves.all()
        landings = await asyncio.to_thread(self.survey.landings)
        with self.journal.db.transaction():
            rows = self.leaves.all()
            fresh = reconcile.reconcile(self.survey.epic, rows, landings, before)
            self.leaves.save(row for row in fresh.values() if row != rows.get(row.id))
            self.note_epic()

    def explain_waits(self) -> dict[int, LeafRecord]:
        """Leave each waiting leaf with a reason that stays true after this process has gone."""
        with self.journal.db.transaction():
            rows = self.leaves.all()
            fresh = reconcile.explained(self.survey.epic, rows, self.leaves.leases_elsewhere())
            self.leaves.save(row for row in fresh.values() if row != rows[row.id])
        return {number: row for number, row in fresh.items() if row.member}

    @asynccontextmanager
    async def locked_target(self) -> AsyncIterator[None]:
        """Merge loops take turns, one landing at a time."""
        lock = self.journal.lock(f"target-{digest(self.target.name)[:16]}")
        while not lock.take():
            await asyncio.sleep(_LOCK_POLL_S)
        try:
            yield
        finally:
            lock.release()
