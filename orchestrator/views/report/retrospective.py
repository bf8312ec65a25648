"""A run in Markdown: the whole retrospective, and the short form that is the epic's status comment."""

import re
from collections.abc import Iterable

from orchestrator.core.redaction import one_line
from orchestrator.engine.spending import total
from orchestrator.forge.text import fit, inert
from orchestrator.views.posts import TRACE
from orchestrator.views.report.facts import Report
from orchestrator.views.status import Status, duration, money, next_command


def status_comment(status: Status) -> str:
    """It leaves out reasons, which quote gates' output and paths of the machine that runs the epic."""
    rows = [(f"#{row.id}", row.state, row.url, " ".join(f"#{n}" for n in row.deferred)) for row in status.leaves]
    return fit(f"{_headline(status)}\n\n{_table(['Leaf', 'State', 'Pull request', 'Deferred'], rows)}")


def retrospective(report: Report) -> str:
    status = report.status
    leaves = [
        (
            f"#{row.id}",
            _text(row.title),
            row.state,
            report.by_leaf[row.id].agent_calls,
            money(report.by_leaf[row.id].cost_usd),
        )
        for row in status.leaves
    ]
    lenses = [
        (
            _text(lens.name),
            lens.raised,
            *(lens.fates[f] for f in ("refuted", "fixed", "confirmed")),
            money(lens.spent.cost_usd),
        )
        for lens in report.lenses
    ]
    roles = [(role, spent.agent_calls, money(spent.cost_usd)) for role, spent in report.by_role.items()]
    parts = [f"# {status.name}: {_text(status.epic.title)}", f"{_headline(status)} It took {duration(report.seconds)}."]
    parts += [f"Next: {_text(command)}"] if (command := next_command(status)) else []
    parts += ["## Leaves", _table(["Leaf", "Title", "State", "Calls", "Cost"], leaves)]
    parts += ["## Lenses", _table(["Lens", "Raised", "Refuted", "Fixed", "Open", "Cost"], lenses)]
    parts += ["## Roles", _table(["Role", "Calls", "Cost"], roles)]
    for row in status.leaves:
        trace = report.traces.get(row.id, {})
        items = [f"**{row.state.capitalize()}:** {_text(row.reason)}"] if row.reason else []
        items += [f"**{TRACE[key]}:** {_text(trace[key])}" for key in ("root_cause", "correction") if key in trace]
        items += [f"**{f.fate.capitalize()}, {f.severity}:** {_text(f.title)} ({_text(f.file)})" for f in row.findings]
        if items:
            parts += [f"## #{row.id} {_text(row.title)}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(parts)


def _headline(status: Status) -> str:
    landed, spent = sum(row.state == "landed" for row in status.leaves), total(status.calls)
    cost = f"{spent.agent_calls} agent calls, cost {money(spent.cost_usd)}"
    where = f"{landed} of {len(status.leaves)} leaves landed on `{status.epic.target}`"
    return f"{where}: {cost}. {status.epic.lanes_label}".strip()


def _table(head: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (head, ["---"] * len(head), *rows))


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~]", r"\\\g<0>", inert(one_line(text)))
