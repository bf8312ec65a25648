"""A commit's CI on any forge, and what it says of landing. Pure.

A *check* is one job or commit status. A *run* is a workflow run, which exists before its checks do and tells which of
them belong together. A forge without runs gives checks alone.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

CheckState = Literal["passed", "skipped", "failed", "running", "held"]
"""`held` waits for a person to let it run."""
_ON_A_CHANGE = ("push", "pull_request", "pull_request_target", "merge_group")


@dataclass(frozen=True)
class CiRun:
    id: int
    """A later run has a greater one."""
    name: str
    workflow: str
    """The path of its definition."""
    trigger: str
    state: CheckState
    attempt: int = 1
    cancelled: bool = False
    ending: str = ""
    """The forge's own word for its result."""
    url: str = ""

    @property
    def family(self) -> tuple[str, str]:
        """Twins have the same: they are one workflow's runs for a change, whichever event announced it."""
        return self.workflow, "change" if self.trigger in _ON_A_CHANGE else self.trigger

    def repeats(self, other: "CiRun") -> bool:
        return (self.workflow, self.trigger) == (other.workflow, other.trigger) and self.id > other.id


@dataclass(frozen=True)
class CiCheck:
    name: str
    state: CheckState
    run: int | None = None
    reporter: int | None = None
    """The App that reported it, if that is known."""
    id: str = ""
    ending: str = ""
    """The forge's own word for its result."""
    url: str = ""
    summary: str = ""
    is_whole_run: bool = False
    """It stands for a run that ended with no job, or failed with no failed job."""
    job: str = ""
    """Its name on every commit, if `name` differs between a branch and a pull request."""
    cancelled: bool = False

    @property
    def heading(self) -> str:
        return f"The check `{self.name}` ended with {self.ending or 'unknown'}. {self.url}".strip()


@dataclass(frozen=True)
class Snapshot:
    """What the forge shows of one commit at one moment."""

    checks: tuple[CiCheck, ...] = ()
    runs: tuple[CiRun, ...] = ()
    is_partial: bool = False
    """The token may not see every kind of check."""

    def __post_init__(self) -> None:
        # A job that a cancelled run skipped may have had no chance to run, so it counts as cancelled.
        stopped = {run.id for run in self.runs if run.cancelled}
        checks = [
            replace(check, state="failed", ending="cancelled", cancelled=True)
            if check.state == "skipped" and check.run in stopped
            else check
            for check in self.checks
        ]
        # A job that could not be made shows only in how its run ended.
        shown, red = {check.run for check in checks}, {check.run for check in checks if check.state == "failed"}
        for run in self.runs:
            if run.state not in ("running", "held") and run.id not in (red if run.state == "failed" else shown):
                checks.append(CiCheck(run.name, run.state, run.id, ending=run.ending, url=run.url, is_whole_run=True))
        object.__setattr__(self, "checks", tuple(checks))

    @cached_property
    def superseded(self) -> set[int]:
        """The runs that a later run of the same workflow and trigger has replaced. One that skips a job has not."""
        skipping = {check.run for check in self.checks if check.state == "skipped"}
        whole = [run for run in self.runs if run.id not in skipping and run.state != "skipped" and not run.cancelled]
        return {run.id for run in self.runs if any(later.repeats(run) for later in whole)}

    @cached_property
    def current_checks(self) -> list[CiCheck]:
        """Those that speak of the commit itself, and for which no other run stands in."""
        return [check for check in self.checks if not self._is_void(check)]

    def run_of(self, check: CiCheck) -> CiRun | None:
        return self._runs_by_id.get(check.run)

    def is_cancelled(self, check: CiCheck) -> bool:
        """A job that sums up others fails when they are cancelled, so its run's ending counts too."""
        run = self.run_of(check)
        return check.state == "failed" and (check.cancelled or bool(run and run.cancelled))

    def states_on(self, other: "Snapshot", check: CiCheck) -> set[CheckState]:
        """How one of these checks has fared on another commit. There, a later push may have cancelled it."""
        same = [each for each in other.current_checks if other._identity(each) == self._identity(check)]
        return {each.state for each in same if self.is_cancelled(check) or not other.is_cancelled(each)}

    @cached_property
    def _runs_by_id(self) -> dict[int | None, CiRun]:
        return {run.id: run for run in self.runs}

    @cached_property
    def _jobs(self) -> dict[tuple[int | None, str], CiCheck]:
        return {(check.run, check.job or check.name): check for check in self.checks}

    def _identity(self, check: CiCheck) -> object:
        run = self.run_of(check)
        return check.job or check.name, run and run.family

    def _is_void(self, check: CiCheck) -> bool:
        if not (run := self.run_of(check)):
            return False
        twins = [twin for twin in self.runs if twin.family == run.family and twin is not run]
        return run.trigger == "schedule" or any(self._stands_in(twin, run, check) for twin in twins)

    def _stands_in(self, twin: CiRun, run: CiRun, check: CiCheck) -> bool:
        """A result gives way only to a run that really runs the job, or may yet."""
        if not (twin.repeats(run) or self.is_cancelled(check)):
            return False
        own = self._jobs.get((twin.id, check.job or check.name))
        if twin.state == "skipped" or (own and own.state == "skipped"):
            return False
        if twin.cancelled or (own and self.is_cancelled(own)):
            # Of two cancelled twins the later is kept, so that one alone is run again.
            return self.is_cancelled(check) and twin.id > run.id
        return bool(own) or check.is_whole_run or twin.state in ("running", "held")


