"""All that can happen to a leaf. `transitions` says in which states each may happen, and `lifecycle` what follows."""

from typing import Literal

from msgspec import Struct, field

from orchestrator.core.issues import IssueState, Size
from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.proofs import Proof
from orchestrator.leaf.holds import Hold
from orchestrator.leaf.record import (
    AlreadyDone,
    AuthorQuestion,
    Change,
    Landing,
    Progress,
    Repair,
    Restart,
    Settling,
    Support,
)
from orchestrator.leaf.stages import Stage
from orchestrator.planning.footprint import Footprint

# The epic and the issue


class Listed(Struct, frozen=True):
    title: str
    identity: str
    needs: tuple[int, ...]
    size: Size


class Unlisted(Struct, frozen=True):
    """It was taken out of the epic."""


class NumberReused(Struct, frozen=True):
    """Its number now names another issue, of which nothing is known."""


class IssueClosed(Struct, frozen=True):
    how: IssueState


class IssueReopened(Struct, frozen=True):
    pass


class TakenByOther(Struct, frozen=True):
    reason: str


class GivenBack(Struct, frozen=True):
    """Its issue may be ours again, so it is tried."""


# In a lane


class Waits(Struct, frozen=True):
    reason: str
    blocked: bool = False


class Claimed(Struct, frozen=True):
    owner: str
    lane: int
    lease: Footprint | None
    stands_on: tuple[int, ...] = ()


class StandsOn(Struct, frozen=True):
    leaves: tuple[int, ...]
    refused: tuple[Support, ...] = ()


class Scouted(Struct, frozen=True):
    footprint: Footprint
    scouted_size: Size | None
    size: Size


class EnteredStage(Struct, frozen=True):
    stage: Stage


class Reached(Struct, frozen=True):
    progress: Progress


class Advanced(Struct, frozen=True):
    """Its work now changes these files."""

    changed: tuple[str, ...]


class BranchMoved(Struct, frozen=True):
    tip: str | None


class Drafted(Struct, frozen=True):
    url: str


class Proved(Struct, frozen=True):
    proof: Proof


class FindingsNoted(Struct, frozen=True):
    findings: tuple[Finding, ...]


class FindingsOwed(Struct, frozen=True):
    """These were confirmed for its issue in a repair, under another epic, or before the journal was lost."""

    findings: tuple[Finding, ...]


class Reviewed(Struct, frozen=True):
    change: Change
    findings: tuple[Finding, ...]
    at: float
    need: Repair | None = None
    """For a change that was reviewed elsewhere: what brings it here."""


class HandedOff(Struct, frozen=True):
    url: str | None
    """None if the change is not published yet."""
    owner: str | None
    """The process that will land it, if one is known."""


class Replied(Struct, frozen=True):
    """The reply that its change owed has been posted."""


class Flaked(Struct, frozen=True):
    """These tests or gates were both red and green on one tree."""

    names: tuple[str, ...]


class Paused(Struct, frozen=True):
    reason: str
    keeps_files: bool = True


# What agents answer beside a diff


class Implemented(Struct, frozen=True):
    assumptions: tuple[str, ...]


class Reassumed(Struct, frozen=True):
    """A fix has outdated some assumptions, or rests on new ones."""

    outdated: tuple[str, ...]
    added: tuple[str, ...]


class Declined(Struct, frozen=True):
    """An agent changed nothing, and gave this reason."""

    reason: str


class Asked(Struct, frozen=True):
    question: AuthorQuestion


class FoundDone(Struct, frozen=True):
    done: AlreadyDone


class CheckLost(Struct, frozen=True):
    """The target does not hold the commit on which it was found already done, or the work that was in it."""

    done: AlreadyDone
    settling: Settling
    why: str = "which is not on the target"


# In the merge queue


class Queued(Struct, frozen=True):
    owner: str


class Published(Struct, frozen=True):
    url: str


class QueueWaits(Struct, frozen=True):
    reason: str


class StandingRead(Struct, frozen=True):
    awaits_approval: bool
    may_be_merging: bool
    others_threads: tuple[str, ...] | None = None
    """None if the forge did not say."""


