"""A forecast, and what it rests on."""

import textwrap
from dataclasses import dataclass

from orchestrator.views.status import duration, money


@dataclass(frozen=True)
class Forecast:
    calls: tuple[int, int]
    cost_usd: tuple[float, float] | None
    seconds: tuple[int, int]
    basis: str

    def __str__(self) -> str:
        cost = " to ".join(map(money, self.cost_usd)) if self.cost_usd else "an unknown cost (no price is known)"
        calls, time = " to ".join(map(str, self.calls)), " to ".join(map(duration, self.seconds))
        text = f"Forecast: {calls} agent calls, {cost}, {time} without waits for CI. It rests on {self.basis}."
        return textwrap.fill(text, 80)