@dataclass(frozen=True)
class Demands:
    """Which checks bind: those that rules require, or all where no check is required by name."""

    required: Collection[tuple[str, int | None]] = ()
    """Each name, and the App that must report it."""
    workflows: Collection[str] = ()
    """The paths of required workflows."""
    tools: Collection[str] = ()
    """Required scanners, whose checks have the scanner's name in theirs."""
    ignored: Collection[str] = ()
    """Patterns for names of checks and workflows."""
    is_open_ended: bool = False
    """A pattern may yet match more checks."""

    def ignores(self, name: str) -> bool:
        # A job's name may have brackets, which a pattern would read as a set.
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.ignored)

    def binds_run(self, run: CiRun) -> bool:
        return not self.ignores(run.name) and (not self.required or any(p in run.workflow for p in self.workflows))

    def leaves_out(self, check: CiCheck, run: CiRun | None) -> bool:
        return self.ignores(check.name) or bool(run and self.ignores(run.name))

    def binds(self, check: CiCheck, run: CiRun | None) -> bool:
        if self.leaves_out(check, run):
            return False
        if not self.required or (run and self.binds_run(run)):
            return True
        is_scanner = any(tool.lower() in check.name.lower() for tool in self.tools)
        return is_scanner or any(_meets(check, *need) for need in self.required)


Seen = Mapping[str, int | None]
"""The name of each binding check that a commit has ever shown, with its latest run."""


@dataclass(frozen=True)
class CiVerdict:
    failed: tuple[CiCheck, ...]
    """Their runs have ended."""
    cancelled: tuple[CiCheck, ...]
    """Required by name, and no failure because a twin has run in their place."""
    missing: tuple[str, ...]
    running: tuple[str, ...]
    held: tuple[str, ...]
    optional: tuple[str, ...]
    """Unfinished, and not binding by any rule that we can read."""
    conclusive: bool
    """Every required check has really run. Otherwise more may be on its way, and only time tells."""
    seen: Seen
    """For the next judgement of this commit."""

    @property
    def unfinished(self) -> list[str]:
        missing = [f"`{name}` has not appeared" for name in self.missing]
        return missing + [f"`{name}` has not finished" for name in self.running]


