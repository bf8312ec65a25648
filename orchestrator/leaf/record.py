"""What the journal keeps about epics and leaves. This is a stored format: fields may be added, with defaults.

Only `lifecycle` makes a leaf's next record.
"""

from typing import Any, Literal

from msgspec import field

from orchestrator.core.issues import Comment, Size
from orchestrator.core.stored import Stored
from orchestrator.core.stored.findings import Finding
from orchestrator.core.stored.proofs import Proof
from orchestrator.leaf.stages import Stage
from orchestrator.planning.footprint import Footprint

_SUMMARY_CHARS = 200

State = Literal["waiting", "running", "ready", "landed", "held", "failed", "blocked", "closed", "skipped", "reverted"]

Wait = Literal["none", "approval", "merge"]
"""What a `ready` leaf waits for on the forge: a person's approval, or the outcome of a merge that we have asked for."""

Waiver = Literal["none", "dropped", "released", "completed"]
"""Why it need not land: `skip`, `skip --release`, or an issue closed as completed."""

Presence = Literal["absent", "present", "reopened", "doubted", "redone", "reverted", "gone"]
"""What has become of its landing.

reopened: it stands, but a person has reopened the issue
doubted:  the target has only a part of it, or code cannot tell
redone:   either of those, and since then new work has begun
gone:     its commit has left the target's history
"""

Settling = Literal["none", "to_close", "restored", "closed", "to_reopen", "open_again", "to_leave", "left_closed"]
"""What we owe its issue after a landing or a revert, or have done to it.

restored: to close, since it is open only because of a revert that a person has taken back
to_leave: to leave closed
"""


class AuthorQuestion(Stored, frozen=True):
    """What an author asked of a person."""

    text: str
    seen: tuple[str, ...] = ()
    """The digests of the comments that the issue had then. Any other comment is an answer."""
    issue: str = ""
    """The digest of the issue's text then."""
    answer: str = ""


class AlreadyDone(Stored, frozen=True):
    """An author's claim that the issue needs no change, which a verifier confirmed on `commit`."""

    commit: str
    claim: str
    check: str
    identity: str = ""


class Progress(Stored, frozen=True):
    """How far a lane has come with a leaf."""

    base: str = ""
    """The commit that the work was begun on: one of the target, or a footing."""
    commit: str | None = None
    """The work so far, which goes on the branch if the leaf stops."""


class Restart(Stored, frozen=True):
    """Where `replay` wants a leaf to start again."""

    commit: str | None = None
    implemented: bool = False
    carried: tuple[Finding, ...] = ()
    trace: dict[str, Any] = field(default_factory=dict)


class Reply(Stored, frozen=True):
    """What we owe a person who asked for something."""

    request: str
    text: str
    on_issue: bool = False


class Support(Stored, frozen=True):
    """One version of a leaf's reviewed change, under another leaf."""

    leaf: int
    version: str


class Footing(Stored, frozen=True):
    """What a base is made of that is not on the target."""

    ground: str
    """The commit of the target."""
    supports: tuple[Support, ...]


class Change(Stored, frozen=True):
    """A leaf's work, with what its pull request says."""

    base: str
    commit: str
    issue: str = ""
    """The digest of the issue's text that it answers."""
    trace: dict[str, Any] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    """What each repair did."""
    revert: bool = False
    checked: str = ""
    """The commit with the last edit. A finding is fixed only if it was shown fixed there."""
    lines: tuple[int, int] | None = None
    """The numbers of lines that it adds and removes."""
    heard: tuple[str, ...] = ()
    """The keys of the issue's comments that one of its authors has read."""
    reply: Reply | None = None
    footing: Footing | None = None
    """Set while its base holds other leaves' changes."""
    handed_off: str = ""
    """The commit that its lane handed off, if code has moved it since."""

    @property
    def version(self) -> str:
        """The same for as long as only code moves it."""
        return self.handed_off or self.commit

    @property
    def ground(self) -> str:
        """The commit of the target that it was made on."""
        return self.footing.ground if self.footing else self.base


