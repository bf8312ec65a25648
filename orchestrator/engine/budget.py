"""Budgets that hold across tries, resumes and processes.

A call's row is its reservation. It is admitted, in one transaction, only if what has been spent, the likely cost of
every call in flight and its own fit under every cap. A call that ends without usage is charged its likely cost.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import Literal

from orchestrator.core.errors import Paused, PausedUntil
from orchestrator.core.settings import Limits
from orchestrator.core.usage import Usage
from orchestrator.engine.journal import Journal, Step
from orchestrator.engine.spending import DAY_S, OF_THE_DAY, CallRecord, calls, midnight

# Enough calls to even out one odd leaf, few enough to follow a change of model.
_HISTORY = 20
# A history that grows by a tool result makes the next request a little dearer than the last.
_GROWTH = 1.25
_POLL_S = 0.2

DOCTOR = "doctor"
"""The run of `doctor`'s trial calls. They are tiny, so they say nothing of what a real call costs."""
_REAL_ANSWER = f"status = 'answered' AND run != '{DOCTOR}'"


@dataclass(frozen=True)
class Unit:
    column: str
    first: float
    """The least reserved for a call while no cost is known. It is high, so a small budget starts with one call."""
    blind: float
    """Charged for a call without usage while no call has a known cost, but a tenth of the cap at most."""
    show: Callable[[float], str]


USD = Unit("cost_usd", first=5.0, blind=0.25, show=lambda amount: f"${amount:,.{2 if amount >= 0.1 else 4}f}")
TOKENS = Unit("tokens", first=2_000_000, blind=100_000, show=lambda amount: f"{amount:,.0f} tokens")


class RunOverBudget(Paused):
    """A cap on the whole run has been reached."""


class LeafOverBudget(Paused):
    """One leaf has reached its own cap. The others may go on."""


class DayOverBudget(PausedUntil):
    """All runs in the repository together have reached today's cap."""


@dataclass(frozen=True)
class Cap:
    unit: Unit
    amount: float
    setting: str
    scope: Literal["run", "leaf", "day"]


@dataclass(frozen=True)
class Account:
    """How one cap stands for one call."""

    cap: Cap
    spent: float
    """By calls that have ended, and so far by this one."""
    reserved: float
    """By other calls in flight."""
    wanted: float
    unspent: float
    """The part of `reserved` that those calls may yet leave unused."""
    guess: float
    """Stands in for `wanted` while no cost is known. It makes a call wait for the others, and never refuses one."""

    @property
    def fits(self) -> bool:
        return self._fits_beside(self.reserved, max(self.wanted, self.guess))

    @property
    def may_fit_later(self) -> bool:
        return self._fits_beside(self.reserved - self.unspent, self.wanted)

    def _fits_beside(self, others: float, wanted: float) -> bool:
        left = self.cap.amount - self.spent - others
        return left > 1e-9 and wanted <= left + 1e-9


