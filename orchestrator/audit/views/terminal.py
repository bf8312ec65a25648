"""An audit in a few sentences. It names no finding that is withheld, since a CI log may be public."""

import shlex
import textwrap
from collections.abc import Iterable, Sequence

from orchestrator.audit.records import Unchecked
from orchestrator.audit.views.facts import Audit, Coverage, Partition, Preview
from orchestrator.core.issues import Draft
from orchestrator.core.secrets.redaction import printable
from orchestrator.views.status import money

# The manifest has them all.
_NAMED_PARTITIONS = 10
NOTHING_IN_SCOPE = "No file is in scope, so nothing was audited. Check [audit] exclude and each domain's `include`."


def files(coverage: Coverage) -> str:
    left_out = ", ".join(f"{count:,} {kind}" for kind, count in coverage.left_out.items())
    text = f"Files in scope: {coverage.files:,}. Left out: {left_out or 'none'}."
    return text if coverage.files else f"{NOTHING_IN_SCOPE} {text}"


def findings(audit: Audit) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in audit.counts().items())
    unjudged = sum(finding.fate == "unjudged" for finding in audit.findings)
    text = f"Findings: {counts}; {len(audit.dropped)} dropped for a false quote or file."
    if audit.unchecked:
        text += f" P0 or P1 findings that are unchecked until their files change: {len(audit.unchecked)}."
    return text + (f" Not yet judged by the skeptics: {unjudged}." if unjudged else "")


def unchecked(claim: Unchecked) -> str:
    return f"{claim.priority} {claim.title} ({claim.file}): {claim.why}"


def trend(audit: Audit) -> str:
    if not audit.past:
        return "There is no earlier audit to compare with."
    past, change = audit.past.run, audit.trend
    text = f"Since {past.name} ({past.date}): {len(change.new)} new, {len(change.gone)} gone"
    unseen = f", {len(change.unseen)} in files that were not covered" if change.unseen else ""
    return f"{text}, {len(audit.live) - len(change.new)} still there{unseen}."


def filing(audit: Audit) -> list[str]:
    withheld = sum(finding.fate == "confirmed" and finding.id in audit.withheld for finding in audit.findings)
    facts = {
        f"Filed as epic #{audit.epic}.": audit.epic,
        f"Findings that have an issue: {len(audit.filed)}.": audit.filed,
        f"Leaves that wait for another night ([audit] max_issues): {audit.waiting}.": audit.waiting,
        f"Security findings withheld from this public repository ([audit] publish_security): {withheld}.": withheld,
    }
    return [text for text, applies in facts.items() if applies]


def about_leaf(leaf: Draft) -> str:
    after = f"; after leaf {', '.join(str(n + 1) for n in leaf.blocked_by)}" if leaf.blocked_by else ""
    return f"{leaf.size}; {', '.join(leaf.files)}{after}"


def span(part: Partition) -> str:
    return part.files[0] + (f" … {part.files[-1]}" if part.files[1:] else "")


def headline(audit: Audit) -> str:
    uncovered = [f"Partitions not covered: {len(audit.uncovered)}."] if audit.uncovered else []
    return " ".join([f"{_cost(audit)}.", findings(audit), *filing(audit), *uncovered])


def _cost(audit: Audit) -> str:
    spent = audit.spent()
    return f"{audit.run.name} of {audit.run.commit[:12]}: {spent.agent_calls} agent calls, cost {money(spent.cost_usd)}"


def summary(audit: Audit, arguments: Sequence[str] = ()) -> str:
    """`arguments` are those that chose what it read. The command that files its draft repeats them."""
    uncovered = audit.uncovered
    lines = [
        "",
        _cost(audit),
        *_wrapped([files(audit.coverage), findings(audit), trend(audit), *filing(audit)]),
        *(f"Not covered: {part.name} ({span(part)}): {part.problem}" for part in uncovered[:_NAMED_PARTITIONS]),
        *([f"Not covered: {len(uncovered) - _NAMED_PARTITIONS} more."] if uncovered[_NAMED_PARTITIONS:] else []),
        *(f"Unchecked: {unchecked(claim)}" for claim in audit.unchecked if claim.domain not in audit.secret_domains),
        *(f"Failed: {problem}" for problem in audit.problems),
    ]
    if audit.draft and not audit.epic:
        lines += ["", f"Draft: {audit.draft.epic.title}"]
        for number, leaf in enumerate(audit.draft.leaves, 1):
            lines += [f"{number:>3}. {leaf.title}", f"     {about_leaf(leaf)}"]
        lines.append("")
    lines.append(f"Report: {audit.out / 'report.html'}")
    if audit.epic:
        lines.append(f"Next: orchestrator wave epic-{audit.epic} --verify")
    elif audit.draft:
        lines.append(f"Next: orchestrator audit --file-epic {shlex.join(arguments)}".rstrip())
    return printable("\n".join(lines))


def preview(ahead: Preview) -> str:
    coverage = ahead.coverage
    lines = [f"{p.name:<26}{len(p.files):>4} files {p.bytes / 1000:>5.0f} kB  {span(p)}" for p in coverage.partitions]
    lines += ["", f"{'Domain':<18}{'Files':>9}{'Unchanged':>11}{'Partitions':>12}{'To read':>12}"]
    for name, count in coverage.in_scope.items():
        parts = coverage.of(name)
        size = sum(part.bytes for part in parts) / 1000
        lines.append(f"{name:<18}{count:>9,}{coverage.unchanged(name):>11,}{len(parts):>12,}{size:>9,.0f} kB")
    cost = "an unknown cost (no price is known)" if ahead.cost_usd is None else money(ahead.cost_usd)
    forecast = f"Forecast: {len(coverage.partitions):,} audit calls, {ahead.input_tokens:,} input tokens, {cost}."
    texts = [f"Commit {ahead.commit[:12]}. {files(coverage)}", f"{forecast} It rests on {ahead.basis}."]
    return printable("\n".join([*lines, "", *_wrapped(texts)]).lstrip("\n"))


def _wrapped(texts: Iterable[str]) -> list[str]:
    return [textwrap.fill(text, 80) for text in texts]
