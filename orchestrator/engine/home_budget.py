"""A trial has a journal of its own. Its calls are also booked in the repository's, where the day's budget is kept."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from orchestrator.agents.call import Call, Meter, Tab
from orchestrator.core.roles import Role
from orchestrator.core.settings import Limits, Project
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import StepMeter
from orchestrator.engine.journal import Journal, Step


@contextmanager
def day_meter(project: Project, run: str, role: Role) -> Iterator[StepMeter]:
    """For calls that are no step of the project's journal. Only the daily budget binds them."""
    limits = Limits(daily_budget_usd=project.settings.limits.daily_budget_usd)
    step = Step(0, None, run, None, "", "", role, "", "running", None, None, 0, None)
    with Journal(project.state_dir, write=True) as journal:
        yield StepMeter(journal, limits, step, None)


@dataclass(frozen=True)
class HomeMeter:
    own: Meter
    home: Project
    call: Call
    run: str = "calibration"

    @asynccontextmanager
    async def open(self, backend: str, model: str | None) -> AsyncIterator[Tab]:
        home = None
        with day_meter(self.home, self.run, self.call.role) as meter:
            # A call that the trial's own budget refuses must leave no row at home.
            async with self.own.open(backend, model) as own:
                try:
                    async with meter.open(backend, model) as home:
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
