"""The agents of one run: each role's back end, and what their calls share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from msgspec import structs

from orchestrator.agents import catalog
from orchestrator.agents.backend import Backend
from orchestrator.agents.call import Call, Meter, Record, Site
from orchestrator.agents.fallback import FallbackMeter, FallbackRecord, SpentQuotas
from orchestrator.agents.pause import Pause
from orchestrator.agents.proven import Proven
from orchestrator.agents.tries import OpenCall, try_agent
from orchestrator.core.errors import QuotaSpent
from orchestrator.core.roles import Role
from orchestrator.core.settings import AgentSettings, Project


class Team:
    """Use it from one event loop."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._backends: dict[str, Backend] = {}
        self._loading = asyncio.Lock()
        self._pauses: dict[tuple[str | None, ...], Pause] = {}
        self._firsts: dict[tuple[object, ...], asyncio.Event] = {}
        self._proven = Proven(project.state_dir)
        self._spent = SpentQuotas(project.state_dir)
        self._in_flight = asyncio.Semaphore(project.settings.limits.calls_at_once)

    def check(self, roles: Iterable[Role], model: str | None = None) -> None:
        """Raise `UsageError` if one of these roles could not be called. Makes no call."""
        for role in roles:
            catalog.check(self._project, role, self._agent(role, model))
        if fallback := self._project.settings.fallback:
            catalog.check(self._project, "fallback", fallback)

    async def ask(
        self,
        call: Call,
        site: Site,
        meter: Meter,
        record: Record,
        accept: Callable[[dict[str, Any]], str] | None = None,
    ) -> dict[str, Any]:
        """Output that fits the role's schema, and to which `accept` has no objection. Else `StepFailed` or `Paused`."""
        agent = self._agent(call.role, call.model)
        if not agent.backend:
            self.check([call.role])
        fallback = self._project.settings.fallback
        if not fallback:
            return await self._ask(agent, call, site, meter, record, accept)
        first_is_back = None
        if not self._spent.has(agent):
            try:
                return await self._ask(agent, call, site, meter, record, accept)
            except QuotaSpent as spent:
                first_is_back = spent.until
                self._spent.add(agent, spent.until)
                record.log("error", f"[agents.fallback] takes over from {agent.model or agent.backend}")
                await site.reset()
        try:
            return await self._ask(fallback, call, site, FallbackMeter(meter), FallbackRecord(record), accept)
        except QuotaSpent as spent:
            spent.until = min(first_is_back, spent.until) if first_is_back and spent.until else None
            raise

    async def _ask(
        self,
        agent: AgentSettings,
        call: Call,
        site: Site,
        meter: Meter,
        record: Record,
        accept: Callable[[dict[str, Any]], str] | None,
    ) -> dict[str, Any]:
        entry = catalog.entry(agent.backend or "")
        backend = await self._backend(agent.backend or "")
        pause = self._pause(agent)
        with pause.caller() as caller, self._proven.attempt(call.role, agent) as over:
            async with self._after_first_sibling(call, agent, staggered=entry.caches) as begun:
                question = OpenCall(
                    self._project, call, agent, backend, entry.tool_loop,
                    site, meter, record, accept, pause, caller, self._in_flight, begun, self._proven, over,
                )  # fmt: skip
                return await try_agent(question)

    async def probe(self, role: Role) -> str:
        """What can be told of the role's agent without a request, in a few words. Raises `UsageError`."""
        self.check([role])
        agent = self._agent(role, None)
        prove = getattr(await self._backend(agent.backend or ""), "probe", None)
        return await prove(self._project, agent) if prove else f"{agent.backend} loads, and has what it needs"

    async def close(self) -> None:
        for backend in self._backends.values():
            if close := getattr(backend, "close", None):
                await close()
        self._backends.clear()

    def _agent(self, role: Role, model: str | None) -> AgentSettings:
        agent = self._project.settings.agent(role)
        return structs.replace(agent, model=model) if model else agent

    async def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            async with self._loading:
                if name not in self._backends:
                    self._backends[name] = await asyncio.to_thread(catalog.load, name)
        return self._backends[name]

    def _pause(self, agent: AgentSettings) -> Pause:
        vendor = (agent.model or "").split("/")[0] if agent.backend == "litellm" else None
        fresh = Pause(self._project.settings.limits.retry_wait_s)
        return self._pauses.setdefault((agent.backend, agent.base_url, vendor), fresh)

    @asynccontextmanager
    async def _after_first_sibling(
        self, call: Call, agent: AgentSettings, *, staggered: bool
    ) -> AsyncIterator[asyncio.Event]:
        """A cache entry can be read once the response that writes it has begun, so siblings wait for that."""
        begun = asyncio.Event()
        key = (call.role, agent.model, call.shared)
        first = self._firsts.setdefault(key, begun) if staggered else begun
        try:
            if first is not begun:
                await first.wait()
            yield begun
        finally:
            begun.set()
            if self._firsts.get(key) is begun:
                del self._firsts[key]
