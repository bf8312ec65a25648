"""A trial has a journal of its own. Its calls are also booked in the repository's, where the day's budget is kept."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from orchestrator.agents.call import Call, Meter, Tab
from orchestrator.core.settings import Limits, Project
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import StepMeter
from orchestrator.engine.journal import Journal, Step


@dataclass(frozen=True)
class HomeMeter:
    own: Meter
    home: Project
    call: Call
    run: str = "calibration"

    @asynccontextmanager
    async def open(self, backend: str, model: str | None) -> AsyncIterator[Tab]:
        limits = Limits(daily_budget_usd=self.home.settings.limits.daily_budget_usd)
        step = Step(0, None, self.run, None, "", "", self.call.role, "", "running", None, None, 0, None)
        home = None
        with Journal(self.home.state_dir, write=True) as journal:
            # A call that the trial's own budget refuses must leave no row at home.
            async with self.own.open(backend, model) as own:
                try:
                    async with StepMeter(journal, limits, step, None).open(backend, model) as home:
                        yield _BothTabs(own, home)
                finally:
                    if home is None:
                        own.add(Usage(cost_usd=0))


@dataclass(frozen=True)
class _BothTabs:
    own: Tab
    home: Tab

    def add(self, usage: Usage) -> None:
        self.own.add(usage)
        self.home.add(usage)

    async def extend(self) -> None:
        await self.own.extend()
        await self.home.extend()

    def ceiling_usd(self) -> float | None:
        return min(filter(None, [self.own.ceiling_usd(), self.home.ceiling_usd()]), default=None)
