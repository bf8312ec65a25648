"""Where an epic stands: as JSON, as a table, and as the summary that closes a run."""

import re
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import structs

from orchestrator.core.errors import UsageError
from orchestrator.core.secrets.redaction import one_line, printable
from orchestrator.core.usage import FALLBACK
from orchestrator.engine.spending import CallRecord, total
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.leaf.stacks import Stacks, named
from orchestrator.views import brief
from orchestrator.views.brief import LeafVerified, Need
from orchestrator.views.evidence import proof_json, reproduced

_WIDTH = 80
_REASON_LINES = 12
_INDENT = 16
_BY_FALLBACK = " (fallback)"
# A repository that is served for months has hundreds of finished runs.
_FINISHED_SHOWN = 10
_STOPPED = ("failed", "held")
# A program's output is indented, aligned or ruled, and wrapping would garble it.
_LAID_OUT = re.compile(r"^\s|\S {3}|^[=!_-]{3}")


@dataclass(frozen=True)
class Status:
    epic: EpicRecord
    leaves: list[LeafRecord]
    calls: list[CallRecord]
    runner: int | None = None
    """The process id of its `wave`, while one lives."""
    verdicts: dict[int, LeafVerified] = field(default_factory=dict)

    @cached_property
    def needs(self) -> list[Need]:
        return brief.needs(self.epic, self.leaves, self.verdicts)

    @cached_property
    def _stacks(self) -> Stacks:
        return Stacks.of({row.id: row for row in self.leaves})

    def under(self, row: LeafRecord) -> tuple[int, ...]:
        """The unlanded leaves that it stands on, the lowest first."""
        return () if row.state in ("closed", "skipped") else self._stacks.under(row.id)

    @property
    def landed(self) -> list[LeafRecord]:
        return [row for row in self.leaves if row.state == "landed"]

    @property
    def already_done(self) -> list[LeafRecord]:
        return [row for row in self.leaves if row.state == "closed" and row.said.already_done]

    def leaf(self, number: str | int) -> LeafRecord:
        """The record of a leaf as a person names it: `5` or `#5`."""
        for row in self.leaves:
            if str(row.id) == str(number).removeprefix("#"):
                return row
        raise UsageError(f"{number} is no leaf of {self.name}", f"`orchestrator status {self.name}` lists its leaves.")

    def evidence(self, row: LeafRecord) -> list[str]:
        return [*brief.evidence(row, self.verdicts), *self._fallback_lines(row)]

    @cached_property
    def models(self) -> dict[int | None, dict[str, list[str]]]:
        """By leaf and role, those that answered."""
        found: dict[int | None, dict[str, list[str]]] = defaultdict(dict)
        for call in self.calls:
            if call.status == "answered":
                name = call.model or call.backend.removeprefix(FALLBACK)
                name += _BY_FALLBACK if call.backend.startswith(FALLBACK) else ""
                if name not in found[call.leaf].setdefault(call.role, []):
                    found[call.leaf][call.role].append(name)
        return found

    def _fallback_lines(self, row: LeafRecord) -> list[str]:
        """Which model did what, unless they all were the usual ones."""
        said = ", ".join(f"{role} by {' and '.join(names)}" for role, names in self.models[row.id].items())
        return [said] if _BY_FALLBACK in said else []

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
        "flaky": list(epic.flaky),
        "next": next_command(status),
        "needs_person": [
            {"leaf": need.leaf_id, "kind": need.kind, "text": need.text, "command": need.command}
            for need in status.needs
        ],
        "leaves": [_leaf(status, row) | structs.asdict(total(by_leaf[row.id])) for row in status.leaves],
    }


def _leaf(status: Status, row: LeafRecord) -> dict[str, Any]:
    verdict = brief.verdict_of(row, status.verdicts)
    return {
        "id": row.id,
        "title": row.title,
        "state": row.state,
        "stage": "landing" if row.wait == "merge" else row.stage or "",
        "reason": row.reason,
        "stands_on": list(status.under(row)),
        "commit": row.on_target.commit if row.state == "landed" else None,
        "deferred": list(row.on_target.deferred),
        "url": row.url or None,
        "branch": row.branch if row.tip else None,
        "worktree": row.stop.worktree or None,
        "transcript": row.stop.transcript or None,
        "next": row.stop.next or None,
        "question": row.question or None,
        "assumptions": list(row.said.assumptions),
        "flaky": list(row.flaky),
        "proof": proof_json(row.review.proof),
        "reproduced": reproduced(row),
        "models": status.models[row.id],
        "verified": verdict.holds if verdict else None,
    }


def table(status: Status) -> str:
    epic = status.epic
    running = f", run by process {status.runner}" if status.runner else ""
    head = [f"{status.name}: {one_line(epic.title)}", f"target {epic.target}{running}"]
    return "\n".join([*head, summary(status)])


def summary(status: Status) -> str:
    """What needs a person, what landed, the other leaves, the cost, and the next command."""
    numbers = " ".join(f"#{row.id}" for row in status.landed)
    landed = textwrap.wrap(f"Landed on {status.epic.target}: {numbers or 'nothing'}", _WIDTH, subsequent_indent="  ")
    landed += [line for row in status.landed for line in _landed_lines(status, row)]
    stopped = {need.leaf.id for need in status.needs if need.stops_leaf}
    others = [row for row in status.leaves if row.state != "landed" and row.id not in stopped]
    sections = [
        _needs_lines(status),
        landed,
        [line for row in others for line in _lines(row, status.under(row))],
        _closing(status),
    ]
    return "\n" + "\n\n".join("\n".join(lines) for lines in sections if lines)


