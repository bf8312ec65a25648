"""What a report says, whatever its form."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from orchestrator.engine.journal import Event
from orchestrator.engine.spending import CallRecord, Total, total
from orchestrator.gates.running import GateResult
from orchestrator.views.status import Status

K = TypeVar("K")


@dataclass(frozen=True)
class GateRun:
    step: str
    result: GateResult


@dataclass(frozen=True)
class LensYield:
    """What one lens found, and what its reviews and the judging of its findings cost."""

    name: str
    fates: Counter[str]
    spent: Total

    @property
    def raised(self) -> int:
        return self.fates.total() - self.fates["noted"]

    @property
    def cost_a_real_finding(self) -> float | None:
        real = self.fates["fixed"] + self.fates["confirmed"]
        return self.spent.cost_usd / real if real and self.spent.cost_usd is not None else None


@dataclass(frozen=True)
class Report:
    status: Status
    events: list[Event]
    gates: Mapping[int | None, list[GateRun]]
    traces: Mapping[int | None, dict[str, Any]]
    patches: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """For each leaf with a change, the patch of each file."""

    @cached_property
    def spent(self) -> Total:
        return total(self.status.calls)

    @cached_property
    def by_leaf(self) -> dict[int | None, Total]:
        return defaultdict(lambda: total([]), self._totals(lambda call: call.leaf))

    @cached_property
    def by_role(self) -> dict[str, Total]:
        return self._totals(lambda call: call.role)

    @cached_property
    def lenses(self) -> list[LensYield]:
        """A finding that two lenses raised counts for both."""
        findings = [finding for row in self.status.leaves for finding in row.review.findings]
        spent = {lens: cost for lens, cost in self._totals(lambda call: call.lens).items() if lens}
        return [LensYield(n, Counter(f.fate for f in findings if n in f.lenses), spent[n]) for n in sorted(spent)]

    @property
    def states(self) -> list[tuple[str, int]]:
        return Counter(str(row.state) for row in self.status.leaves).most_common()

    @property
    def seconds(self) -> float:
        return self.events[-1].at - self.events[0].at if self.events else 0.0

    def _totals(self, key: Callable[[CallRecord], K]) -> dict[K, Total]:
        groups = defaultdict(list)
        for call in self.status.calls:
            groups[key(call)].append(call)
        return {name: total(calls) for name, calls in groups.items()}
