"""What a run needs of a forge. Calls block, may come from any thread, and are all safe to repeat.

Bad settings or credentials raise `UsageError`. An outage or a spent rate limit raises `Paused`.
A write that the forge refuses for this one change raises `StepFailed`.

A forge need not have the members of the protocols that follow `Forge`. Those that it has are used.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from orchestrator.core.errors import Paused
from orchestrator.core.issues import Brief, Draft, Issue


class Unreachable(Paused):
    """The forge does not answer. A run under `--watch` waits for it."""


@dataclass(frozen=True)
class Proposal:
    """One leaf's change, offered for the target."""

    leaf: int
    branch: str
    commit: str
    title: str
    body: str
    message: str
    """The message of the commit that lands, trailers included."""
    draft: bool = False
    """Not yet through review, or held: it must not look ready to merge."""
    supersedes: str = ""
    """The commit with which this leaf landed before, if it did. What proposed that one is over."""
    reviewed: bool = True
    """False while new work is not offered yet: `commit` is the branch as it is, and no pull request is opened."""
    subject_form: str = "{title}"
    """What `[commits] title` makes of a subject."""
    footing: str = ""
    """Only for a `Stacking` target: the commit that it was made on, while that holds leaves that have not landed."""

    def message_for(self, subject: str) -> str:
        """For a further commit on the branch: its own subject, and the same trailers."""
        trailers = self.message.rstrip().rpartition("\n\n")[2]
        return f"{self.subject_form.replace('{title}', subject)}\n\n{trailers}\n"


@dataclass(frozen=True)
class Standing:
    """What stands between a proposal and the target. When several apply, the first of these is given.

    merged:    it is merged already, by a queue or a person
    refused:   it cannot land without a person (closed, or a check timed out); `detail` says why
    amended:   people added commits; `ref` is their head, already fetched
    requested: a person's words are not yet answered; `detail` is what they wrote, `ref` names the request
    red:       a check failed, and again when run once more; `detail` is its log
    approval:  it waits for a person
    behind:    it conflicts with the target, or a rule wants it up to date
    pending:   it waits for checks or a merge queue
    clear:     nothing
    """

    kind: Literal["merged", "refused", "amended", "requested", "red", "approval", "behind", "pending", "clear"]
    detail: str = ""
    ref: str = ""
    replaced: str = ""
    """For `amended`: the commit that we proposed, if people rewrote the branch and did not just add to it."""
    queued: int = 0
    """For `pending` on a `QueueingTarget`: its place among our leaves in the forge's merge queue, from 1, else 0."""
    may_follow: bool = False
    """For `pending` on a `QueueingTarget`: only other leaves in the forge's merge queue keep it from being `clear`."""
    commanded: bool = False
    """For `pending` on a forge with `Talks`: a command in a comment has no reply yet."""
    others_threads: tuple[str, ...] | None = None
    """The unresolved threads that no agent may read, each as its author and its place. None if they were not read."""


@dataclass(frozen=True)
class Check:
    """One thing that `doctor` looked at."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str = ""


class Target(Protocol):
    """The branch that an epic's leaves land on."""

    name: str
    poll_s: float
    """The least time between two calls to `standings` when nothing is known to have changed."""

    def head(self) -> str:
        """Its commit, read afresh and present locally. An epic's branch that is not cut yet stands at the base."""

    def prepare(self) -> None:
        """Cut the branch if it is new. Raises `FailedClosed` if it could not be moved safely."""

    def published(self, branch: str) -> str | None:
        """The commit, fetched, of a leaf's branch on the forge, if it has one there."""

    def propose(self, proposal: Proposal) -> str:
        """Publish the commit and its text, never over a person's commits. Returns its address, if it has one."""

    def standings(self, proposals: Sequence[Proposal]) -> dict[int, Standing]:
        """Where each of these published proposals stands, by leaf."""

    def answer(self, proposal: Proposal, request: str, text: str) -> None:
        """Reply to the request for changes that `Standing.ref` named, which then counts as answered."""

    def land(self, proposal: Proposal, head: str, merged: str) -> None:
        """Try to land `merged`, the gated child of `head`, unless the target has left `head`.

        It promises nothing: the caller reads from git whether it happened, and otherwise asks `standings` again.
        """

    def withdraw(self, branch: str) -> None:
        """Tidy away a landed leaf's branch on the forge, unless people have added to it."""

    def deliver(self, title: str, body: str) -> str:
        """All leaves are in. Returns what a person must still do to bring them to the base, or nothing."""