def overview(runs: list[Status]) -> str:
    """Every run, those that need a person first."""
    parts = []
    finished = [status for status in runs if not (status.needs or status.runner or next_command(status))]
    older = {status.name for status in finished[:-_FINISHED_SHOWN]}
    shown = [status for status in runs if status.name not in older]
    for status in sorted(shown, key=lambda status: (not status.needs, -status.epic.number)):
        running = f" (run by process {status.runner})" if status.runner else ""
        lines = [f"{status.name}: {one_line(status.epic.title)}{running}", *_needs_lines(status), *_closing(status)]
        parts.append("\n".join(lines))
    if older:
        parts.append(f"Finished earlier: {brief.counted(len(older), 'run')}. `orchestrator report` lists them.")
    return "\n\n".join(parts) or "No epic has been run in this repository. Next: orchestrator plan epic-N"


def headline(status: Status) -> str:
    """A run in a sentence or two."""
    needed = f"{brief.counted(len(status.needs), 'item')} for a person" if status.needs else "nothing needs a person"
    cost = money(total(status.calls).cost_usd)
    text = f"{status.name} {one_line(status.epic.title)}: {tally(status)}, {needed}, cost {cost}."
    return f"{text} Next: {command}" if (command := next_command(status)) else text


def tally(status: Status, target: str = "") -> str:
    """Such as `9 of 10 leaves landed on main, 1 already done`."""
    landed = f"{len(status.landed)} of {leaf_count(len(status.leaves))} landed" + (f" on {target}" if target else "")
    return f"{landed}, {len(status.already_done)} already done" if status.already_done else landed


def money(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "unknown"
    return f"${cost_usd:.4f}" if 0 < cost_usd < 0.01 else f"${cost_usd:,.2f}"


def cost_so_far(status: Status) -> str:
    cost_usd, budget_usd = total(status.calls).cost_usd, status.epic.budget_usd
    if budget_usd is None:
        return f"cost {money(cost_usd)}"
    if cost_usd is None:
        return f"cost unknown, budget {money(budget_usd)}"
    return f"cost {money(cost_usd)} of {money(budget_usd)}"


def leaf_count(count: int) -> str:
    return f"{count} {'leaf' if count == 1 else 'leaves'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def next_command(status: Status) -> str:
    """What a person should do now, if anything."""
    if stopped := next((need for need in status.needs if need.stops_leaf and need.leaf.state in _STOPPED), None):
        return stopped.command
    states = {row.state for row in status.leaves}
    if status.runner or "running" in states:
        return ""
    if states & {"waiting", "ready"}:
        return f"orchestrator wave {status.name}"
    commands = [row.stop.next for row in status.leaves]
    commands += [need.command for need in status.needs if need.kind == "verify"]
    return next(filter(None, commands), status.epic.outlook)


def _needs_lines(status: Status) -> list[str]:
    lines = [f"Needs a person: {len(status.needs)}"] if status.needs else []
    for need in status.needs:
        row = need.leaf
        details = _wrapped(need.text, whole=need.kind in ("question", "assumed"))
        if need.kind in _STOPPED:
            kept = {"stage": row.stage or "", "transcript": row.stop.transcript, "branch": row.tip and row.branch}
            kept |= {"worktree": row.stop.worktree, "pull request": row.url}
            details += [f"{name}: {one_line(value)}" for name, value in kept.items() if value]
        lines += _entry(row, need.kind, [*details, f"next: {one_line(need.command)}"])
    return lines


def _landed_lines(status: Status, row: LeafRecord) -> list[str]:
    facts = "; ".join(filter(None, [brief.size(row), *status.evidence(row)]))
    follow_ups = ", ".join(f"#{number}" for number in row.on_target.deferred)
    deferred = f"deferred findings: {follow_ups}" if follow_ups else ""
    return _entry(row, row.state, _wrapped("\n".join([brief.gist(row), facts, deferred])))


def _lines(row: LeafRecord, under: tuple[int, ...]) -> list[str]:
    details = _wrapped(row.reason)
    if under and "stands on" not in row.reason:
        details.append(f"stands on {named(under)}")
    if row.state == "running":
        details.append(f"{row.stage}, in lane {row.claim.lane}")
    if row.state == "closed" and row.tip:
        details.append(f"edits that did not land are on {row.branch}")
    return _entry(row, row.state, details)


def _entry(row: LeafRecord, label: str, details: list[str]) -> list[str]:
    start = f"#{row.id:<6}{label:<9}"
    title, room = one_line(row.title), _WIDTH - len(start)
    first = start + (title if len(title) <= room else title[: room - 1] + "…")
    return [first, *(" " * _INDENT + detail for detail in details)]


def _wrapped(text: str, *, whole: bool = False) -> list[str]:
    lines = printable(text).splitlines()
    if len(lines) > _REASON_LINES and not whole:
        lines = [lines[0], "…", *lines[2 - _REASON_LINES :]]
    wrapper = textwrap.TextWrapper(_WIDTH - _INDENT, break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in ([line] if _LAID_OUT.search(line) else wrapper.wrap(line))]


def _closing(status: Status) -> list[str]:
    epic, spent = status.epic, total(status.calls)
    counts = ", ".join(f"{count} {state}" for state, count in Counter(r.state for r in status.leaves).most_common())
    tokens = sum(call.tokens or 0 for call in status.calls)
    allowed = "" if epic.budget_tokens is None else f" of {epic.budget_tokens:,}"
    lines = [
        f"{leaf_count(len(status.leaves))}: {counts}",
        f"{brief.counted(spent.agent_calls, 'agent call')}, {tokens:,}{allowed} tokens, {cost_so_far(status)}",
        epic.lanes_label,
        *(f"Flaky on the target: {one_line(name)}" for name in epic.flaky),
        f"Next: {one_line(command)}" if (command := next_command(status)) else "",
    ]
    return list(filter(None, lines))
