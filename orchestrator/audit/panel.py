"""Many agents that read one commit and write nothing: what `audit` and `verify` share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from orchestrator.audit.workflow import audit_workflow
from orchestrator.core.concurrency import gather_all
from orchestrator.core.errors import FailedClosed
from orchestrator.core.roles import Role
from orchestrator.core.settings import Project
from orchestrator.core.stored.findings import Reproduction, Vote
from orchestrator.engine.executor import Executor
from orchestrator.engine.journal import Journal, Place
from orchestrator.forge.protocol import Forge
from orchestrator.gates.reproductions import ReproductionResult
from orchestrator.git.repository import Git
from orchestrator.review.skeptics import Ballot, poll
from orchestrator.runs.context import Listener
from orchestrator.runs.preflight import PreflightSubject, require_sound_setup
from orchestrator.steps.briefing import Briefing
from orchestrator.steps.prompts import Prompts, repository_rules
from orchestrator.steps.steps import Question, Steps
from orchestrator.steps.worker import open_executor

T = TypeVar("T")


class Panel:
    """Use it from one event loop, after `begin`."""

    name: str
    commit: str

    def __init__(
        self, project: Project, git: Git, forge: Forge, journal: Journal, executor: Executor, listener: Listener
    ) -> None:
        self.project, self.git, self.journal, self._listener = project, git, journal, listener
        self.workflow = audit_workflow(project.root)
        self.warnings: list[str] = []
        briefing = Briefing(project, git, forge, lambda leaf, text: self.tell("warning", text, leaf))
        self._steps = Steps(project, git, journal, executor, Prompts(project.root), self._tell_retry, briefing.complete)
        self._rules: dict[str, str] = {}

    async def begin(self, name: str, commit: str) -> None:
        """Begin or resume a run. What failed before is asked again."""
        self.name, self.commit = name, commit
        self._rules = await asyncio.to_thread(repository_rules, self.git, commit)
        self.journal.retire([step for step in self.journal.steps(name) if step.status == "failed"])
        for warning in self.warnings:
            self.tell("warning", warning)

    def tell(self, kind: str, text: str, leaf: int | None = None) -> None:
        self._listener(self.journal.record(self.name, leaf, None, kind, text))

    def _tell_retry(self, at: Place, text: str) -> None:
        self.tell("error", f"{at.name}: {text}", at.leaf)

    async def ask(
        self,
        name: str,
        role: Role,
        template: str,
        context: Mapping[str, Any],
        values: Mapping[str, Any],
        *,
        inputs: object = None,
        leaf: int | None = None,
    ) -> dict[str, Any]:
        """A step that is known by its name, its context and its `inputs`."""
        question = Question(role, self.commit, {"rules": self._rules, **values}, [context, inputs], context, template)
        return (await self._steps.ask(Place(self.name, leaf, role, name), question)).output

    async def judge(
        self, claim: Mapping[str, Any], domain: str, leaf: int | None = None, turned_down: Sequence[object] = ()
    ) -> tuple[Vote, ...]:
        """The skeptics' votes. The claim stands if any of them confirms it."""

        async def ask(ballot: Ballot) -> dict[str, Any]:
            values = {"finding": ballot.claim, "stance": ballot.stance, "turned_down": turned_down}
            context = {"finding": ballot.claim, "domain": domain, "skeptic": ballot.skeptic}
            return await self.ask(ballot.step, "skeptic", "audit-skeptic", context, values, leaf=leaf)

        at, lazy = Place(self.name, leaf, "skeptic", claim["id"]), self.project.settings.lazy_skeptics
        return await poll(self._steps, at, self.commit, claim, self.workflow.skeptics, ask, lazy=lazy)

    async def reproduce(self, name: str, reproduction: Reproduction, leaf: int) -> ReproductionResult:
        """Run again a reproduction that has counted before."""
        at = Place(self.name, leaf, "verify", name)
        return await self._steps.reproduce(at, self.commit, reproduction, again=True)

    async def each(self, items: Iterable[T], do: Callable[[T], Awaitable[None]]) -> None:
        """Keep `calls_at_once` of them going. After an error none starts, and those in flight finish."""
        waiting = list(items)[::-1]

        async def work() -> None:
            try:
                while waiting:
                    await do(waiting.pop())
            finally:
                waiting.clear()

        await gather_all(work() for _ in range(min(len(waiting), self.project.settings.limits.calls_at_once)))


@asynccontextmanager
async def open_panel(
    project: Project, git: Git, forge: Forge, listener: Listener, roles: Iterable[Role], job: str
) -> AsyncIterator[Panel]:
    """Only one process at a time does a `job`. Nothing is written until `roles` are known to be callable."""
    executor = open_executor(project, git)
    try:
        await executor.check(roles)
        warnings = await require_sound_setup(PreflightSubject(project, git))
        with Journal(project.state_dir, write=True) as journal:
            lock = journal.lock(job)
            if not lock.take():
                raise FailedClosed(f"{job} is already being run by process {lock.holder()}", "Wait for it, or end it.")
            try:
                panel = Panel(project, git, forge, journal, executor, listener)
                panel.warnings += warnings
                yield panel
            finally:
                lock.release()
    finally:
        await executor.close()


def quotable(texts: Mapping[str, str], limit: int) -> dict[str, Any]:
    """What `files.md` needs: the files that fit in a prompt, and the names of those that the agent must open."""
    files = {}
    for path, text in texts.items():
        if len(text) <= limit:
            files[path], limit = text, limit - len(text)
    return {"files": files, "unquoted": [path for path in texts if path not in files]}
