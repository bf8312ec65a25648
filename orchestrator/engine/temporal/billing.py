"""A remote step's money. The coordinator reserves a ceiling, the worker keeps to it, and its tries replace it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orchestrator.agents.failures import BUSY, Failure
from orchestrator.core.errors import Paused
from orchestrator.core.usage import Usage
from orchestrator.engine.budget import StepMeter
from orchestrator.engine.temporal.messages import Pulse, Try

# Of the budget that is still unreserved. A few editors and a dozen readers fit at once, and all shares never exceed it.
_EDITOR_SHARE, _READER_SHARE = 1 / 4, 1 / 16


class AtCeiling(Paused):
    """The step needs a further reservation before its next request."""


def reserve_ceilings(meter: StepMeter, call: int, *, read_only: bool) -> dict[str, float]:
    ceilings: dict[str, float] = {}
    with meter.journal.db.transaction():
        likely = {account.cap: account.wanted for account in meter.accounts(None)}
        for account in meter.accounts(call):
            free, column = account.cap.amount - account.spent - account.reserved, account.cap.unit.column
            share = max(free * (_READER_SHARE if read_only else _EDITOR_SHARE), min(free, likely[account.cap]))
            ceilings[column] = min(share, ceilings.get(column, share))
        sql = "UPDATE calls SET next_cost_usd = ?, next_tokens = ? WHERE id = ?"
        meter.journal.db.rows(sql, ceilings.get("cost_usd", 0), round(ceilings.get("tokens", 0)), call)
    return ceilings


def settle(meter: StepMeter, call: int, dispatch: str, tries: list[Try]) -> None:
    """Put the tries in place of the step's reservations, a killed coordinator's too. Doing it twice counts once."""
    db, owner = meter.journal.db, f"remote-{dispatch}"
    with db.transaction():
        [reservation] = db.rows("SELECT step, run, leaf, role, lens FROM calls WHERE id = ?", call)
        stale = "step = ? AND id != ? AND (owner = ? OR (owner NOT LIKE 'remote-%' AND tokens IS NULL))"
        db.rows(f"DELETE FROM calls WHERE {stale}", reservation["step"], call, owner)
        for made in tries:
            used = made.usage
            kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "tokens", "cost_usd")
            db.rows(
                "INSERT INTO calls (step, run, leaf, role, lens, backend, model, status, owner, started, finished,"
                f" {', '.join(kinds)}) VALUES ({', '.join('?' * 17)})",
                *(*reservation, made.backend, made.model, made.status, owner, made.started, made.finished),
                *(getattr(used, kind, None) for kind in kinds),
            )
        db.rows("DELETE FROM calls WHERE id = ?", call)


class Allowance:
    """The meter of one step on a worker, and the tab of its current try."""

    def __init__(self, ceilings: dict[str, float], earlier: list[Try], first_wait_s: float) -> None:
        self._ceilings, self._tries, self._first_wait_s = ceilings, earlier, first_wait_s
        self._last = Usage()
        self._busy_until = 0.0

    def pulse(self) -> Pulse:
        return Pulse(self._tries, max(0.0, self._busy_until - time.monotonic()))

    @asynccontextmanager
    async def open(self, backend: str, model: str | None) -> AsyncIterator["Allowance"]:
        self._tries.append(made := Try(backend, model, time.time(), time.time()))
        try:
            yield self
            made.status = "answered"
        except Exception as error:
            made.status = "paused" if isinstance(error, Paused) else "failed"
            if isinstance(error, Failure) and error.kind in BUSY:
                self._busy_until = time.monotonic() + max(error.retry_after_s, self._first_wait_s)
            raise
        finally:
            made.finished = time.time()

    def add(self, usage: Usage) -> None:
        made, self._last = self._tries[-1], usage
        made.usage, made.finished = usage if made.usage is None else made.usage + usage, time.time()

    async def extend(self) -> None:
        if any(self._left(column) < (getattr(self._last, column) or 0) for column in self._ceilings):
            raise AtCeiling("the step has used up its reservation")

    def ceiling_usd(self) -> float | None:
        return max(self._left("cost_usd"), 0.01) if "cost_usd" in self._ceilings else None

    def _left(self, column: str) -> float:
        return self._ceilings[column] - sum(getattr(made.usage, column, None) or 0 for made in self._tries)
