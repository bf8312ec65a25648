"""Where an epic stands: as JSON, as a table, and as the summary that closes a run."""

import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from orchestrator.core.redaction import one_line, printable
from orchestrator.engine.spending import CallRecord, total
from orchestrator.leaf.record import EpicRecord, LeafRecord

_WIDTH = 80
_REASON_LINES = 12


@dataclass(frozen=True)
class Status:
    epic: EpicRecord
    leaves: list[LeafRecord]
    calls: list[CallRecord]
    runner: int | None = None
    """The process id of its `wave`, while one lives."""

    @property
    def name(self) -> str:
        return f"epic-{self.epic.number}"


def document(status: Status) -> dict[str, Any]:
    epic, by_leaf, by_role, by_lens = status.epic, defaultdict(list), defaultdict(list), defaultdict(list)
    for call in status.calls:
        by_leaf[call.leaf].append(call)
        by_role[call.role].append(call)
        if call.lens:
            by_lens[call.lens].append(call)
    return {
        "epic": epic.number,
        "title": epic.title,
        "target": epic.target,
        "runner": status.runner,
        "lanes": epic.lanes or None,
        "lanes_label": epic.lanes_label,
        "budget_usd": epic.budget_usd,
        "budget_tokens": epic.budget_tokens,
        **structs.asdict(total(status.calls)),
        "roles": {role: structs.asdict(total(calls)) for role, calls in sorted(by_role.items())},
        "lenses": {lens: structs.asdict(total(calls)) for lens, calls in sorted(by_lens.items())},
        "next": next_command(status),
        "leaves": [_leaf(row) | structs.asdict(total(by_leaf[row.id])) for row in status.leaves],
    }


def _leaf(row: LeafRecord) -> dict[str, Any]:
    return {
        "id": row.id,
        "title": row.title,
        "state": row.state,
        "stage": "landing" if row.merging else row.stage or "",
        "reason": row.reason,
        "commit": row.commit if row.state == "landed" else None,
        "deferred": list(row.deferred),
        "url": row.url or None,
        "branch": row.branch if row.tip else None,
        "worktree": row.worktree or None,
        "transcript": row.transcript or None,
        "next": row.next or None,
    }


def table(status: Status) -> str:
    epic = status.epic
    running = f", run by process {status.runner}" if status.runner else ""
    head = [f"{status.name}: {one_line(epic.title)}", f"target {epic.target}{running}", ""]
    return "\n".join([*head, *(line for row in status.leaves for line in _lines(row)), "", *_closing(status)])


def summary(status: Status) -> str:
    """What landed, what did not and why, the cost, and the next command."""
    landed = " ".join(f"#{row.id}" for row in status.leaves if row.state == "landed")
    lines = textwrap.wrap(f"Landed on {status.epic.target}: {landed or 'nothing'}", _WIDTH, subsequent_indent="  ")
    notable = (row for row in status.leaves if row.state != "landed" or row.deferred or row.reason)
    return "\n".join(["", *lines, *(line for row in notable for line in _lines(row)), *_closing(status)])


def money(cost_usd: float | None) -> str:
    return "unknown" if cost_usd is None else f"${cost_usd:,.2f}" if not 0 < cost_usd < 0.01 else f"${cost_usd:.4f}"


def leaf_count(count: int) -> str:
    return f"{count} {'leaf' if count == 1 else 'leaves'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def next_command(status: Status) -> str:
    """What a person should do now, if anything."""
    if stopped := next((row for row in status.leaves if row.next and row.state in ("failed", "held")), None):
        return stopped.next
    states = {row.state for row in status.leaves}
    if status.runner or "running" in states:
        return ""
    if states & {"waiting", "ready"}:
        return f"orchestrator wave {status.name}"
    return next((row.next for row in status.leaves if row.next), status.epic.outlook)


def _lines(row: LeafRecord) -> list[str]:
    start = f"#{row.id:<6}{row.state:<9}"
    title, room = one_line(row.title), _WIDTH - len(start)
    lines = [start + (title if len(title) <= room else title[: room - 1] + "…")]
    reason = printable(row.reason).splitlines()
    if len(reason) > _REASON_LINES:
        reason = [reason[0], "…", *reason[2 - _REASON_LINES :]]
    details = [part for line in reason for part in textwrap.wrap(line, room, break_long_words=False)]
    if row.state == "running":
        details.append(f"{row.stage}, in lane {row.lane}")
    if row.deferred:
        details.append(f"deferred findings: {', '.join(f'#{n}' for n in row.deferred)}")
    if row.state in ("failed", "held"):
        kept = {"stage": row.stage or "", "transcript": row.transcript, "branch": row.tip and row.branch}
        kept |= {"worktree": row.worktree, "pull request": row.url, "next": row.next}
        details += [f"{name}: {one_line(value)}" for name, value in kept.items() if value]
    return lines + [" " * len(start) + detail for detail in details]


def _closing(status: Status) -> list[str]:
    epic, spent = status.epic, total(status.calls)
    counts = ", ".join(f"{count} {state}" for state, count in Counter(r.state for r in status.leaves).most_common())
    budget = "" if epic.budget_usd is None else f" of {money(epic.budget_usd)}"
    tokens = sum(call.tokens or 0 for call in status.calls)
    allowed = "" if epic.budget_tokens is None else f" of {epic.budget_tokens:,}"
    lines = [
        f"{leaf_count(len(status.leaves))}: {counts}",
        f"{spent.agent_calls} agent calls, {tokens:,}{allowed} tokens, cost {money(spent.cost_usd)}{budget}",
        epic.lanes_label,
        f"Next: {one_line(command)}" if (command := next_command(status)) else "",
    ]
    return list(filter(None, lines))