class StepMeter:
    """The meter that one step lends to its agent."""

    def __init__(self, journal: Journal, limits: Limits, step: Step, lens: str | None) -> None:
        self.journal, self._step, self._lens, self._lanes = journal, step, lens, limits.lanes
        caps: list[tuple[Unit, float | None, str, Literal["run", "leaf", "day"]]] = [
            (USD, limits.budget_usd, "--budget or [limits] budget_usd", "run"),
            (TOKENS, limits.budget_tokens, "[limits] budget_tokens", "run"),
            (USD, limits.leaf_budget_usd, "[limits] leaf_budget_usd", "leaf"),
            (TOKENS, limits.leaf_budget_tokens, "[limits] leaf_budget_tokens", "leaf"),
            (USD, limits.daily_budget_usd, "[limits] daily_budget_usd", "day"),
        ]
        self._caps = [
            Cap(unit, amount, setting, scope)
            for unit, amount, setting, scope in caps
            if amount is not None and not (scope == "leaf" and step.leaf is None)
        ]

    @asynccontextmanager
    async def open(self, backend: str, model: str | None) -> AsyncIterator["CallTab"]:
        step, db = self._step, self.journal.db
        call = await self.admit(
            None,
            lambda: db.value(
                "INSERT INTO calls (step, run, leaf, role, lens, backend, model, status, owner, started)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, 'running', ?, ?) RETURNING id",
                *(step.id, step.run, step.leaf, step.role, self._lens, backend, model, self.journal.owner, time.time()),
            ),
        )
        status = "interrupted"
        try:
            yield CallTab(self, call)
            status = "answered"
        except Exception as error:
            status = "paused" if isinstance(error, Paused) else "failed"
            raise
        finally:
            db.write_unsynced("UPDATE calls SET status = ?, finished = ? WHERE id = ?", status, time.time(), call)

    async def admit(self, call: int | None, reserve: Callable[[], int]) -> int:
        """Run `reserve` as soon as every cap has room for a new call, or for this call's next request."""
        while True:
            with self.journal.db.transaction():
                short = [account for account in self.accounts(call) if not account.fits]
                if not short:
                    return reserve()
                self.journal.db.rows("UPDATE calls SET status = 'waiting' WHERE id = ?", call)
            for account in short:
                if not account.may_fit_later:
                    raise self._refusal(account)
            await asyncio.sleep(_POLL_S)

    def accounts(self, call: int | None) -> list[Account]:
        return [self._account(cap, call) for cap in self._caps]

    def _account(self, cap: Cap, call: int | None) -> Account:
        column = cap.unit.column
        scope, *within = self._calls_under(cap)
        exact = f"status IN ('answered', 'failed', 'paused') AND {column} IS NOT NULL"
        spent = self.journal.db.value(f"SELECT total({column}) FROM calls WHERE {scope} AND {exact}", *within)
        likely = cache(lambda role: self._likely(role, column))
        first = cache(lambda: self._first(cap))
        reserved, unspent, wanted = 0.0, 0.0, likely(self._step.role) or 0.0
        for other in calls(self.journal, f"{scope} AND NOT ({exact})", *within):
            so_far, ahead = getattr(other, column), getattr(other, f"next_{column}")
            if other.id == call:
                spent, wanted = spent + (so_far or 0), ahead
            elif not self._in_flight(other):
                if cap.scope == "day" and (other.finished or other.started) < midnight():
                    continue
                blind = min(cap.unit.blind, cap.amount / 10)
                spent += so_far + ahead if so_far is not None else _known_or(likely(other.role), blind)
            elif other.status == "waiting":
                spent += so_far or 0
            else:
                held = max((so_far or 0) + ahead, _known_or(likely(other.role), first()))
                reserved, unspent = reserved + held, unspent + held - (so_far or 0)
        guess = first() if call is None and reserved and likely(self._step.role) is None else 0.0
        return Account(cap, spent, reserved, wanted, unspent, guess)

    def _calls_under(self, cap: Cap) -> tuple[str, *tuple[object, ...]]:
        """A condition on calls, and its values."""
        if cap.scope == "day":
            return OF_THE_DAY, midnight()
        if cap.scope == "leaf":
            return "run = ? AND leaf = ?", self._step.run, self._step.leaf
        return "run = ?", self._step.run

    def _first(self, cap: Cap) -> float:
        """Until the repository's first answer, a share of the cap that still lets every lane start."""
        answered = self.journal.db.value(f"SELECT EXISTS (SELECT 1 FROM calls WHERE {_REAL_ANSWER})")
        return cap.unit.first if answered else max(cap.unit.first, cap.amount / (self._lanes + 1))

    def _in_flight(self, call: CallRecord) -> bool:
        return call.finished is None and self.journal.alive(call.owner)

    def _likely(self, role: str, column: str) -> float | None:
        """The mean of this role's last answers in this repository, else the dearest of any role's."""
        last = f"SELECT {column} AS n FROM calls WHERE {_REAL_ANSWER} AND {column} IS NOT NULL"
        recent = f"ORDER BY id DESC LIMIT {_HISTORY}"
        mean: float | None = self.journal.db.value(f"SELECT avg(n) FROM ({last} AND role = ? {recent})", role)
        return mean if mean is not None else self.journal.db.value(f"SELECT max(n) FROM ({last} {recent})")

    def _refusal(self, account: Account) -> Paused:
        cap, show = account.cap, account.cap.unit.show
        whose = f"leaf #{self._step.leaf}" if cap.scope == "leaf" else self._step.run
        charged = account.spent + account.reserved - account.unspent
        ahead = f", and the next call would take about {show(account.wanted)}" if account.wanted else ""
        if cap.scope == "day":
            return DayOverBudget(
                f"this repository has reached its daily budget of {show(cap.amount)}: {show(charged)} charged{ahead}",
                f"All work is kept. `serve` carries on at 00:00 UTC. To go on sooner, raise {cap.setting}.",
                until=midnight() + DAY_S,
            )
        return (LeafOverBudget if cap.scope == "leaf" else RunOverBudget)(
            f"{whose} has reached its budget of {show(cap.amount)}: {show(charged)} charged{ahead}",
            f"All work is kept. Raise {cap.setting}, and run the command again.",
        )


def _known_or(amount: float | None, otherwise: float) -> float:
    return otherwise if amount is None else amount


class CallTab:
    """The bill of one try, written through to its row."""

    def __init__(self, meter: StepMeter, call: int) -> None:
        self._meter, self.call = meter, call
        self._used = Usage(cost_usd=0.0)

    def add(self, usage: Usage) -> None:
        """The next request or the step's end syncs this. If a power cut is sooner, the reservation is charged."""
        self._used = used = self._used + usage
        self._meter.journal.db.write_unsynced(
            "UPDATE calls SET input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?,"
            " tokens = ?, cost_usd = ?, next_tokens = ?, next_cost_usd = ? WHERE id = ?",
            *(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens),
            None if used.cost_usd != 0 and not used.tokens else used.tokens,
            *(used.cost_usd, round(usage.tokens * _GROWTH), (usage.cost_usd or 0) * _GROWTH, self.call),
        )

    async def extend(self) -> None:
        sql = "UPDATE calls SET status = 'running' WHERE id = ? RETURNING id"
        await self._meter.admit(self.call, lambda: self._meter.journal.db.value(sql, self.call))

    def ceiling_usd(self) -> float | None:
        dollars = [account for account in self._meter.accounts(self.call) if account.cap.unit is USD]
        return min((max(a.cap.amount - a.spent - a.reserved, 0.01) for a in dollars), default=None)
