"""What is kept of audits and verifications. This is a stored format: fields may be added, with defaults."""

from typing import Any, Literal

from msgspec import Struct

from orchestrator.core.issues import Size
from orchestrator.core.stored.findings import Vote

PRIORITIES = ("P0", "P1", "P2", "P3")
JUDGED = PRIORITIES[:2]
RECORD_VERSION = 1


class AuditFinding(Struct, frozen=True):
    id: str
    """Made from its file's path and the lines that it quotes, so neither wording nor line number changes it."""
    priority: str
    title: str
    detail: str
    file: str
    line: int
    quote: str
    suggestion: str
    anchors: tuple[str, ...] = ()
    """A digest for each line that it quotes, the most telling first. Findings that share one are at one place."""
    blob: str = ""
    domains: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    fate: Literal["noted", "unjudged", "confirmed", "refuted"] = "noted"

    @property
    def claim(self) -> dict[str, Any]:
        """What an agent is told."""
        keys = ("id", "priority", "title", "detail", "file", "line", "quote", "suggestion")
        return {key: getattr(self, key) for key in keys}

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


class Unchecked(Struct, frozen=True):
    """A P0 or P1 finding whose quote or file matches nothing, so that no skeptic could judge it."""

    domain: str
    priority: str
    title: str
    detail: str
    file: str
    why: str
    blobs: dict[str, str]
    """It stands until one of these changes: its file or, if there is no such file, those that the auditor was given."""


class FileResult(Struct, frozen=True, omit_defaults=True):
    """What one domain found in one file."""

    blob: str
    audit: int
    findings: tuple[AuditFinding, ...] = ()


class AuditRun(Struct, frozen=True):
    """Which audit this is."""

    number: int
    commit: str
    date: str
    since: int
    """The last audit that set out to read everything. Older results no longer count."""
    full: bool = False
    finished: bool = False

    @property
    def name(self) -> str:
        return f"audit-{self.number}"


class Task(Struct, frozen=True):
    """A leaf before it is an issue."""

    key: str
    title: str
    detail: str
    files: tuple[str, ...]
    size: Size
    findings: tuple[str, ...]
    """The ids of those that must be gone once it has landed."""
    needs: tuple[str, ...] = ()
    """The keys of the earlier tasks of its cause that it cannot do without."""


class Cause(Struct, frozen=True):
    title: str
    detail: str
    findings: tuple[str, ...]
    tasks: tuple[Task, ...]


class VerifyCheck(Struct, frozen=True):
    """One question of `verify`: about a leaf, or about one of the findings that it was filed for."""

    finding: str | None
    title: str
    verdict: Literal["holds", "fails", "unknown"]
    reasons: dict[str, str]
    """By specialist."""
    doubters: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    error: str = ""


class VerifiedLeaf(Struct, frozen=True):
    id: int
    title: str
    commit: str | None
    """None for a leaf that a person closed as completed."""
    checks: tuple[VerifyCheck, ...]
    follow_up: int | None = None


class Verification(Struct, frozen=True):
    version: int
    epic: int
    date: str
    target: str
    commit: str
    files: dict[str, str | None]
    """The SHA-256 of each file that was reviewed. None for one that is not there."""
    leaves: tuple[VerifiedLeaf, ...]
    not_landed: tuple[int, ...]
    skipped: tuple[int, ...] = ()
    """The leaves that a person has dropped. Nothing is claimed of them."""
    in_doubt: tuple[int, ...] = ()
    """Those of `not_landed` that did land, and whose work the target may have lost since."""

    @property
    def holds(self) -> bool:
        checks = [check for leaf in self.leaves for check in leaf.checks]
        return bool(checks) and not self.not_landed and all(check.verdict == "holds" for check in checks)
