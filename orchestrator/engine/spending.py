"""What the calls in the journal add up to. An unknown cost is None, never 0."""

import time
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from orchestrator.engine.journal import Journal

DAY_S = 86400
OF_THE_DAY = f"started >= ?1 - {DAY_S} AND coalesce(finished, ?1) >= ?1"
"""The calls of the day that began at `?1`, and unfinished ones of the day before. One across midnight is of both."""


class CallRecord(Struct, frozen=True):
    """One try of one agent. Tokens and cost are None until usage comes back."""

    id: int
    step: int
    run: str
    leaf: int | None
    role: str
    lens: str | None
    backend: str
    model: str | None
    status: Literal["running", "waiting", "answered", "failed", "paused", "interrupted"]
    owner: str
    started: float
    finished: float | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    tokens: int | None
    cost_usd: float | None
    next_tokens: int
    next_cost_usd: float


class Total(Struct, frozen=True):
    agent_calls: int
    cost_usd: float | None
    calls_without_cost: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    agent_seconds: float


def calls(journal: Journal, where: str, *values: object) -> list[CallRecord]:
    return [CallRecord(**row) for row in journal.db.rows(f"SELECT * FROM calls WHERE {where}", *values)]


def calls_of(journal: Journal, run: str) -> list[CallRecord]:
    return calls(journal, "run = ? ORDER BY id", run)


def midnight() -> float:
    """When this UTC day began."""
    return time.time() // DAY_S * DAY_S


def calls_today(journal: Journal) -> list[CallRecord]:
    began = midnight()
    found = calls(journal, OF_THE_DAY, began)
    return [call for call in found if (call.finished or call.started) >= began or journal.alive(call.owner)]


def total(records: Iterable[CallRecord]) -> Total:
    """The cost is unknown if an answer came without one. A try that broke off without usage is only counted."""
    records = list(records)
    known = [call.cost_usd for call in records if call.cost_usd is not None]
    unpriced = [call for call in records if call.cost_usd is None]
    nothing_known = not any(known) and all(call.status != "answered" for call in records)
    unknown = any(call.status == "answered" or call.tokens or nothing_known for call in unpriced)
    return Total(
        agent_calls=len(records),
        cost_usd=None if unknown else round(sum(known, 0.0), 8),
        calls_without_cost=len(unpriced),
        input_tokens=sum(call.input_tokens or 0 for call in records),
        output_tokens=sum(call.output_tokens or 0 for call in records),
        cache_read_tokens=sum(call.cache_read_tokens or 0 for call in records),
        cache_write_tokens=sum(call.cache_write_tokens or 0 for call in records),
        agent_seconds=round(sum(call.finished - call.started for call in records if call.finished), 3),
    )
