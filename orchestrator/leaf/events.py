"""All that can happen to a leaf. `lifecycle` says in which states each may happen, and what follows."""

from dataclasses import dataclass, field
from typing import Literal

from orchestrator.core.findings import Finding
from orchestrator.core.issues import IssueState, Size
from orchestrator.core.proofs import Proof
from orchestrator.leaf.holds import Hold
from orchestrator.leaf.record import AlreadyDone, AuthorQuestion, Change, Landing, Progress, Repair, Restart
from orchestrator.leaf.stages import Stage
from orchestrator.planning.footprint import Footprint

# The epic and the issue


@dataclass(frozen=True)
class Listed:
    title: str
    identity: str
    needs: tuple[int, ...]
    size: Size


@dataclass(frozen=True)
class Unlisted:
    """It was taken out of the epic."""


@dataclass(frozen=True)
class NumberReused:
    """Its number now names another issue, of which nothing is known."""


@dataclass(frozen=True)
class IssueClosed:
    how: IssueState


@dataclass(frozen=True)
class IssueReopened:
    pass


@dataclass(frozen=True)
class TakenByOther:
    reason: str


@dataclass(frozen=True)
class GivenBack:
    """Its issue may be ours again, so it is tried."""


# In a lane


@dataclass(frozen=True)
class Waits:
    reason: str
    blocked: bool = False


@dataclass(frozen=True)
class Claimed:
    owner: str
    lane: int
    lease: Footprint | None


@dataclass(frozen=True)
class Scouted:
    footprint: Footprint
    scouted_size: Size | None
    size: Size


@dataclass(frozen=True)
class EnteredStage:
    stage: Stage


@dataclass(frozen=True)
class Reached:
    progress: Progress


@dataclass(frozen=True)
class Advanced:
    """Its work now changes these files."""

    changed: tuple[str, ...]


@dataclass(frozen=True)
class BranchMoved:
    tip: str | None


@dataclass(frozen=True)
class Drafted:
    url: str


@dataclass(frozen=True)
class Proved:
    proof: Proof


@dataclass(frozen=True)
class FindingsNoted:
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class FindingsOwed:
    """These were confirmed for its issue in a repair, under another epic, or before the journal was lost."""

    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Reviewed:
    change: Change
    findings: tuple[Finding, ...]
    at: float


@dataclass(frozen=True)
class HandedOff:
    url: str | None
    """None if the change is not published yet."""
    owner: str | None
    """The process that will land it, if one is known."""


@dataclass(frozen=True)
class Flaked:
    """These tests or gates were both red and green on one tree."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Paused:
    reason: str
    keeps_files: bool = True


# What agents answer beside a diff


@dataclass(frozen=True)
class Implemented:
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class Declined:
    """An agent changed nothing, and gave this reason."""

    reason: str


@dataclass(frozen=True)
class Asked:
    question: AuthorQuestion


@dataclass(frozen=True)
class FoundDone:
    done: AlreadyDone


@dataclass(frozen=True)
class CheckLost:
    """The target does not hold the commit on which it was found already done."""

    done: AlreadyDone
    leave_closed: bool


# In the merge queue


@dataclass(frozen=True)
class Queued:
    owner: str


@dataclass(frozen=True)
class Published:
    url: str


@dataclass(frozen=True)
class QueueWaits:
    reason: str


@dataclass(frozen=True)
class StandingRead:
    awaits_approval: bool
    may_be_merging: bool


@dataclass(frozen=True)
class BroughtUpToDate:
    change: Change


@dataclass(frozen=True)
class MergeBegun:
    pass


@dataclass(frozen=True)
class SentToRepair:
    need: Repair
    reason: str


@dataclass(frozen=True)
class BlockerLost:
    """The target does not hold a leaf that this one needs. Its change is kept."""

    reason: str


# Stopping


@dataclass(frozen=True)
class Traces:
    """Where a person finds what a stopped leaf did."""

    transcript: str = ""
    worktree: str = ""


@dataclass(frozen=True)
class Failed:
    reason: str
    redo: str = ""
    advice: str = ""
    """Options for `replay`."""
    traces: Traces = Traces()


@dataclass(frozen=True)
class PutOnHold:
    holds: tuple[Hold, ...]
    reason: str
    redo: str = ""
    traces: Traces = Traces()


# On the target


@dataclass(frozen=True)
class Landed:
    landing: Landing


@dataclass(frozen=True)
class Rebased:
    """The commit that landed it, or undid it, is the same one under another id."""

    landing: Landing


@dataclass(frozen=True)
class Undone:
    landing: Landing
    leave_closed: bool = False
    settled: bool = False


@dataclass(frozen=True)
class Deferred:
    issue: int


@dataclass(frozen=True)
class Settled:
    pass


# Steering


@dataclass(frozen=True)
class Skipped:
    release: bool


@dataclass(frozen=True)
class Approved:
    pass


@dataclass(frozen=True)
class Wishes:
    """What a `replay` asks of the agents from here on."""

    request: str = ""
    note: str | None = None
    models: dict[str, str] = field(default_factory=dict)
    answer: str = ""
    """The answer to the question that held the leaf."""


@dataclass(frozen=True)
class Retried:
    """`replay` keeps the reviewed change."""

    wishes: Wishes
    land_afresh: bool
    """Whether its repairs are given back, and the merge loop finds out again what stands in the way."""


@dataclass(frozen=True)
class Rewound:
    """`replay` drops the reviewed change."""

    wishes: Wishes
    tip: str | None
    """Where its branch is now. All that is on it has been taken into account."""
    due_round: int
    """The first review round whose fix is still to be made."""
    restart: Restart | None = None
    over: bool = False
    """Whether it is implemented anew."""
    rescout: bool = False


@dataclass(frozen=True)
class RevertQueued:
    change: Change
    touched: tuple[str, ...]
    at: float


@dataclass(frozen=True)
class RevertFailed:
    reason: str


@dataclass(frozen=True)
class WorkRemoved:
    """Its commits were removed, by `clean --force` or by git's pruning."""


IssueEvent = Listed | Unlisted | NumberReused | IssueClosed | IssueReopened | TakenByOther | GivenBack
LaneEvent = Waits | Claimed | Scouted | EnteredStage | Reached | Advanced | BranchMoved | Drafted | Flaked | Paused
ReviewEvent = Proved | FindingsNoted | FindingsOwed | Reviewed | HandedOff | Failed | PutOnHold
OutcomeEvent = Implemented | Declined | Asked | FoundDone | CheckLost
QueueEvent = Queued | Published | QueueWaits | StandingRead | BroughtUpToDate | MergeBegun | SentToRepair | BlockerLost
TargetEvent = Landed | Rebased | Undone | Deferred | Settled
SteeringEvent = Skipped | Approved | Retried | Rewound | RevertQueued | RevertFailed | WorkRemoved
LeafEvent = IssueEvent | LaneEvent | ReviewEvent | OutcomeEvent | QueueEvent | TargetEvent | SteeringEvent

NewsKind = Literal[
    "start", "stage", "scouted", "plan", "gates", "proof", "lens", "finding", "error", "warning", "paused",
    "ready", "waits", "gating", "gated", "cancelled", "updated", "repair", "deferred", "replay", "approved",
    "waiting", "running", "landed", "held", "failed", "blocked", "closed", "skipped", "reverted",
]  # fmt: skip
"""The kinds of line in a run's log, which people, the bus and `on_event` see. They are stored."""
