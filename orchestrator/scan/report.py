"""A verdict as text, JSON or SARIF, and a baseline as a burn-down. What is quoted from files is redacted."""

import json
from collections import Counter
from collections.abc import Iterator

from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.scan.baseline import Baseline, rule_of
from orchestrator.scan.ratchet import RatchetResult
from orchestrator.scan.sarif import Result, to_sarif
from orchestrator.scan.scanner import Scan
from orchestrator.scan.violations import RULES, digest

# Enough to choose the next piece of work from; the baseline has the rest.
_BURN_DOWN_ROWS = 25


def as_text(scan: Scan, verdict: RatchetResult) -> str:
    lines = [f"{found.path or '.'}:{found.line or 1}: {found.rule}: {found.message}" for found in verdict.new]
    kinds = ", ".join(f"{count} {kind}" for kind, count in scan.counts.items())
    lines.append(
        f"{len(verdict.new)} new, {len(verdict.grandfathered)} grandfathered, {verdict.fixed} fixed. "
        f"Files: {kinds or 'none'}."
    )
    if tools := sorted({gap.tool for gap in scan.gaps}):
        lines.append(f"Not everything was checked by {', '.join(tools)}: see the warnings.")
    return redact("\n".join(map(one_line, lines)))


def as_json(scan: Scan, verdict: RatchetResult) -> str:
    violations = [
        {
            "rule": result.rule,
            "level": result.level,
            "file": result.file,
            "line": result.line,
            "message": result.message,
            "fingerprint": result.fingerprint,
            "new": not result.grandfathered,
        }
        for result in _results(verdict)
    ]
    totals = {"new": len(verdict.new), "grandfathered": len(verdict.grandfathered), "fixed": verdict.fixed}
    rest = {"files": scan.counts, "renamed": verdict.renamed, "warnings": scan.warnings, "violations": violations}
    return json.dumps(totals | rest, indent=2)


def as_sarif(verdict: RatchetResult) -> str:
    return json.dumps(to_sarif("orchestrator scan", _results(verdict), RULES), indent=2)


def _results(verdict: RatchetResult) -> Iterator[Result]:
    seen: Counter[tuple[str, str]] = Counter()
    both = [(found, False) for found in verdict.new] + [(found, True) for found in verdict.grandfathered]
    for found, old in sorted(both):
        seen[found.path, found.key] += 1
        fingerprint = digest(found.path, found.key, str(seen[found.path, found.key]))
        yield Result(found.rule, found.level, redact(found.message), found.path, found.line or None, fingerprint, old)


def burn_down(baseline: Baseline) -> str:
    """What is left to fix, in Markdown."""
    rules: Counter[str] = Counter()
    files: Counter[str] = Counter()
    for path, allowance in sorted(baseline.items()):
        for key, count in sorted(allowance.violations.items()):
            rules[rule_of(key)] += count
            files[path or "."] += count
    parts = [f"Grandfathered violations left: {rules.total()}."]
    for heading, counts in (("Rule", rules), ("File", files)) if rules else ():
        rows = [f"| {_cell(name)} | {count} |" for name, count in counts.most_common(_BURN_DOWN_ROWS)]
        if len(counts) > len(rows):
            rest = [count for _, count in counts.most_common()[len(rows) :]]
            rows.append(f"| {len(rest)} more | {sum(rest)} |")
        parts.append("\n".join([f"| {heading} | Left |", "|---|---:|", *rows]))
    return "\n\n".join(parts)


def _cell(name: str) -> str:
    return "`" + one_line(name).replace("`", "'").replace("|", "\\|") + "`"
