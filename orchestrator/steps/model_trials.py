"""One small paid call to each model, as a wave on this machine would make it, in a repository of one file."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from orchestrator.agents.call import Call, Meter, Tab
from orchestrator.agents.catalog import BACKENDS
from orchestrator.core.errors import OrchestratorError
from orchestrator.core.roles import ROLE_TABLE, Role
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.settings import AgentSettings, Limits, Project, Settings
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import DOCTOR, USD, DayOverBudget
from orchestrator.engine.executor import AgentJob
from orchestrator.engine.home_budget import HomeMeter
from orchestrator.forge.protocol import Check
from orchestrator.git.direct import init_repository
from orchestrator.steps.worker import Worker

_PROMPT = (
    "This is a test of your tools, and there is nothing to mend. Use one tool to read `word.txt` in the current folder."
    " Change nothing. Then answer: put its word in each text that the answer requires, and leave lists empty."
)
# Two turns are needed. The rest is for a model that looks around first, or that needs a turn for the typed answer.
_MOST_TURNS = 6
_MOST_S = 300


def agents_to_try(project: Project, roles: Collection[Role]) -> dict[AgentSettings, Role]:
    """A program or a class of the user's own is never called, since we cannot know what it would do or cost."""
    tried: dict[AgentSettings, Role] = {}
    for role in (role for role in ROLE_TABLE if role in roles):
        agent = project.settings.agent(role)
        if agent.backend in BACKENDS.keys() - {"command"}:
            for model in [agent.model, *filter(None, [agent.fallback_model])]:
                tried.setdefault(replace(agent, model=model, fallback_model=None, max_turns=_MOST_TURNS), role)
    return tried


async def try_models(project: Project, roles: Collection[Role], tab: Tab | None = None) -> AsyncIterator[Check]:
    """The calls count against the daily budget in this project's journal. A worker has none, and bills a `tab`."""
    for agent, role in agents_to_try(project, roles).items():
        yield await _trial(project, agent, role, tab)


def over_budget(name: str, error: DayOverBudget) -> Check:
    remedy = "Run `doctor` again after 00:00 UTC, or raise [limits] daily_budget_usd."
    return Check(name, "warning", f"it was not tried out, since {error.message}", remedy)


async def _trial(project: Project, agent: AgentSettings, role: Role, tab: Tab | None) -> Check:
    name, trial = f"agents ({agent.model or agent.backend})", _Trial(tab)
    call = Call(role, _PROMPT)
    meter: Meter = trial
    if tab is None and project.settings.limits.daily_budget_usd is not None:
        meter = HomeMeter(trial, project, call, DOCTOR)
    try:
        async with asyncio.timeout(_MOST_S):
            await _ask(project, agent, call, meter, trial)
    except DayOverBudget as error:
        return over_budget(name, error)
    except (OrchestratorError, TimeoutError):
        if not trial.error and not trial.tries:
            raise
        said = trial.error or f"no answer in {_MOST_S} s"
        remedy = f"Check the settings of the role `{role}`, its key and its server. See docs/agents.md."
        return Check(name, "failed", f"{said} ({trial.cost})", remedy)
    if not trial.used_tool:
        remedy = "Agents work through tools. Check that this model and its server can call them."
        return Check(name, "warning", f"it gave a typed answer, but called no tool ({trial.cost})", remedy)
    return Check(name, "ok", f"it called a tool and gave a typed answer ({trial.cost})")


async def _ask(project: Project, agent: AgentSettings, call: Call, meter: Meter, trial: "_Trial") -> None:
    theirs = project.settings
    settings = Settings(
        sandbox=theirs.sandbox,
        forge=theirs.forge,
        workspace=replace(theirs.workspace, setup=(), copy=()),
        agents=theirs.agents | {"default": agent, call.role: agent},
        prices=theirs.prices,
        limits=Limits(retry_wait_s=min(theirs.limits.retry_wait_s, 1)),
    )
    with TemporaryDirectory(prefix="orchestrator-doctor-") as folder:
        git = init_repository(Path(folder, "repository"), "--template=")
        git.run("config", "commit.gpgSign", "false")
        blob = git.run("hash-object", "-w", "--stdin", stdin="quince\n")
        commit = git.commit(git.run("mktree", stdin=f"100644 blob {blob}\tword.txt\n"), [], "Add a word")
        worker = Worker(replace(project, settings=settings, state_dir=Path(folder, "state")), git)
        try:
            await worker.ask(AgentJob("trial", commit, call, "Trial"), meter, trial)
        finally:
            await worker.close()


class _Trial:
    """The meter and the record of a call that belongs to no run."""

    def __init__(self, tab: Tab | None) -> None:
        self._tab = tab
        self.tries = 0
        self.error = ""
        self.used_tool = False
        self._usage = Usage(cost_usd=0)

    @property
    def cost(self) -> str:
        dollars = self._usage.cost_usd
        price = "an unknown price" if dollars is None else USD.show(dollars)
        return f"this call used {self._usage.tokens:,} tokens, for {price}"

    @asynccontextmanager
    async def open(self, backend: str, model: str | None) -> AsyncIterator["_Trial"]:
        self.tries += 1
        yield self

    def add(self, usage: Usage) -> None:
        self._usage += usage
        if self._tab:
            self._tab.add(usage)

    async def extend(self) -> None:
        """Its turns are its limit."""

    def ceiling_usd(self) -> float | None:
        return None

    def log(self, kind: str, text: str) -> None:
        self.used_tool |= kind == "tool" and not text.startswith("StructuredOutput")
        if kind == "error" and not text.startswith("No usage"):
            self.error = one_line(redact(text))[:1000]

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        """Nothing resumes it."""

    def load(self) -> dict[str, Any] | None:
        return None
