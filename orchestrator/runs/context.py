"""One process's hold on an epic: what the coordinator, the lanes and the merge loop share."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from orchestrator.bus.crew import Crew, bus_dir
from orchestrator.core.crashes import bug_signature, crashed
from orchestrator.core.errors import OrchestratorError
from orchestrator.engine.executor import Executor
from orchestrator.engine.journal import Event, Journal, Place, digest
from orchestrator.leaf.events import NewsKind
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs import waiting
from orchestrator.runs.store import Store, run_name
from orchestrator.runs.survey import Survey
from orchestrator.steps.briefing import Briefing
from orchestrator.steps.prompts import Prompts
from orchestrator.steps.steps import Steps
from orchestrator.steps.worker import open_executor
from orchestrator.steps.workflow import leaf_workflow
from orchestrator.tracking.commit_style import commit_style
from orchestrator.workspace.worktrees import Worktrees

Listener = Callable[[Event], None]

_LOCK_POLL_S = 0.05


class RunSetup:
    """What a run needs before it has a journal. It checks the user's prompts and workflow, and writes nothing."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.workflow = leaf_workflow(survey.project.root)
        self.commit_style = commit_style(survey.project.settings, survey.git)
        self.prompts = Prompts(survey.project.root)
        self.executor: Executor = open_executor(survey.project, survey.git)


class RunContext:
    """Use it from one event loop. Git, the forge and the bus block, so they are called in threads."""

    def __init__(self, setup: RunSetup, journal: Journal, listener: Listener) -> None:
        self.survey = survey = setup.survey
        self.workflow = setup.workflow
        self.executor = setup.executor
        self.journal = journal
        self.project = survey.project
        self.settings = survey.project.settings
        self.git = survey.git
        self.forge = survey.forge
        self.target = survey.target
        self.number = survey.epic.number
        self.name = run_name(self.number)
        self.commit_style = setup.commit_style
        self.store = Store(journal, self.number)
        self.briefing = Briefing(self.project, self.git, self.forge, self._warn)
        self.steps = Steps(
            self.project, self.git, journal, setup.executor, setup.prompts, self._tell_retry, self.briefing.complete
        )
        self.worktrees = Worktrees(self.project, self.git)
        self.wake = asyncio.Event()
        """Set when something has happened that the coordinator should look at."""
        self.looking = asyncio.Lock()
        """Held during a look at the epic."""
        self.records_lag = False
        """Whether the epic has changed and the records are still to follow. No leaf starts meanwhile."""
        self.epic_changes_heard = 0
        """The reader's `epic_changes` when the decisions in the epic's comments were last read."""
        self.commanded: set[int] = set()
        """Leaves on which a command in a comment was seen, and is still to be carried out. No leaf starts meanwhile."""
        self.set_aside: dict[int, OrchestratorError] = {}
        """Leaves that cannot go on in this run, though they have not failed. The others do."""
        self._told_bugs: set[str] = set()
        self._listener = listener
        loop = asyncio.get_running_loop()

        def warn(text: str) -> None:
            loop.call_soon_threadsafe(self.tell, None, "warning", text)

        self.crew = Crew(bus_dir(self.project), self.number, warn)

    def tell(self, leaf: int | None, kind: NewsKind, text: str, lane: int | None = None) -> None:
        self._listener(self.journal.record(self.name, leaf, lane, kind, text))

    def tell_of_bug(self, bug: Exception) -> None:
        """For one that stops nothing. It gets one crash log, however often it is met."""
        if bug_signature(bug) not in self._told_bugs:
            self._told_bugs.add(bug_signature(bug))
            self.tell(None, "warning", crashed(bug).message)

    def _warn(self, leaf: int | None, text: str) -> None:
        self.tell(leaf, "warning", text)

    def _tell_retry(self, at: Place, text: str) -> None:
        self.tell(at.leaf, "error", f"{at.name}: {text}")

    async def announce(self, leaf: int, kind: NewsKind, text: str) -> None:
        """Tell the person, and whoever is on the bus."""
        self.tell(leaf, kind, text)
        self.wake.set()
        await asyncio.to_thread(self.crew.report, kind, leaf, text)

    def command(self, verb: str, leaf: int | None = None) -> str:
        return f"orchestrator {verb} {self.name}{'' if leaf is None else f' {leaf}'}"

    def explain_waits(self) -> dict[int, LeafRecord]:
        """The epic's leaves, each waiting one left with a reason that stays true after this process has gone."""
        with self.journal.db.transaction():
            records = self.store.all()
            if not self.records_lag:
                for number, event in waiting.explain(self.survey.epic, records, self.store.leases_elsewhere()).items():
                    records[number] = self.store.apply(number, event)
        return {number: record for number, record in records.items() if record.member}

    def locked_target(self) -> AbstractAsyncContextManager[None]:
        """Merge loops take turns, one landing at a time."""
        return self.locked(f"target-{digest(self.target.name)[:16]}")

    @asynccontextmanager
    async def locked(self, name: str) -> AsyncIterator[None]:
        """Against all processes on the repository."""
        lock = self.journal.lock(name)
        while not lock.take():
            await asyncio.sleep(_LOCK_POLL_S)
        try:
            yield
        finally:
            lock.release()
