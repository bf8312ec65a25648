"""The files that an audit writes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from orchestrator.audit.records import AuditFinding
from orchestrator.audit.views import terminal
from orchestrator.audit.views.facts import Audit, Coverage, EpicDraft, Partition, Preview
from orchestrator.audit.views.issues import finding_text, quoted
from orchestrator.core.secrets.redaction import one_line
from orchestrator.forge.text import inert
from orchestrator.scan.sarif import Result, to_sarif
from orchestrator.scan.violations import Level
from orchestrator.views.report.page import render
from orchestrator.views.status import money

MANIFEST_VERSION = 1
_LEVELS: dict[str, Level] = {"P0": "error", "P1": "error", "P2": "warning", "P3": "note"}


def documents(audit: Audit) -> dict[str, str]:
    """Texts by their paths in the output folder."""
    return {
        "manifest.json": json.dumps(manifest(audit), indent=2) + "\n",
        "summary.md": _summary(audit),
        **{f"domains/{domain}.md": _domain(audit, domain) for domain in audit.coverage.in_scope},
        "epic.md": _draft(audit.draft),
        "findings.sarif": json.dumps(_sarif(audit), indent=2) + "\n",
        "report.html": render("audit.html", audit=audit, trend=audit.trend, words=terminal),
    }


def preview(ahead: Preview) -> dict[str, Any]:
    forecast = {"agent_calls": len(ahead.coverage.partitions), "input_tokens": ahead.input_tokens}
    return {
        "commit": ahead.commit,
        "state_dir": str(ahead.state_dir),
        "forecast": forecast | {"cost_usd": ahead.cost_usd, "basis": ahead.basis},
        **_coverage(ahead.coverage),
    }


def _coverage(coverage: Coverage) -> dict[str, Any]:
    domains = {name: {"files": n, "unchanged": coverage.unchanged(name)} for name, n in coverage.in_scope.items()}
    parts = [{"name": p.name, "domain": p.domain, "bytes": p.bytes, "files": p.files} for p in coverage.partitions]
    return {"files": coverage.files, "left_out": coverage.left_out, "domains": domains, "partitions": parts}


def manifest(audit: Audit) -> dict[str, Any]:
    run, trend, spent = audit.run, audit.trend, audit.spent()
    findings = [
        finding.claim
        | {"domains": finding.domains, "fate": finding.fate, "votes": msgspec.to_builtins(finding.votes)}
        | {"issue": audit.filed[finding.id].number if finding.id in audit.filed else None}
        | {"withheld": finding.id in audit.withheld, "turned_down": audit.turned_down.get(finding.id)}
        for finding in audit.findings
    ]
    changes = {"new": [f.id for f in trend.new], "gone": [f.id for f in trend.gone]}
    return {
        "version": MANIFEST_VERSION,
        "audit": run.name,
        "date": run.date,
        "commit": run.commit,
        "full": run.full,
        "complete": audit.complete,
        "epic": audit.epic,
        "leaves_waiting": audit.waiting,
        "agent_calls": spent.agent_calls,
        "cost_usd": spent.cost_usd,
        "counts": audit.counts(),
        "trend": {"since": audit.past.run.name, **changes} if audit.past else None,
        "not_covered": [{"name": p.name, "why": p.problem, "files": p.files} for p in audit.uncovered],
        "problems": audit.problems,
        "findings": findings,
        "dropped": [asdict(dropped) for dropped in audit.dropped],
        "unchecked": msgspec.to_builtins(audit.unchecked),
        "causes": msgspec.to_builtins(audit.causes),
        **_coverage(audit.coverage),
    }


def _sarif(audit: Audit) -> dict[str, Any]:
    results = [
        Result(f.domains[0], _LEVELS[f.priority], f"{f.priority}: {f.title}\n\n{f.detail}", f.file, f.line, f.id)
        for f in audit.live
    ]
    log = to_sarif("orchestrator audit", results, {})
    gaps = [f"Unchecked: {terminal.unchecked(claim)}" for claim in audit.unchecked]
    if not audit.coverage.files:
        gaps.append(terminal.NOTHING_IN_SCOPE)
    notifications = [{"level": "warning", "message": {"text": gap}} for gap in gaps]
    invocation = {"executionSuccessful": audit.complete, "toolExecutionNotifications": notifications}
    log["runs"][0]["invocations"] = [invocation]
    return log


def _summary(audit: Audit) -> str:
    run, coverage, trend = audit.run, audit.coverage, audit.trend
    rows = [f"| Domain | Files | Unchanged | {' | '.join(audit.counts())} | Cost |", "|---" + "|---:" * 8 + "|"]
    for name, files in coverage.in_scope.items():
        cells = [
            files,
            coverage.unchanged(name),
            *audit.counts(name).values(),
            money(audit.spent(domain=name).cost_usd),
        ]
        rows.append(f"| [{name}](domains/{name}.md) | {' | '.join(map(str, cells))} |")
    return _join(
        f"# Audit of {run.date}",
        f"{run.name}, on commit {run.commit}. {terminal.files(coverage)}",
        " ".join([terminal.findings(audit), *terminal.filing(audit)]),
        "\n".join(rows),
        _not_covered(audit.uncovered),
        _listed("## Unchecked", map(terminal.unchecked, audit.unchecked)),
        _listed("## Other failures", audit.problems),
        f"## Trend\n\n{terminal.trend(audit)}",
        _listed("### New", map(_headline, trend.new if audit.past else ())),
        _listed("### Gone", map(_headline, trend.gone)),
        _listed("## Confirmed", (f"{_headline(f)}: {audit.standing(f)}" for f in audit.live if f.fate == "confirmed")),
    )


def _domain(audit: Audit, domain: str) -> str:
    coverage = audit.coverage
    parts = [
        f"# {domain}",
        f"Files in scope: {coverage.in_scope[domain]}, of which unchanged: {coverage.unchanged(domain)}.",
        _not_covered([part for part in audit.uncovered if part.domain == domain]),
    ]
    for finding in audit.of(domain):
        parts += [f"## {finding.id}: {audit.standing(finding)}", finding_text(finding)]
        for number, vote in enumerate(finding.votes, 1):
            parts += [f"Skeptic {number} {'confirms' if vote.real else 'refutes'} it:", quoted(vote.reason)]
    dropped = (f"{d.title} ({d.file}): {d.why}" for d in audit.dropped if d.domain == domain)
    unchecked = [terminal.unchecked(claim) for claim in audit.unchecked if claim.domain == domain]
    if not coverage.in_scope[domain]:
        parts.append("No file is in this domain's scope.")
    elif not audit.of(domain) and not unchecked:
        parts.append("No findings.")
    return _join(*parts, _listed("## Unchecked", unchecked), _listed("## Dropped", dropped))


def _draft(draft: EpicDraft | None) -> str:
    if not draft:
        return "This audit has nothing to file.\n"
    parts = [f"# {draft.epic.title}", draft.epic.body]
    for number, leaf in enumerate(draft.leaves, 1):
        parts += [f"## Leaf {number}: {leaf.title}", inert(terminal.about_leaf(leaf)), leaf.body]
    return _join(*parts)


def _not_covered(parts: Sequence[Partition]) -> str:
    return _listed("## Not covered", (f"{part.name}: {part.problem}. Files: {', '.join(part.files)}" for part in parts))


def _headline(finding: AuditFinding) -> str:
    return f"{finding.priority} {finding.title} ({finding.place})"


def _listed(heading: str, items: Iterable[str]) -> str:
    lines = [f"- {inert(one_line(item))}" for item in items]
    return "\n".join([heading, "", *lines]) if lines else ""


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
