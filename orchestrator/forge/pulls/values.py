"""A pull request and a branch's rules, as every adapter gives them. A commit's CI is in `ci.py`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import bracex

from orchestrator.core.errors import UsageError
from orchestrator.forge.pulls.ci import Demands, Snapshot

PullState = Literal["open", "closed", "merged"]
Opinion = Literal["approves", "objects", "comments", "dismissed", "replaced"]
"""The last two hold nothing back, but their text is still read. `replaced` is not its author's last opinion."""
MergeState = Literal["clean", "unstable", "blocked", "outdated", "unknown"]
"""The forge's own word. `unstable` can be merged though a check has not passed. `outdated` is behind or conflicts."""


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    title: str
    """Without the prefix by which the adapter marks a draft."""
    body: str
    state: PullState
    draft: bool
    base: str
    tip: str
    merge_commit: str = ""
    branch: str = ""
    """Empty for a fork's."""
    id: str = ""
    """The forge's own, where its number will not do."""


@dataclass(frozen=True, kw_only=True)
class PersonsPull(Pull):
    """As `review` reads it."""

    labels: tuple[str, ...]
    trusted: bool
    """Its author may instruct an agent."""


@dataclass(frozen=True)
class OpenPull:
    number: int
    branch: str
    """Empty for a fork's."""
    comments: int
    updated: str


@dataclass(frozen=True)
class Remark:
    path: str
    line: int
    """In the new code."""
    text: str
    key: str


@dataclass(frozen=True)
class Post:
    """A comment, a review's text, or a remark in a thread."""

    id: int
    """A later one of its kind has a greater id."""
    author: str
    text: str
    trusted: bool
    """Its author may instruct an agent."""
    is_ours: bool = False
    review: int | None = None
    """The review that a remark came with."""
    at: str = ""
    """When it was first posted, in ISO 8601."""
    edited: bool = False


@dataclass(frozen=True)
class Review:
    post: Post
    opinion: Opinion
    counts: bool
    """The forge counts it for the branch's rules."""


@dataclass(frozen=True)
class Thread:
    path: str
    line: int
    posts: tuple[Post, ...]
    resolved: bool = False
    first_line: int | None = None
    """If it is on several lines. `line` is the last."""
    resolver: str = ""
    """Who resolved it, if the forge says."""

    @property
    def is_withdrawn(self) -> bool:
        """Its writer has resolved it. No forge says when, so any reply may be newer than that."""
        return self.resolved and [post.author for post in self.posts] == [self.resolver]

    @property
    def place(self) -> str:
        if self.first_line and self.first_line != self.line:
            return f"{self.path}:{self.first_line}-{self.line}"
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Conversation:
    labels: tuple[str, ...] = ()
    comments: tuple[Post, ...] = ()
    reviews: tuple[Review, ...] = ()
    threads: tuple[Thread, ...] = ()
    has_reviewer: bool = False
    """A person or a team has been asked to review."""

    @property
    def remarks(self) -> list[Post]:
        return [post for thread in self.threads for post in thread.posts]

    @property
    def stands(self) -> dict[str, Review]:
        """By author, the last review that took the place of their earlier opinion."""
        reviews = sorted(self.reviews, key=lambda review: review.post.id)
        return {review.post.author: review for review in reviews if review.opinion not in ("comments", "replaced")}


@dataclass(frozen=True)
class Removal:
    """A pull request left the merge queue unmerged."""

    id: str
    reason: str
    by_person: bool
    commit: str = ""
    """What the queue had CI run on."""


@dataclass(frozen=True)
class PullDetails:
    """All that landing asks of a pull request."""

    pull: Pull
    conversation: Conversation
    ci: Snapshot | None
    """None unless it is open and the forge has caught up with its tip."""
    merge_state: MergeState
    opened_at: float
    """In seconds since 1970."""
    version: str
    """It changes when people do something to the pull request."""
    review_state: Literal["approved", "lacking", "objected"] | None = None
    """The forge's own word on the reviews, if it gives one."""
    readied: str = ""
    """Names the last time that it was marked ready, where the forge keeps that."""
    in_queue: bool = False
    removals: tuple[Removal, ...] = ()
    """The last two since its last push."""


@dataclass(frozen=True)
class Look:
    """The target and some of its pull requests, at one moment."""

    head: str | None
    """Fetched. None if the branch is not cut yet."""
    pulls: Mapping[int, PullDetails]
    """By number. One that was deleted is left out."""
    queue: tuple[str, ...] = ()
    """This repository's branches in the merge queue, in its order."""


