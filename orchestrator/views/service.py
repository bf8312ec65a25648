"""Whether `serve` is alive, what stands still, and today's spend: as lines and as JSON."""

import time
from dataclasses import dataclass
from typing import Any

from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.stored.service import ServiceRecord
from orchestrator.engine.journal import Event
from orchestrator.engine.spending import Total
from orchestrator.views import lines
from orchestrator.views.status import duration, money

_NAMED = 20


@dataclass(frozen=True)
class ServiceStatus:
    record: ServiceRecord | None
    """None if `serve` has never run here."""
    process: int | None
    polled_at: float | None
    today: Total
    daily_budget_usd: float | None


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def log_line(event: Event) -> str:
    return f"{moment(event.at)} {event.run:<10} {lines.told(event, whole=not event.id)}"


def service_lines(service: ServiceStatus, now: float) -> list[str]:
    spent = f"Today (UTC): cost {money(service.today.cost_usd)}"
    if service.daily_budget_usd is not None:
        spent += f" of {money(service.daily_budget_usd)}"
    if not (record := service.record):
        return [spent] if service.today.agent_calls or service.daily_budget_usd is not None else []
    state = "not running" if service.process is None else f"running as process {service.process}"
    polled = f", last poll {duration(max(0, now - service.polled_at))} ago" if service.polled_at else ""
    found = [f"serve: {state}, label `{one_line(record.label)}`{polled}", spent]
    by_fault: dict[str, list[str]] = {}
    for name, trouble in record.troubles.items():
        by_fault.setdefault(trouble.signature, []).append(name)
    for names in by_fault.values():
        trouble = record.troubles[names[-1]]
        again = f" Next try: {moment(trouble.retry_at)}." if trouble.retry_at else ""
        found.append(f"Paused: {_some(names)}: {one_line(f'{trouble.text} {trouble.hint}')}{again}")
    listed = {
        "Queued": [f"#{number}" for number in record.queued],
        "Stopped, since the label is off": [f"#{number}" for number in record.stopped],
        "Labelled by someone who is not trusted": [f"#{n} ({one_line(who)})" for n, who in record.ignored.items()],
    }
    return found + [f"{heading}: {_some(names)}" for heading, names in listed.items() if names]


def service_document(service: ServiceStatus) -> dict[str, Any]:
    record = service.record or ServiceRecord()
    paused = [
        {"run": name, "text": trouble.text, "hint": trouble.hint, "retry_at": trouble.retry_at}
        for name, trouble in record.troubles.items()
    ]
    return {
        "today": {
            "agent_calls": service.today.agent_calls,
            "cost_usd": service.today.cost_usd,
            "daily_budget_usd": service.daily_budget_usd,
        },
        "serve": {
            "process": service.process,
            "polled_at": service.polled_at,
            "label": record.label or None,
            "queued": list(record.queued),
            "stopped": list(record.stopped),
            "ignored": list(record.ignored),
            "paused": paused,
        },
    }


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more
