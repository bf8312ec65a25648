"""A run in Markdown: the whole retrospective, and the short form that is the epic's status comment."""

import re
from collections.abc import Iterable
from dataclasses import replace

from orchestrator.core.secrets.redaction import one_line
from orchestrator.engine.spending import total
from orchestrator.forge.text import fit, inert
from orchestrator.views import brief, evidence
from orchestrator.views.brief import Need
from orchestrator.views.posts import TRACE
from orchestrator.views.report.facts import Report
from orchestrator.views.status import Status, duration, money, next_command, tally


def status_comment(status: Status) -> str:
    """It leaves out reasons, which quote gates' output and paths of the machine that runs the epic."""
    rows = [
        (f"#{row.id}", row.state, row.url, " ".join(f"#{n}" for n in row.on_target.deferred)) for row in status.leaves
    ]
    needs = [replace(need, text=need.public_text) for need in status.needs if need.public_text]
    hidden = {need.leaf.id for need in status.needs if need.public_text is None}
    status = replace(status, verdicts={leaf: said for leaf, said in status.verdicts.items() if leaf not in hidden})
    parts = [*_brief(status, needs), "## Leaves", _table(["Leaf", "State", "Pull request", "Deferred"], rows)]
    return fit("\n\n".join([*parts, _headline(status)]))


def _brief(status: Status, needs: list[Need]) -> list[str]:
    asked = []
    for need in needs:
        about = f"**#{need.leaf.id} {need.kind}** ({_text(need.leaf.title)})"
        asked.append(f"- {about}: {_text(need.text)}  \n  `{one_line(need.command)}`")
    landed = []
    for row in status.landed:
        facts = "; ".join(filter(None, [brief.size(row), *status.evidence(row)]))
        said = " ".join(filter(None, [brief.gist(row), f"({facts})" if facts else ""]))
        landed.append(f"- **#{row.id}** {_text(row.title)}" + (f": {_text(said)}" if said else ""))
    done = [f"- **#{row.id}** {_text(row.title)}: {_text(row.reason)}" for row in status.already_done]
    parts = ["## Needs a person", "\n".join(asked) or "Nothing.", "## Landed", "\n".join(landed) or "Nothing yet."]
    return [*parts, "## Closed with no change", "\n".join(done)] if done else parts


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
    parts = [f"# {status.name}: {_text(status.epic.title)}", *_brief(status, status.needs)]
    parts += [f"Next: {_text(command)}"] if (command := next_command(status)) else []
    for row in status.leaves:
        trace = report.traces.get(row.id, {})
        items = [f"**{row.state.capitalize()}:** {_text(row.reason)}"] if row.reason else []
        items += [f"**Summary:** {_text(trace['summary'])}"] if "summary" in trace else []
        items += [f"**Evidence:** {_text(line.replace('`', ''))}" for line in evidence.lines(row)]
        items += [f"**Asked:** {_text(q.text)} **Answer:** {_text(q.answer)}" for q in row.said.questions if q.answer]
        items += [f"**Left unchanged:** {_text(said)}" for said in row.said.declined if said != row.reason]
        items += [f"**{TRACE[key]}:** {_text(trace[key])}" for key in ("root_cause", "correction") if key in trace]
        items += [
            f"**{f.fate.capitalize()}, {f.severity}:** {_text(f.title)} ({_text(f.file)})" for f in row.review.findings
        ]
        if items:
            parts += [f"## #{row.id} {_text(row.title)}", "\n".join(f"- {item}" for item in items)]
    parts += ["## Cost", f"{_headline(status)} It took {duration(report.seconds)}."]
    parts += ["### Leaves", _table(["Leaf", "Title", "State", "Calls", "Cost"], leaves)]
    parts += ["### Lenses", _table(["Lens", "Raised", "Refuted", "Fixed", "Open", "Cost"], lenses)]
    parts += ["### Roles", _table(["Role", "Calls", "Cost"], roles)]
    return "\n\n".join(parts)


def _headline(status: Status) -> str:
    spent = total(status.calls)
    cost = f"{brief.counted(spent.agent_calls, 'agent call')}, cost {money(spent.cost_usd)}"
    where = tally(status, f"`{status.epic.target}`")
    return f"{where}: {cost}. {status.epic.lanes_label}".strip()


def _table(head: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (head, ["---"] * len(head), *rows))


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~]", r"\\\g<0>", inert(one_line(text)))
