"""What is known of a repository before a run. A branch's rules are in `pulls/values.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.forge.pulls.ci import Snapshot
from orchestrator.forge.pulls.values import Limited, Rules

# No number is known here, so a name of each kind stands for all.
LEAF, EPIC = "orchestrator/leaf-0", "orchestrator/epic-0"
ON_EPIC_BRANCH = 'set [forge] target = "epic-branch"'


@dataclass(frozen=True, kw_only=True)
class Access:
    credential: str
    name_now: str
    is_read_only: bool = False
    has_issues: bool = True
    has_pulls: bool = True
    has_queues: bool = False
    """A branch can be given a merge queue."""
    lacks: Sequence[str] = ()
    """What every run writes, and this credential may not."""
    lacks_extras: Sequence[str] | None = ()
    """The same for what only some runs write. None if the forge does not show it."""
    tells_writers: bool = True


@dataclass(frozen=True)
class Job:
    """One that reports on a leaf's commit."""

    file: str
    workflow: str
    status_name: str


@dataclass(frozen=True, kw_only=True)
class Runners:
    are_all_offline: bool = False
    is_one_busy: bool = False
    have_run_a_job: bool = True
    waiting_s: Mapping[str, float] = field(default_factory=dict)
    """How long each job has waited since a runner last did anything."""


@dataclass(frozen=True, kw_only=True)
class CiSetUp:
    hides_statuses: str = ""
    """What the forge said, if it would not show them."""
    hides_runs: bool = False
    """There are workflows, and their runs cannot be read."""
    jobs: Sequence[Job] = ()
    """Where the forge tells them apart by their names alone."""
    runners: Runners = Runners()


@dataclass(kw_only=True)
class Facts:
    """They are read in this order. What an error kept from being read has its default."""

    forge: str
    repo: str
    access: Access | None = None
    in_the_way: str | None = None
    """A branch beside which git cannot have a leaf's."""
    push_refusal: str = ""
    target: Rules | None = None
    leaf: Rules = field(default_factory=lambda: Rules(branch=LEAF, methods=()))
    on_base: Snapshot = field(default_factory=Snapshot)
    signs_commits: bool = False
    samples: Mapping[Limited, Sequence[str]] = field(default_factory=dict)
    """The messages and addresses that our commits would have, if a rule has a pattern for them."""
    ci: CiSetUp = CiSetUp()
    error: tuple[str, str] | None = None
    """Its message and its hint."""


def shown(branch: str) -> str:
    return branch.removesuffix("0") + "N" if branch in (LEAF, EPIC) else branch