class Forge(Protocol):
    repo: str | None
    """`owner/name`, where it is known."""

    def issues(self, numbers: Collection[int]) -> dict[int, Issue]:
        """These issues with their native links, in as few requests as can be. One that does not exist is left out."""

    def completed(self, references: Collection[str]) -> set[str]:
        """Those of these `owner/repo#N` in other repositories that are known to be completed."""

    def brief(self, number: int) -> Brief:
        """One issue, read afresh."""

    def file(self, draft: Draft) -> int:
        """File an issue with its native links, or complete the links of the one that has its key."""

    def filed(self, prefix: str) -> dict[str, Issue]:
        """The issues that we filed, open or closed, by each of their keys that starts with `prefix`.

        The keys may be kept anywhere. They are all asked for after each `issues` that does not set `Issue.keys`.
        """

    def comment(self, number: int, key: str, text: str) -> None:
        """Post a comment, or edit in place the one that has this key."""

    def close(self, number: int) -> None:
        """Close an issue as completed, unless it is closed."""

    def reopen(self, number: int) -> None: ...

    def is_public(self) -> bool:
        """Whether strangers can read what we post."""

    def target(self, epic: int | None) -> Target:
        """Where this epic lands. With no epic: the base itself, to be read only."""

    def checks(self) -> list[Check]:
        """Token rights and branch rules, for `doctor`."""


@runtime_checkable
class FreeChecks(Protocol):
    """A forge that can tell, before any agent is paid, that it would refuse to land a change."""

    def free_checks(self) -> list[Check]:
        """Made at the start of each run, so they take few requests. A failed one stops the run.

        They change nothing on the forge. To learn its rights, one may send a write that the forge must refuse.
        """


@runtime_checkable
class LandingNotes(Protocol):
    """A forge that knows which issues we closed. Without this, only the journal tells them from those people closed."""

    def note_landing(self, number: int, commit: str) -> None:
        """Remember the commit that landed an issue."""

    def noted_landings(self, numbers: Collection[int]) -> dict[int, str]:
        """The last such commit of each of these issues that has one."""


@runtime_checkable
class QueueingTarget(Protocol):
    """A target whose forge has a merge queue of its own, which can test several leaves at once."""

    def follow(self, proposal: Proposal, head: str, ahead: Sequence[int], onto: str, merged: str) -> None:
        """Try to queue a proposal behind these leaves, unless others of ours are queued or the target has left `head`.

        `onto` is `head` with those leaves, and `merged` is its gated child. Like `land`, it promises nothing.
        """

    def take_out(self, proposal: Proposal) -> None:
        """Take it out of the queue, if it is there. That is not held against it."""


@runtime_checkable
class Shelf(Protocol):
    """A target whose forge can keep work where no CI runs it. Without this, work before review is only in the clone."""

    def shelve(self, branch: str, commit: str) -> str:
        """Keep this as a branch's work, until the branch itself is pushed. Returns a command that fetches it."""

    def shelved(self, branch: str) -> str | None:
        """That commit, fetched."""


@runtime_checkable
class Stacking(Protocol):
    """A target that knows `Proposal.footing`. Without this, no leaf starts before those that it waits for have landed.

    It shows such a proposal against its footing, and calls it neither `clear`, `behind` nor `red`. Once the leaves
    under it are gone, it is proposed again without one, and that commit replaces the first.
    """

    shows_stacks: bool


@runtime_checkable
class OpenProposals(Protocol):
    """A target that can tell which pull requests are still open."""

    def still_open(self, branches: Collection[str]) -> dict[str, str]:
        """The address of the open pull request of each of these branches that has one."""