class Repair(Stored, frozen=True):
    """Why a leaf left the merge queue."""

    kind: Literal["conflict", "red", "requested", "commented", "amended", "moved", "recheck", "remake", "shared"]
    onto: str
    text: str = ""
    ref: str = ""
    replaced: str = ""
    """For `amended`: our commit, if the person's branch replaces it and does not just add to it."""
    by_us: bool = False
    """Whether our own landings caused the conflict, or made a green repair red. That is no fault of the leaf."""
    is_local: bool = False
    """For `amended`: whether the person changed the branch in this clone, and not on the forge."""
    words: dict[str, Comment] = field(default_factory=dict)
    """For `commented`: the comments on the issue that are to be read, by key."""

    @property
    def is_request(self) -> bool:
        """Whether it is a person's word, on the pull request or on the issue."""
        return self.kind in ("requested", "commented")

    @property
    def summary(self) -> str:
        """In one line."""
        return (self.text or "a person has changed its branch").partition("\n")[0].removesuffix(":")[:_SUMMARY_CHARS]

    @property
    def counts(self) -> bool:
        """Whether it uses up one of the leaf's repairs."""
        return self.kind in ("conflict", "red") and not self.by_us


class Doubt(Stored, frozen=True):
    """Why code cannot tell whether a leaf's work is on the target."""

    text: str
    digest: str
    """Of what the target lacks. An approval is bound to it."""


class Landing(Stored, frozen=True):
    """What git says of a leaf that we have landed.

    landed:   `commit` landed it, and stands
    reverted: `commit` is our own revert of it
    undone:   `commit` is a person's, and takes its change back
    gone:     `commit` landed it, and is not in the target's history
    unclear:  `commit` landed it, and there is a `doubt`

    And of one that was found already done on `commit`:

    already_done: the target holds that commit
    check_lost:   it does not, or there is a `doubt` about work that the check rested on
    check_lapsed: such work was undone, as the `doubt` says
    """

    kind: Literal["landed", "reverted", "undone", "gone", "unclear", "already_done", "check_lost", "check_lapsed"]
    commit: str
    written_at: int = 0
    """The author's time of the commit that landed it, which a rebase keeps."""
    done: AlreadyDone | None = None
    original: str = ""
    """The commit that landed it, before anybody amended, rebased or squashed that."""
    doubt: Doubt | None = None

    @property
    def reverted(self) -> bool:
        return self.kind != "landed"


class Claim(Stored, frozen=True):
    owner: str | None = None
    """The process that runs it, or that has it in its merge queue."""
    lane: int | None = None
    lease: Footprint | None = None
    """The files that it holds."""
    progress: Progress | None = None
    """Only while it is in a lane."""


class Scouting(Stored, frozen=True):
    footprint: Footprint | None = None
    size: Size | None = None


class Said(Stored, frozen=True):
    """What agents answered beside a diff."""

    questions: tuple[AuthorQuestion, ...] = ()
    assumptions: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    """Their reasons for changing nothing, since it was last implemented."""
    already_done: AlreadyDone | None = None
    requests: tuple[str, ...] = ()
    """What people have asked of its change."""


class ReviewNotes(Stored, frozen=True):
    findings: tuple[Finding, ...] = ()
    """The findings of this attempt."""
    owed: tuple[Finding, ...] = ()
    """Every finding that was confirmed for its issue since it last landed, in any attempt."""
    proof: Proof | None = None


class QueuePlace(Stored, frozen=True):
    ready_at: float = 0
    proposed: str | None = None
    """The commit that the forge has as ready to merge."""
    repair: Repair | None = None
    repairs_used: int = 0
    others_threads: tuple[str, ...] = ()
    """The unresolved threads on its pull request that no agent reads, each as its author and its place."""


class OnTarget(Stored, frozen=True):
    """Its last landing. See `Landing`."""

    commit: str | None = None
    written_at: int = 0
    reverted_by: str | None = None
    deferred: tuple[int, ...] = ()
    original: str = ""


class Stop(Stored, frozen=True):
    """What a person needs to go on with a stopped leaf."""

    next: str = ""
    redo: str = ""
    """The finished steps that led to its failure, which `replay` runs afresh: a prefix of their names."""
    holds: tuple[str, ...] = ()
    transcript: str = ""
    worktree: str = ""


