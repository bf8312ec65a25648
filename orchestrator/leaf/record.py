"""What the journal keeps about epics and leaves. This is a stored format: fields may be added, with defaults."""

from typing import Any, Literal

from msgspec import Struct

from orchestrator.core.issues import Comment, Size
from orchestrator.planning.footprint import Footprint

State = Literal["waiting", "running", "ready", "landed", "held", "failed", "blocked", "closed", "skipped", "reverted"]


class Stored(Struct, frozen=True, omit_defaults=True):
    pass


class Vote(Stored, frozen=True):
    real: bool
    reason: str


class Finding(Stored, frozen=True):
    severity: str
    title: str
    detail: str
    file: str
    line: int | None
    suggestion: str
    id: str = ""
    lenses: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    fate: Literal["raised", "noted", "refuted", "confirmed", "fixed"] = "raised"
    proof: str = ""
    """What `verify` last said of it."""

    @property
    def claim(self) -> dict[str, Any]:
        """What an agent is told, and what a step about this finding is known by."""
        return {key: getattr(self, key) for key in ("id", "severity", "title", "detail", "file", "line", "suggestion")}


class Start(Stored, frozen=True):
    """What is pinned when a leaf starts."""

    base: str
    commit: str
    """The base, or earlier work that the leaf goes on from."""
    title: str
    body: str
    size: Size
    comments: tuple[Comment, ...] = ()
    implemented: bool = False
    carried: tuple[Finding, ...] = ()
    trace: dict[str, Any] = {}


class Restart(Stored, frozen=True):
    """Where `replay` wants a leaf to start again."""

    commit: str | None = None
    implemented: bool = False
    carried: tuple[Finding, ...] = ()
    trace: dict[str, Any] = {}


class Change(Stored, frozen=True):
    """A leaf's work, with what its pull request says."""

    base: str
    commit: str
    issue: str = ""
    """The digest of the issue's text that it answers."""
    trace: dict[str, Any] = {}
    cautions: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    """What each repair did."""
    revert: bool = False


class Repair(Stored, frozen=True):
    """Why a leaf left the merge queue."""

    kind: Literal["conflict", "red", "requested", "amended"]
    onto: str
    text: str = ""
    ref: str = ""


class LeafRecord(Stored, frozen=True):
    epic: int
    id: int
    title: str = ""
    needs: tuple[int, ...] = ()
    size: Size = "small"
    member: bool = True
    """False once it has been taken out of the epic."""

    state: State = "waiting"
    stage: str = ""
    reason: str = ""
    owner: str | None = None
    """The process that runs it, or that has it in its merge queue."""
    lane: int | None = None
    lease: Footprint | None = None
    """The files that it holds."""
    scouted: Footprint | None = None
    scouted_size: Size | None = None
    touched: tuple[str, ...] = ()

    tip: str | None = None
    """Where we last put its branch."""
    findings: tuple[Finding, ...] = ()
    change: Change | None = None
    """Set once it is through review."""
    ready_at: float = 0
    proposed: str | None = None
    """The commit that the forge has as ready to merge."""
    url: str = ""
    awaits_approval: bool = False
    """On the forge. Without `--watch`, no other process waits for it."""
    repair: Repair | None = None
    repairs_used: int = 0

    commit: str | None = None
    reverted_by: str | None = None
    settled: bool = False
    """Whether the issue work that follows a landing or a revert is done."""
    deferred: tuple[int, ...] = ()

    redo: str = ""
    """The finished steps that led to its failure, which `replay` runs afresh: a prefix of their names."""
    transcript: str = ""
    worktree: str = ""
    next: str = ""
    holds: tuple[str, ...] = ()
    approved: tuple[str, ...] = ()
    dropped: bool = False
    """Skipped by `skip`, not just left to someone who has taken it."""
    released: bool = False
    restart: Restart | None = None
    replayed: str = ""
    """The digest of the last `replay`'s options. The same command carries on, and does not rewind again."""
    note: str = ""
    models: dict[str, str] = {}
    """By back end, the model that `replay` asked for."""

    @property
    def reverting(self) -> bool:
        """Whether its change is the one that undoes it."""
        return self.change is not None and self.change.revert

    @property
    def branch(self) -> str:
        return f"orchestrator/{'revert' if self.reverting else 'leaf'}-{self.id}"

    @property
    def remaining(self) -> tuple[Finding, ...]:
        """Confirmed, and not shown fixed."""
        return tuple(finding for finding in self.findings if finding.fate == "confirmed")


class EpicRecord(Stored, frozen=True):
    number: int
    title: str
    target: str
    repo: str | None = None
    lanes: int = 0
    """Of its last wave, if it has had one."""
    lanes_label: str = ""
    budget_usd: float | None = None
    budget_tokens: int | None = None
    budget_flag_usd: float | None = None
    """The last wave's `--budget`, which also binds `merge` and `replay`."""
    with_deferred: bool = False
    closed: bool = False
    outlook: str = ""
    """What a person must still do, once every leaf is in."""
