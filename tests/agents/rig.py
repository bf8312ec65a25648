"""Asks agents as a run does, in real worktrees, with the scripted server behind them."""

import asyncio
from contextlib import asynccontextmanager

import msgspec

from orchestrator.agents.call import Call
from orchestrator.core.errors import Paused
from orchestrator.core.settings import Project, Settings
from orchestrator.core.usage import Usage
from orchestrator.engine.executor import AgentJob
from orchestrator.engine.transcript import Transcript
from orchestrator.git.repository import Git
from orchestrator.steps.worker import Worker
from tests.support.models import answer, in_order, use
from tests.support.models.agents import agent_settings
from tests.support.repos import git, make_repo

DONE = answer(summary="done")
CLEAN = answer(findings=[])
FIX = Call("fix", "Mend a.txt.")
REVIEW = Call("review", "Review a.txt.", " Your lens: tests.")


def lent(backend, tool):
    """The name by which a back end knows one of our tools."""
    return {"claude-code": "mcp__orchestrator__", "codex": "mcp__orchestrator."}.get(backend, "") + tool


class Ledger:
    """A meter that keeps each try's usages, and pauses after so many requests or tries."""

    def __init__(self):
        self.tries, self.ceiling = [], None
        self.requests_left = self.tries_left = 10**6

    @asynccontextmanager
    async def open(self, backend, model):
        if not self.tries_left:
            raise Paused("at the budget")
        self.tries_left -= 1
        tab = _Tab(self)
        await tab.extend()
        self.tries.append(tab.usages)
        yield tab

    @property
    def total(self):
        return sum((usage for usages in self.tries for usage in usages), Usage(cost_usd=0))


class _Tab:
    def __init__(self, ledger):
        self._ledger, self.usages = ledger, []
        self.add = self.usages.append

    async def extend(self):
        if not self._ledger.requests_left:
            raise Paused("at the budget")
        self._ledger.requests_left -= 1

    def ceiling_usd(self):
        return self._ledger.ceiling


class Rig:
    def __init__(self, folder, server):
        self.folder, self.server, self.ledger = folder, server, Ledger()
        self.root = make_repo(folder / "repo", {"a.txt": "one\ntwo\nthree\n"})
        self.requests = server.requests

    def on(self, name, agent=None, limits=None, **settings):
        """Use this back end."""
        self.name = name
        default = (agent_settings(name, self.server.url) if name else {}) | (agent or {})
        data = {"agents": {"default": default}, "limits": {"retry_wait_s": 0.01, **(limits or {})}, **settings}
        self.project = Project(
            self.root, msgspec.convert(data, Settings), self.root / "orchestrator.toml", self.folder / "state"
        )
        return self

    def script(self, *steps):
        self.server.script = in_order(*steps)

    def shell(self, command):
        """The reply that has this back end run a command."""
        return use(lent(self.name, "run"), command=command)

    def ask(self, *steps, call=FIX):
        """One call by a new worker, as after a restart. It finds the checkpoint of the last."""
        self.script(*steps)
        [outcome] = self.ask_all([call])
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def ask_all(self, calls):
        """The answers or errors of calls made at once."""
        repository = Git(self.root)
        head = repository.resolve("HEAD")

        async def ask_all():
            worker = Worker(self.project, repository)
            jobs = [AgentJob(f"job-{number}", head, call, "Edit") for number, call in enumerate(calls)]
            try:
                asking = [worker.ask(job, self.ledger, self.transcript(job.id)) for job in jobs]
                self.asking = [asyncio.create_task(call) for call in asking]
                return await asyncio.gather(*self.asking, return_exceptions=True)
            finally:
                await worker.close()

        return asyncio.run(ask_all())

    def transcript(self, name="job-0"):
        return Transcript(self.folder / f"{name}.jsonl")

    def logged(self, kind):
        return [entry["text"] for entry in self.transcript().new_entries() if entry["kind"] == kind]

    def file(self, answered, path):
        return git(self.root, "show", f"{answered.commit}:{path}")

    def changed(self, answered):
        return git(self.root, "diff", "--name-only", "HEAD", answered.commit).splitlines()
