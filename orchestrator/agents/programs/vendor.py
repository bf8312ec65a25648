"""What Claude Code and Codex have in common: a login, a stream of JSON events, and no conversation to resume."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.agents import catalog
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import BUSY, NEEDS_PERSON, Failure, Kind
from orchestrator.core.errors import OrchestratorError, Paused, UsageError
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.workspace import process
from orchestrator.workspace.environment import agent_env, command_env

_INTERRUPTIONS = BUSY | NEEDS_PERSON | {Kind.CUT}
_CARRY_ON = "\n\nAn earlier attempt at this was interrupted. Its unfinished edits are in the files: carry on from them."


class VendorProgram(ABC):
    own_variables: str
    """A pattern for the names of the credentials that the program may see."""
    login_status: tuple[str, ...]

    @abstractmethod
    async def work(self, job: Job, prompt: str) -> object: ...

    @abstractmethod
    def key(self, agent: AgentSettings) -> str | None:
        """The API key to use; None for the user's login."""

    async def run(self, job: Job) -> object:
        """Edits outlast an interruption that is no fault of theirs, such as a subscription's limit."""
        restored = await _restore(job)
        try:
            return await self.work(job, job.prompt + _CARRY_ON * restored)
        except (Failure, Paused) as error:
            interrupted = isinstance(error, Paused) or error.kind in _INTERRUPTIONS
            if interrupted and job.served and not job.call.read_only:
                job.record.save({"unfinished": await job.site.snapshot()})
            raise

    def environment(self, project: Project, cwd: Path) -> dict[str, str]:
        own = {name: value for name, value in agent_env(project, cwd).items() if re.match(self.own_variables, name)}
        return command_env(project, cwd) | own

    async def probe(self, project: Project, agent: AgentSettings) -> str:
        argv = catalog.argv(project, agent)
        with TemporaryDirectory() as folder:  # Away from the repository and its settings.
            env = self.environment(project, Path(folder))
            version = await process.run([*argv, "--version"], cwd=Path(folder), env=env, timeout_s=60)
            if not version.ok:
                raise UsageError(f"{argv[0]} does not run: {version.stderr.strip()[-300:]}", "Install it again.")
            if self.key(agent):
                return f"{version.stdout.strip()} has an API key; no request was made"
            status = await process.run([*argv, *self.login_status], cwd=Path(folder), env=env, timeout_s=60)
        if not status.ok:
            raise UsageError(f"{agent.backend} is not logged in", f"Log in with {argv[0]}, or export an API key.")
        return f"{version.stdout.strip()} is logged in; no request was made"


async def _restore(job: Job) -> bool:
    if not (snapshot := (job.record.load() or {}).get("unfinished")):
        return False
    try:
        await job.site.reset(snapshot)
    except OrchestratorError as error:
        job.record.log("error", f"Starting afresh, since the unfinished edits are gone: {error}")
        await job.site.reset()
        return False
    return True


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
    """The failure of a program that ended with no result. If it refuses our options, it would for every call."""
    said = done.stderr.strip()[-500:]
    if re.search(
        r"unknown (option|configuration field)|unexpected argument|sandbox.*(required|unavailable)", said, re.I
    ):
        return Failure(Kind.MISCONFIGURED, f"{name} would not start; docs/agents.md says what it needs: {said}")
    return Failure(Kind.CRASH, f"{name} gave no result, and exit status {done.code}: {said}")
