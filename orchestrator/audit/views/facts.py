"""What an audit found, whatever the form that it is shown in."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from orchestrator.audit.part import WHOLE, Part
from orchestrator.audit.records import PRIORITIES, AuditFinding, AuditRun, Cause, Unchecked
from orchestrator.core.errors import Paused
from orchestrator.core.issues import Draft, Issue
from orchestrator.core.secrets.redaction import one_line
from orchestrator.engine.spending import CallRecord, Total, total


@dataclass
class Partition:
    domain: str
    number: int
    files: tuple[str, ...]
    bytes: int
    problem: str = "the audit stopped before it was read"
    """Why it is not covered. Empty once it is."""

    @property
    def name(self) -> str:
        return f"{self.domain}/part-{self.number}"


@dataclass(frozen=True)
class Coverage:
    files: int
    """How many are in the scope of some domain."""
    left_out: dict[str, int]
    in_scope: dict[str, int]
    """By domain."""
    partitions: list[Partition]
    """Of the files that have no result yet."""

    def of(self, domain: str) -> list[Partition]:
        return [part for part in self.partitions if part.domain == domain]

    def unchanged(self, domain: str) -> int:
        return self.in_scope[domain] - sum(len(part.files) for part in self.of(domain))


@dataclass(frozen=True)
class Preview:
    commit: str
    state_dir: Path
    coverage: Coverage
    input_tokens: int
    cost_usd: float | None
    basis: str


@dataclass(frozen=True)
class Dropped:
    domain: str
    title: str
    file: str
    why: str


class EpicDraft(msgspec.Struct, frozen=True):
    epic: Draft
    leaves: tuple[Draft, ...]
    """Their `blocked_by` are positions in this list."""
    only_ordered: tuple[tuple[int, int], ...] = ()
    """The edges that stand only for a shared file, as positions: (later, earlier)."""


class Past(msgspec.Struct, frozen=True):
    """The last finished audit, for the trend."""

    run: AuditRun = msgspec.field(name="sitting")  # The name under which it is stored.
    findings: tuple[AuditFinding, ...]


@dataclass(frozen=True)
class Trend:
    new: list[AuditFinding]
    gone: list[AuditFinding]
    unseen: list[AuditFinding]
    """In files that were not covered, so not known to be gone."""


@dataclass
class Audit:
    run: AuditRun
    coverage: Coverage
    out: Path
    past: Past | None
    findings: list[AuditFinding] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    secret_domains: set[str] = field(default_factory=set)
    """The domains whose findings must stay out of a log."""
    problems: list[str] = field(default_factory=list)
    """What failed, other than partitions."""
    filed: dict[str, Issue] = field(default_factory=dict)
    """By the id of a finding."""
    turned_down: dict[str, str] = field(default_factory=dict)
    """People's reasons, by the id of a finding."""
    withheld: set[str] = field(default_factory=set)
    causes: list[Cause] = field(default_factory=list)
    draft: EpicDraft | None = None
    waiting: int = 0
    """How many leaves the cap leaves for another night."""
    epic: int | None = None
    calls: list[CallRecord] = field(default_factory=list)
    halt: Paused | None = None
    part: Part = WHOLE

    @property
    def uncovered(self) -> list[Partition]:
        return [part for part in self.coverage.partitions if part.problem]

    @property
    def complete(self) -> bool:
        return not (self.halt or self.problems or self.uncovered)

    @property
    def live(self) -> list[AuditFinding]:
        return [finding for finding in self.findings if finding.fate != "refuted"]

    @property
    def trend(self) -> Trend:
        before, live = [f for f in self._earlier if self.part.has(f.file, f.domains)], self.live
        then, now = ({anchor for finding in side for anchor in finding.anchors} for side in (before, live))
        blind = {(part.domain, path) for part in self.uncovered for path in part.files}
        blind |= {(claim.domain, claim.file) for claim in self.unchecked}
        trend = Trend([finding for finding in live if then.isdisjoint(finding.anchors)], [], [])
        for finding in before:
            if now.isdisjoint(finding.anchors):
                is_unseen = not self.coverage.files or any(
                    (domain, finding.file) in blind for domain in finding.domains
                )
                (trend.unseen if is_unseen else trend.gone).append(finding)
        return trend

    def as_past(self) -> Past:
        outside = [finding for finding in self._earlier if not self.part.has(finding.file, finding.domains)]
        return Past(self.run, (*self.live, *self.trend.unseen, *outside))

    @property
    def _earlier(self) -> tuple[AuditFinding, ...]:
        return self.past.findings if self.past else ()

    def of(self, domain: str) -> list[AuditFinding]:
        return [finding for finding in self.findings if domain in finding.domains]

    def counts(self, domain: str | None = None) -> dict[str, int]:
        """Findings by priority, and the refuted ones apart."""
        findings = self.of(domain) if domain else self.findings
        found = Counter("refuted" if finding.fate == "refuted" else finding.priority for finding in findings)
        return {name: found[name] for name in (*PRIORITIES, "refuted")}

    def spent(self, *, domain: str | None = None, role: str | None = None) -> Total:
        return total(call for call in self.calls if domain in (None, call.lens) and role in (None, call.role))

    def standing(self, finding: AuditFinding) -> str:
        """What has become of a finding, in a few words."""
        if reason := self.turned_down.get(finding.id):
            return f"{finding.fate}, filed as #{self.filed[finding.id].number} (not planned): {one_line(reason)}"
        if issue := self.filed.get(finding.id):
            return f"{finding.fate}, filed as #{issue.number} ({issue.state.replace('_', ' ')})"
        return f"{finding.fate}, withheld from the public" if finding.id in self.withheld else finding.fate
