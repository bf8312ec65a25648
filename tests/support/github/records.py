"""What the stand-in stores."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

ACTIONS = 15368
"""The App id of GitHub Actions."""
# Above 32 bits and unlike any issue number, so that a client that mixes them up fails.
_IDS = itertools.count(5_000_000_000)


class No(Exception):
    """GitHub refuses."""

    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@dataclass(kw_only=True, eq=False)
class Record:
    id: int = field(default_factory=lambda: next(_IDS))
    created_at: float = field(default_factory=time.time)
    edited_at: float | None = None


@dataclass(eq=False)
class Comment(Record):
    author: str
    body: str
    minimized: bool = False


@dataclass(eq=False)
class Post(Record):
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    comments: list = field(default_factory=list)


@dataclass(eq=False)
class Issue(Post):
    state_reason: str | None = None
    parent: int | None = None
    blocked_by: list = field(default_factory=list)
    """Numbers, `owner/repo#N` for other repositories, and None for one that the token may not see."""
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)


@dataclass(eq=False)
class Pull(Post):
    head: str = ""
    base: str = ""
    draft: bool = False
    from_fork: bool = False
    tip: str = ""
    open_conversation: bool = False
    """A review bot's thread, under a rule that wants every conversation resolved."""
    threads: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    opened_at: float = field(default_factory=time.time)
    readied: int = 0
    """How often it was marked ready for review."""
    merge_commit: str | None = None
    reviews: list = field(default_factory=list)
    """Each person's last."""
    earlier_reviews: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)
    """Those who were asked to review."""
    events: list = field(default_factory=list)
    """None for a push, and a `Removal` for each time that it left the merge queue unmerged."""


@dataclass(eq=False)
class Review(Record):
    author: str
    state: str
    body: str
    remarks: list
    """Each a path, a line and a text."""


@dataclass(eq=False)
class Thread(Record):
    path: str
    line: int
    comments: list
    review: Review | None = None
    """The review that its first comment came with."""
    resolved: bool = False
    start_line: int | None = None
    resolved_by: str | None = None
    """Its first writer, unless this says otherwise."""


@dataclass(eq=False)
class Removal(Record):
    reason: str
    commit: str | None = None
    """What the queue had CI run on."""


@dataclass
class Protection:
    branch: str = "main"
    checks: tuple = ()
    workflows: tuple = ()
    """The names of required workflows."""
    app: int | None = None
    """The App that must report the checks."""
    strict: bool = False
    approvals: int = 0
    dismisses_stale: bool = False
    """It is shown, and not enforced."""
    queue: str = ""
    """The merge queue's method."""
    builds: int = 5
    """How many entries of the merge queue are tested at once."""
    methods: tuple = ("merge", "squash", "rebase")
    linear: bool = False
    signatures: bool = False
    classic: bool = False
    """Classic protection, and not a ruleset."""


@dataclass
class Job:
    """Time passes in looks: one each time that a client asks for a pull request by its number."""

    name: str
    result: Callable
    """From the commit and the attempt to a conclusion, such as "success" or "failure"."""
    log: str = "AssertionError: the log of CI"
    appears: int = 0
    takes: int = 1
    status: bool = False
    """A commit status, and not a check run."""
    app: int = ACTIONS
    workflow: str = ""
    """Jobs that name the same one share a workflow run. By default a job has a workflow of its own."""
    queued: int = 0
    """Looks for which it has a workflow run but no check run: it waits for its concurrency group or its `needs`."""
    gap: int = 2
    """Looks for which its check run is withdrawn when it is run again."""
    only_for: str = ""
    """It runs only if the pull request went to this branch when the commit came."""
    skips_drafts: bool = False
    on_ready: bool = False
    """It has the `ready_for_review` trigger."""
    steps: bool = True
    """Without steps it has no log either, and `log` is its annotation, as when the Actions quota is spent."""


@dataclass(eq=False)
class Run(Record):
    job: Job
    commit: str
    attempt: int = 1
    looks: int = 0
    conclusion: str | None = None
    suite: int | None = None
    """The id of its workflow run, if that is not its own."""
    for_draft: bool = False
    had_steps: bool = True
    """As its job was when it ended. A quota that is raised later does not change that."""

    @property
    def steps(self):
        return self.had_steps if self.conclusion else self.job.steps

    @property
    def run_id(self):
        return self.suite or self.id

    @property
    def delay(self):
        """Looks before it has a check run."""
        return self.job.gap if self.attempt > 1 else self.job.appears + self.job.queued

    @property
    def visible(self):
        never_started = self.job.app == ACTIONS and self.conclusion in ("action_required", "startup_failure")
        return self.looks > self.delay and not never_started