def judge(snapshot: Snapshot, demands: Demands, seen: Seen, *, past_grace: bool = False) -> CiVerdict:
    """Nothing that is absent counts as passed: neither a required check, nor one that was seen, nor a run's jobs.

    `past_grace` says that every check has had the time to appear.
    """
    current, superseded = snapshot.current_checks, snapshot.superseded
    # A run whose jobs were seen has only withdrawn them for a moment.
    withdrawing = {run for _, run in seen.items() - {(check.name, check.run) for check in snapshot.checks}}
    current = [check for check in current if not (check.is_whole_run and check.run in withdrawing)]
    binding = [check for check in current if demands.binds(check, snapshot.run_of(check))]
    # A job is skipped when one that it needs has failed, which the forge takes for a pass. So its run binds.
    skipping = {check.run for check in binding if check.state == "skipped" and check.run}
    bound = set(binding)
    others = [c for c in current if c not in bound and not demands.leaves_out(c, snapshot.run_of(c))]
    binding += [check for check in others if check.run in skipping]
    # An ignored job may be the one whose failure kept the others from running.
    ignored = [check for check in current if demands.leaves_out(check, snapshot.run_of(check))]
    binding += [check for check in ignored if check.run in skipping and check.state == "failed"]
    expected = {name for name, run in seen.items() if run not in superseded and not demands.ignores(name)}
    cancelled = [check for check in snapshot.checks if snapshot.is_cancelled(check) and check.run not in superseded]
    missing = expected - {check.name for check in [*current, *cancelled]}
    missing |= {
        name
        for name, reporter in demands.required
        if not demands.ignores(name) and not any(_meets(check, name, reporter) for check in current)
    }

    by_state: dict[CheckState, list[str]] = {"running": [], "held": []}
    failed = []
    for check in binding:
        run = snapshot.run_of(check)
        if check.state == "failed" and run and run.state == "running":
            by_state["running"].append(check.name)
        elif check.state == "failed":
            failed.append(check)
        elif check.state in by_state:
            by_state[check.state].append(check.name)
    for run in snapshot.runs:
        is_awaited = run.id not in superseded and _may_bring_more(run, snapshot, demands, lacking=bool(missing))
        if run.state in by_state and is_awaited:
            by_state[run.state].append(run.name)

    optional = [check.name for check in current if check.state == "running" and check not in binding]
    optional += [run.name for run in snapshot.runs if run.state == "running" and run.id not in superseded]
    # A workflow that cannot start names none of its jobs, so it is the likely home of a check that never came.
    if missing and past_grace and not (optional or by_state["running"] or by_state["held"]):
        failed += [check for check in others if check.is_whole_run and check.state == "failed"]
    is_named = bool(demands.required and binding) and not demands.is_open_ended
    return CiVerdict(
        failed=tuple(failed),
        cancelled=tuple(c for c in cancelled if c not in current and any(_meets(c, *n) for n in demands.required)),
        missing=tuple(sorted(missing)),
        running=tuple(dict.fromkeys(by_state["running"])),
        held=tuple(dict.fromkeys(by_state["held"])),
        optional=tuple(dict.fromkeys(optional)),
        conclusive=is_named and all(check.state != "skipped" for check in binding),
        seen={**seen, **{check.name: check.run for check in binding if not check.is_whole_run}},
    )


def _may_bring_more(run: CiRun, snapshot: Snapshot, demands: Demands, *, lacking: bool) -> bool:
    """Whether a run that has not ended may yet show a binding check."""
    own = [check for check in snapshot.checks if check.run == run.id]
    unfinished = [check for check in own if check.state in ("running", "held")]
    if run.trigger == "schedule" or demands.ignores(run.name):
        return False
    if any(demands.binds(check, run) and check in snapshot.current_checks for check in unfinished):
        return False  # That check is waited for by its own name.
    only_ignored_are_left = bool(unfinished) and all(demands.ignores(check.name) for check in unfinished)
    if demands.binds_run(run) and not only_ignored_are_left:
        return True
    if not own and (run.state == "running" or lacking):
        return True
    # A job with `needs` has no check yet, but other runs of the workflow show that it is to come.
    relatives = {other.id for other in snapshot.runs if other.workflow == run.workflow}
    to_come = {c.job or c.name for c in snapshot.checks if c.run in relatives and demands.binds(c, run)}
    return bool(to_come - {check.job or check.name for check in own})


def _meets(check: CiCheck, name: str, reporter: int | None) -> bool:
    return check.name == name and (reporter is None or check.reporter in (reporter, None))