class BroughtUpToDate(Struct, frozen=True):
    change: Change


class MergeBegun(Struct, frozen=True):
    pass


class SentToRepair(Struct, frozen=True):
    need: Repair
    reason: str


class BlockerLost(Struct, frozen=True):
    """The target does not hold a leaf that this one needs. Its change is kept."""

    reason: str


# Stopping


class Traces(Struct, frozen=True):
    """Where a person finds what a stopped leaf did."""

    transcript: str = ""
    worktree: str = ""


class Failed(Struct, frozen=True):
    reason: str
    redo: str = ""
    advice: str = ""
    """Options for `replay`."""
    traces: Traces = Traces()


class PutOnHold(Struct, frozen=True):
    holds: tuple[Hold, ...]
    reason: str
    redo: str = ""
    traces: Traces = Traces()


# On the target


class Landed(Struct, frozen=True):
    landing: Landing


class Rebased(Struct, frozen=True):
    """The commit that landed it, or undid it, is the same one under another id."""

    landing: Landing


class Undone(Struct, frozen=True):
    landing: Landing
    settling: Settling = "to_reopen"


class Doubted(Struct, frozen=True):
    """Code cannot tell whether its work is still on the target, so a person is asked."""

    landing: Landing
    hold: Hold


class Deferred(Struct, frozen=True):
    issue: int


class Settled(Struct, frozen=True):
    pass


# Steering


class Skipped(Struct, frozen=True):
    release: bool


class Approved(Struct, frozen=True):
    pass


class Heard(Struct, frozen=True):
    """A person's decision that the forge keeps has been taken in."""

    decision: str


class Wishes(Struct, frozen=True):
    """What a `replay` asks of the agents from here on."""

    request: str = ""
    note: str | None = None
    models: dict[str, str] = field(default_factory=dict)
    answer: str = ""
    """The answer to the question that held the leaf."""


class Retried(Struct, frozen=True):
    """`replay` keeps the reviewed change."""

    wishes: Wishes
    land_afresh: bool
    """Whether its repairs are given back, and the merge loop finds out again what stands in the way."""


class Rewound(Struct, frozen=True):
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


class RevertQueued(Struct, frozen=True):
    change: Change
    touched: tuple[str, ...]
    at: float


class RevertFailed(Struct, frozen=True):
    reason: str


class WorkRemoved(Struct, frozen=True):
    """Its commits were removed, by `clean --force` or by git's pruning."""


IssueEvent = Listed | Unlisted | NumberReused | IssueClosed | IssueReopened | TakenByOther | GivenBack
LaneEvent = (
    Waits | Claimed | StandsOn | Scouted | EnteredStage | Reached | Advanced | BranchMoved | Drafted | Flaked | Paused
)
ReviewEvent = Proved | FindingsNoted | FindingsOwed | Reviewed | HandedOff | Replied | Failed | PutOnHold
OutcomeEvent = Implemented | Reassumed | Declined | Asked | FoundDone | CheckLost
QueueEvent = Queued | Published | QueueWaits | StandingRead | BroughtUpToDate | MergeBegun | SentToRepair | BlockerLost
TargetEvent = Landed | Rebased | Undone | Doubted | Deferred | Settled
SteeringEvent = Skipped | Approved | Heard | Retried | Rewound | RevertQueued | RevertFailed | WorkRemoved
LeafEvent = IssueEvent | LaneEvent | ReviewEvent | OutcomeEvent | QueueEvent | TargetEvent | SteeringEvent

NewsKind = Literal[
    "start", "stacked", "stage", "scouted", "plan", "gates", "proof", "lens", "finding", "error", "warning", "paused",
    "ready", "waits", "gating", "gated", "cancelled", "updated", "repair", "deferred", "replay", "approved",
    "waiting", "running", "landed", "held", "failed", "blocked", "closed", "skipped", "reverted",
]  # fmt: skip
"""The kinds of line in a run's log, which people, the bus and `on_event` see. They are stored."""
