"""What a back end is, and the one try that it is given."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from orchestrator.agents import schemas
from orchestrator.agents.answers import validated
from orchestrator.agents.call import Call, Record, Site, Tab
from orchestrator.agents.failures import BUSY, Failure, Kind
from orchestrator.agents.pause import Caller, Pause
from orchestrator.agents.prices import FLEX_SHARE, price
from orchestrator.core import resources
from orchestrator.core.clock import Clock
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.core.usage import Usage


class Backend(Protocol):
    """Name one in the settings as `backend = "package.module:Class"`. It is made once, with no arguments."""

    async def run(self, job: "Job") -> object:
        """Do `job.prompt` in `job.site.path`, `job.bill` what that used, and return a value that fits `job.schema`.

        Raise `Failure` to say how it went wrong. Retries, the time limit and validation are done for you.
        """


@dataclass
class Job:
    """One try at a call."""

    project: Project
    call: Call
    agent: AgentSettings
    """The role's settings."""
    model: str | None
    """The model to ask now: the role's, or its fallback."""
    site: Site
    tab: Tab
    record: Record
    complaint: str
    """What was wrong with an earlier try's answer, worded for the model; else empty."""
    kept: dict[str, Any]
    """Lasts from one try of this call to the next."""
    _pause: Pause
    _caller: Caller
    _clock: Clock
    _begun: asyncio.Event
    advanced: bool = field(default=False, init=False)
    served: bool = field(default=False, init=False)
    """Whether a whole response has come."""
    _requests: int = field(default=0, init=False)
    billed: Usage | None = field(default=None, init=False)
    """What the latest request used."""

    @property
    def prompt(self) -> str:
        return self.call.shared + self.call.own + (f"\n\n{self.complaint}" if self.complaint else "")

    @property
    def schema(self) -> dict[str, Any]:
        """The role's schema in the form that vendors take: an optional field is required and nullable."""
        return schemas.strict(resources.schema(self.call.role))

    @property
    def schema_in_words(self) -> str:
        """For the start of a prompt, since some servers take a schema and ignore it."""
        return f"When you are done, answer with one JSON object of this schema:\n{json.dumps(self.schema)}\n\n"

    def checked(self, answer: object) -> dict[str, Any]:
        """The answer, if it fits the role's schema. An optional field may be left out or null."""
        return validated(answer, resources.schema(self.call.role))

    def bill(self, usage: Usage, *, flex: bool = False) -> None:
        """Record usage at once. Without a cost it is priced from the settings or the price list."""
        if usage.cost_usd is None:
            cost = price(self.project.settings, self.agent.backend or "", self.model, usage)
            usage = replace(usage, cost_usd=cost * FLEX_SHARE if cost and flex else cost)
        self.billed = usage
        self.tab.add(usage)

    def begun(self) -> None:
        """Say that a response has begun, so that the prompt's start is in the cache for this call's siblings."""
        self._begun.set()

    def answered(self) -> None:
        """Say that a whole response has come, so that the endpoint is up. An overload can still end a begun one."""
        self.served = True
        self._pause.answered(self._caller)
        self._begun.set()

    def advance(self) -> None:
        """Say that a turn is finished, and that a further try would not repeat it."""
        self.advanced = True
        self._caller.refusals.clear()

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        """Surrounds each request. Waiting for the budget or the shared pause does not count as the agent's time."""
        with self._clock.stopped():
            if self._requests:
                await self.tab.extend()
            self._requests += 1
            before, self.billed = self.billed, None
            try:
                await self._pause.admit(self._caller)
            except asyncio.CancelledError:
                self.tab.add(Usage(cost_usd=0))
                raise
        try:
            yield
        except Failure as failure:
            if failure.kind in BUSY:
                self._pause.refused(self._caller, failure)
            if failure.kind in _TURNED_AWAY and not self.billed and not failure.after_work:
                self.bill(Usage(cost_usd=0))
            raise
        finally:
            self._pause.leave(self._caller)
            if before and not self.billed:  # Else the try's earlier figures would pass for its whole bill.
                self.record.log("error", "No usage came back, so this request is charged as the one before.")
                self.bill(before)


_TURNED_AWAY = BUSY | {Kind.QUOTA, Kind.AUTHENTICATION, Kind.MISCONFIGURED, Kind.OVERFLOW, Kind.REJECTED}