Limited = Literal[
    "creation", "updates", "deletion", "rewriting", "merge commits", "signatures", "branch name", "message",
    "author", "committer", "files", "merging", "scanning", "other systems", "unknown",
]  # fmt: skip
"""`merging` asks for a pull request, checks or a queue. `other systems` asks for a deployment, say."""
Bypass = Literal["always", "merging", "never"]
# We cannot tell whether a pull request meets these.
_UNJUDGED = ("files", "scanning", "other systems", "unknown")


@dataclass(frozen=True)
class Pattern:
    operator: str = ""
    """Of regex, starts_with, ends_with and contains."""
    text: str = ""
    is_negated: bool = False


@dataclass(frozen=True)
class Restriction:
    """One rule on a branch."""

    name: str
    limits: Limited
    bypass: Bypass = "never"
    """When this token may pass it by."""
    pattern: Pattern = Pattern()
    says: str = ""
    """Its settings, for a person."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What a branch asks of a pull request, as far as this token may know."""

    branch: str
    methods: tuple[str, ...]
    """Of squash, merge and rebase, in this order: a rebase needs the branch to be one commit."""
    checks: frozenset[tuple[str, int | None]] = frozenset()
    """Each required check's name, and the App that must report it."""
    check_patterns: tuple[str, ...] = ()
    """Each must match a check, and all that match must pass."""
    workflows: tuple[str, ...] = ()
    scanners: tuple[str, ...] = ()
    approvals: int = 0
    names_approvers: bool = False
    """It matters who approves, or when: code owners, or someone after the last push."""
    up_to_date: bool | None = False
    """None if this token may not read it. Then the pull request's state or a refused merge tells."""
    queue: str = ""
    """The merge queue's method, if there is a queue."""
    blank_squash: bool = False
    """The forge's own message for a squash has a subject only."""
    blockers: tuple[str, ...] = ()
    """The rules that may be why the forge blocks a pull request for no reason that we can see."""
    queue_builds: int | None = None
    """How many entries the merge queue tests at once."""
    dismissing: str = ""
    """A rule by which a push voids approvals."""
    restrictions: tuple[Restriction, ...] = ()
    hides_restrictions: bool = False

    @property
    def merges_by_bypass(self) -> bool:
        """A rule restricts who merges. We may bypass it, but the forge calls every pull request blocked."""
        bypasses = [rule.bypass for rule in self.restrictions if rule.limits == "updates"]
        return bool(bypasses) and "never" not in bypasses

    def method(self, chosen: str | None) -> str:
        """How leaves are merged. Raises `UsageError` if no way would put their trailers on the branch."""
        if self.queue == "squash" and self.blank_squash:
            raise UsageError(
                f"the merge queue of {self.branch} squashes with an empty message, so no commit would name its leaf",
                "In the repository's settings, let squash messages default to the description or the commit details.",
            )
        if self.queue:
            return self.queue
        remedy = "Change [forge] merge_method, or allow squash merging in the repository's settings and rules."
        if not self.methods:
            raise UsageError(f"{self.branch} allows no merge method that we can use", remedy)
        if chosen and chosen not in self.methods:
            raise UsageError(f"{self.branch} allows {' or '.join(self.methods)}, not {chosen}", remedy)
        return chosen or self.methods[0]

    def demands(self, snapshot: Snapshot, ignored: Collection[str]) -> Demands:
        """A pattern that matches none of the commit's checks is itself what is missing."""
        required = set(self.checks)
        names = {check.name for check in snapshot.checks}
        for pattern in self.check_patterns:
            required |= {(name, None) for name in _matching(pattern, names) or [pattern]}
        is_open_ended = not names.issuperset(self.check_patterns)
        return Demands(required, self.workflows, self.scanners, ignored, is_open_ended)

    def unseen_by_bypass(self, snapshot: Snapshot, ignored: Collection[str]) -> list[str]:
        """What a merge by bypass could pass unmet, since the forge would not enforce it and we do not look at it."""
        unjudged = [rule for rule in self.restrictions if rule.limits in _UNJUDGED]
        unseen = [f"the rule `{rule.name}`" for rule in unjudged if rule.bypass != "never"]
        demands = self.demands(snapshot, ignored)
        unseen += [f"the required check `{name}`" for name, _ in demands.required if demands.ignores(name)]
        if snapshot.is_partial and not self.checks:
            unseen.append("checks that this token cannot see")
        return unseen


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    patterns = bracex.expand(pattern)
    return [name for name in names if name == pattern or any(fnmatchcase(name, each) for each in patterns)]
