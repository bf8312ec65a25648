"""What we post: pull requests, commit messages and follow-up issues. Text from models and issues is made inert."""

from collections.abc import Iterable

from orchestrator.core.issues import Draft
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.stored.findings import Finding
from orchestrator.engine.journal import digest
from orchestrator.forge.text import fit, inert
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stacks import named
from orchestrator.views import evidence

TRACE = {
    "root_cause": "Root cause",
    "options": "Options",
    "correction": "Correction",
    "level": "Level",
    "input_trust": "Trust in inputs",
    "evidence": "Evidence",
}
_FATES = {"fixed": "Fixed", "confirmed": "Not fixed, and deferred at landing", "refuted": "Refuted", "noted": "Minor"}
# GitHub refuses a longer title.
_TITLE_CHARS = 250


def title(text: str) -> str:
    return fit(_line(text), _TITLE_CHARS)


def pull_request(row: LeafRecord) -> str:
    assert row.change
    change = row.change
    if change.revert:
        return f"Undoes {row.on_target.commit}, which landed #{row.id} of epic #{row.epic}."
    summary = change.trace.get("summary", "This work was taken over from its branch, so it has no decision trace.")
    trace = [f"**{label}:** {_line(_text(change.trace[key]))}" for key, label in TRACE.items() if key in change.trace]
    sections = {
        "Look closely at": list(map(_line, change.cautions)),
        "Assumptions": list(map(_line, row.said.assumptions)),
    }
    answered = (asked for asked in row.said.questions if asked.answer)
    sections["Questions"] = [_line(f"{asked.text} Answer: {asked.answer}") for asked in answered]
    sections["Evidence"] = list(map(_line, evidence.lines(row)))
    sections["Decision trace"] = trace
    sections["Left unchanged"] = list(map(_line, row.said.declined))
    for fate, heading in _FATES.items():
        sections[f"Review: {heading.lower()}"] = [headline(f) for f in row.review.findings if f.fate == fate]
    sections["Flaky: both red and green on one tree"] = list(map(_line, row.flaky))
    sections["Repairs at landing"] = list(map(_line, change.repairs))
    lists = [f"## {name}\n\n" + "\n".join(f"- {item}" for item in items) for name, items in sections.items() if items]
    opening = f"For #{row.id}, a leaf of epic #{row.epic}."
    if change.footing:
        opening += (
            f" It stands on {named(support.leaf for support in change.footing.supports)}: review in that order, and"
            " then this. Approve it, but do not merge it: it is moved onto the target when those have landed."
        )
    return fit("\n\n".join([opening, inert(summary), *lists]))


def commit_body(row: LeafRecord) -> str:
    assert row.change
    if row.change.revert:
        return f"This reverts commit {row.on_target.commit}."
    trace = row.change.trace
    parts = [trace.get("summary", ""), f"Root cause: {trace['root_cause']}" if trace.get("root_cause") else ""]
    parts += [f"Deferred: {one_line(finding.title)} ({one_line(finding.file)})" for finding in row.remaining]
    return fit("\n\n".join(filter(None, parts)), 8000)


def deferred_issue(row: LeafRecord, parent: int) -> Draft:
    """One sibling for all that remains. It declares the files that the leaf touched, which are known to be real."""
    parts = [f"Deferred from #{row.id}, which landed in {row.on_target.commit} with these confirmed findings open."]
    for finding in row.remaining:
        said = [finding.told["detail"], f"Suggestion: {finding.suggestion}" if finding.suggestion else ""]
        said.append(f"After the last fix: {finding.proof}" if finding.proof else "")
        # As a quotation, a model's "depends on #5" is not read as an edge.
        quoted = "\n".join(f"> {line}" for line in inert("\n\n".join(filter(None, said))).split("\n"))
        parts.append(f"### {finding.id}\n\n> {headline(finding)}\n>\n{quoted}")
    files = tuple(dict.fromkeys(finding.file for finding in row.remaining if finding.file in row.touched))
    # It holds no commit's id, which a rebase would change.
    key = f"deferred:{row.id}:{digest([row.title, [finding.claim for finding in row.remaining]])[:12]}"
    return Draft(key, title(f"Deferred: {row.title}"), fit("\n\n".join(parts)), parent, (row.id,), files or row.touched)


def delivery(epic: int, rows: Iterable[LeafRecord]) -> str:
    landed = [f"- #{row.id} {_line(row.title)} ({row.on_target.commit})" for row in rows if row.state == "landed"]
    return fit("\n".join([f"The leaves of epic #{epic}, each gated and reviewed before it landed here.", "", *landed]))


def headline(finding: Finding) -> str:
    place = finding.file + (f":{finding.line}" if finding.line else "")
    return _line(f"{finding.severity}: {finding.title} ({place}; {', '.join(finding.lenses)})")


def _text(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def _line(text: str) -> str:
    return inert(one_line(text))
