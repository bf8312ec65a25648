"""What Claude Code and Codex have in common: a login, a stream of JSON events, and a conversation to resume."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.agents import catalog
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import BUSY, NEEDS_PERSON, Failure, Kind
from orchestrator.agents.programs.logins import Login
from orchestrator.agents.programs.run_server import RunServer, run_server
from orchestrator.agents.programs.session import Session
from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.errors import Paused, UsageError
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.sandbox import process

_INTERRUPTIONS = BUSY | NEEDS_PERSON | {Kind.QUOTA, Kind.CUT, Kind.CRASH, Kind.REJECTED}


class VendorProgram(ABC):
    login_status: tuple[str, ...]
    lent_tools: tuple[str, ...]
    """Those of ours that take the place of its own."""

    @abstractmethod
    async def work(self, job: Job, session: Session, server: RunServer | None) -> object: ...

    @abstractmethod
    def session(self, job: Job) -> Session: ...

    @abstractmethod
    def login(self, agent: AgentSettings, env: dict[str, str]) -> Login:
        """What the program needs to reach its model, given all that our environment has."""

    @abstractmethod
    def key(self, agent: AgentSettings) -> str | None:
        """The API key to use; None for the user's login."""

    async def run(self, job: Job) -> object:
        """The conversation and its edits outlast a time-out, a kill, and an interruption such as a spent quota."""
        session = self.session(job)
        await session.restore()
        try:
            output = await self._resume_or_begin(job, session)
        except (Failure, Paused) as error:
            if isinstance(error, Failure) and error.kind not in _INTERRUPTIONS:
                session.discard()
            elif job.served:
                await session.save()
            elif not job.record.load():
                session.end_conversation()
            raise
        session.discard()
        return output

    async def _resume_or_begin(self, job: Job, session: Session) -> object:
        async with run_server(job, self.lent_tools) as server, beside(session.save_each_turn()):
            if session.id:
                job.record.log("text", f"Resuming the conversation {session.id}.")
                try:
                    return await self.work(job, session, server)
                except Failure as failure:
                    if job.served or failure.kind not in (Kind.CRASH, Kind.REJECTED):
                        raise
                    job.record.log("error", f"It cannot be resumed, so a new one carries on from the files: {failure}")
                    session.end_conversation()
            return await self.work(job, session, server)

    async def probe(self, project: Project, agent: AgentSettings) -> str:
        argv = catalog.argv(project, agent)
        with TemporaryDirectory() as name:  # Away from the repository and its settings.
            folder = Path(name)
            login = self.login(agent, agent_env(project, folder))
            env = command_env(project, folder) | login.variables
            version = await process.run([*argv, "--version"], cwd=folder, env=env, timeout_s=60)
            if not version.ok:
                raise UsageError(f"{argv[0]} does not run: {version.stderr.strip()[-300:]}", "Install it again.")
            if self.key(agent) or login.settings:
                return f"{version.stdout.strip()} has a way to log in"
            status = await process.run([*argv, *self.login_status], cwd=folder, env=env, timeout_s=60)
        if not status.ok:
            raise UsageError(f"{agent.backend} is not logged in", f"Log in with {argv[0]}, or export an API key.")
        return f"{version.stdout.strip()} is logged in"


@asynccontextmanager
async def beside(helper: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Run an endless helper for the length of the block. An error in either ends both."""
    try:
        async with asyncio.TaskGroup() as tasks:
            task = tasks.create_task(helper)
            yield
            task.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


def events(hear: Callable[[dict[str, Any]], None]) -> Callable[[str], None]:
    """A reader of lines that passes on those that are JSON objects."""

    def on_line(line: str) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            return
        if isinstance(event, dict):
            hear(event)

    return on_line


def silent_exit(name: str, done: process.Finished) -> Failure:
    """The failure of a program that ended with no result. If it gave up before its first event, it would not start."""
    said = done.stderr.strip()[-500:]
    if said and not done.stdout.strip() and done.code in (1, 2):
        return Failure(Kind.REJECTED, f"{name} would not start; docs/agents.md says what it needs: {said}")
    return Failure(Kind.CRASH, f"{name} gave no result, and exit status {done.code}: {said}", bare=not said)
