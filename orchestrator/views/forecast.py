"""A forecast, and what it rests on."""

import textwrap
from dataclasses import dataclass

from orchestrator.views.status import duration, money


@dataclass(frozen=True)
class LandingForecast:
    trees_at_once: int
    gate_seconds: int | None = None
    """The median of this repository's gate runs at landing, if it has had any."""
    seconds: int | None = None
    """The least time for which the merge queue is busy."""
    serial_seconds: int | None = None

    def __str__(self) -> str:
        trees = "one tree at a time" if self.trees_at_once == 1 else f"up to {self.trees_at_once} trees at once"
        if self.gate_seconds is None or self.seconds is None or self.serial_seconds is None:
            return f"The merge queue gates {trees}."
        serial = "" if self.trees_at_once == 1 else f" ({duration(self.serial_seconds)} one at a time)"
        return (
            f"The merge queue gates {trees}. At {duration(self.gate_seconds)} a run, as so far, "
            f"that takes at least {duration(self.seconds)} beside the lanes{serial}."
        )


@dataclass(frozen=True)
class Forecast:
    calls: tuple[int, int]
    cost_usd: tuple[float, float] | None
    seconds: tuple[int, int]
    basis: str
    landing: LandingForecast

    def __str__(self) -> str:
        cost = " to ".join(map(money, self.cost_usd)) if self.cost_usd else "an unknown cost (no price is known)"
        calls, time = " to ".join(map(str, self.calls)), " to ".join(map(duration, self.seconds))
        text = f"Forecast: {calls} agent calls, {cost}, {time} without waits for CI. It rests on {self.basis}."
        return textwrap.fill(f"{text} {self.landing}", 80)