class Steering(Stored, frozen=True):
    """What `approve` and `replay` have asked for."""

    approved: tuple[str, ...] = ()
    restart: Restart | None = None
    replayed: str = ""
    """The digest of the last `replay`'s options. The same command carries on, and does not rewind again."""
    replays: int = 0
    note: str = ""
    models: dict[str, str] = field(default_factory=dict)
    """By back end."""
    heard: str = ""
    """The last of a person's decisions on the forge that it has taken in."""


class LeafRecord(Stored, frozen=True):
    epic: int
    id: int
    title: str = ""
    identity: str = ""
    """Tells its issue from a later one with the same number."""
    needs: tuple[int, ...] = ()
    size: Size = "small"
    member: bool = True
    """False once it has been taken out of the epic, which can happen in any state."""

    state: State = "waiting"
    wait: Wait = "none"
    waiver: Waiver = "none"
    presence: Presence = "absent"
    settling: Settling = "none"
    stage: Stage | None = None
    reason: str = ""

    tip: str | None = None
    """Where we last put its branch."""
    url: str = ""
    touched: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    """The tests, or gates with no report, that were both red and green on one tree while it was gated."""
    change: Change | None = None
    """Set once it is through review."""
    stands_on: tuple[int, ...] = ()
    """The leaves that it was started on. `Stacks.under` says which of them are still to land."""
    refused: tuple[Support, ...] = ()
    """The changes that it last tried to stand on, and could not."""

    claim: Claim = Claim()
    scouting: Scouting = Scouting()
    said: Said = Said()
    review: ReviewNotes = ReviewNotes()
    queue: QueuePlace = QueuePlace()
    on_target: OnTarget = OnTarget()
    stop: Stop = Stop()
    steering: Steering = field(default_factory=Steering)

    @property
    def dropped(self) -> bool:
        return self.waiver in ("dropped", "released")

    @property
    def released(self) -> bool:
        """Whether its dependents may go on without it."""
        return self.waiver in ("released", "completed")

    @property
    def settled(self) -> bool:
        return self.settling in ("closed", "open_again", "left_closed")

    @property
    def left_closed(self) -> bool:
        return self.settling in ("to_leave", "left_closed")

    @property
    def reverting(self) -> bool:
        """Whether its change is the one that undoes it."""
        return self.change is not None and self.change.revert

    @property
    def branch(self) -> str:
        return f"orchestrator/{'revert' if self.reverting else 'leaf'}-{self.id}"

    @property
    def stands(self) -> bool:
        """Whether its landing was on the target when we last looked, with no newer work begun."""
        being_reverted = self.state == "ready" and self.reverting
        return self.state == "landed" or being_reverted or self.presence == "reopened"

    @property
    def frees_dependents(self) -> bool:
        return self.released or (self.stands and self.presence != "reopened")

    @property
    def has_landed(self) -> bool:
        """Whether its last attempt landed, even if that has been undone."""
        return self.stands or self.state == "reverted" or self.presence == "doubted"

    @property
    def has_work(self) -> bool:
        """Whether there is work of ours that has not been seen to land."""
        return self.tip is not None or (self.change is not None and not self.settled)

    @property
    def is_stopped(self) -> bool:
        return self.state in ("failed", "held", "skipped", "reverted")

    @property
    def awaits_answer(self) -> bool:
        return "question" in self.stop.holds

    @property
    def question(self) -> str:
        """The question that holds it, if one does."""
        return self.said.questions[-1].text if self.state == "held" and self.awaits_answer else ""

    def command(self, verb: str) -> str:
        return f"orchestrator {verb} epic-{self.epic} {self.id}"

    @property
    def remaining(self) -> tuple[Finding, ...]:
        """Confirmed, and not shown fixed."""
        return tuple(finding for finding in self.review.findings if finding.fate == "confirmed")


class EpicRecord(Stored, frozen=True):
    number: int
    title: str
    target: str
    repo: str | None = None
    lanes: int = 0
    """Lanes used by the last wave; 0 before the first."""
    lanes_label: str = ""
    budget_usd: float | None = None
    budget_tokens: int | None = None
    with_deferred: bool = False
    flaky: tuple[str, ...] = ()
    """The tests and gates that this epic's runs found flaky on the target."""
    closed: bool = False
    outlook: str = ""
    """What a person must still do, once every leaf is in."""
