"""Whose fault a red check is. It is run once more, and a repair is paid for only when nothing else explains it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.core.errors import SetupFault
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.forge.failures import Unanswered
from orchestrator.forge.memo import Memos
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.ci import CheckState, CiCheck, CiRun, Demands, Snapshot, judge
from orchestrator.forge.pulls.decision import Cause, Situation, Step
from orchestrator.git.repository import Git

_LEAVE_OUT = (
    "or leave it out with [forge] ignore_checks, and any job that its run skips. Then run the same command again."
)
# The cause of a failure is near a log's end. This much is about 5,000 tokens.
_LOG_CHARS = 20000
_MOST_LOGS = 3
# Reading the target's CI on every poll would double the cost of waiting.
_POLLS_BETWEEN_READS = 8
# The memo of the target's last commit that was found red.
_RED_TARGET = "red-target"


@dataclass(frozen=True)
class _Failure:
    branch: str
    tip: str
    head: str
    fork_point: str
    """The target's commit that the branch stands on."""
    commit: str
    """What CI ran on: the tip, or a commit that the merge queue made of it."""
    snapshot: Snapshot
    checks: Sequence[CiCheck]


class RedChecks:
    def __init__(self, adapter: Adapter, git: Git, pushed: Collection[str], poll_s: float) -> None:
        """`pushed` holds the commits that this process has pushed."""
        self._adapter, self._git, self._pushed, self._poll_s = adapter, git, pushed, poll_s
        self._jobs, self._memos = adapter.jobs, Memos(git)
        self._asked_at_attempt: dict[int, int] = {}
        """For each run that this process has asked for again: its attempt then, or 0 if the forge refused."""
        self._logs: dict[CiCheck, str] = {}
        self._awaited: dict[str, tuple[Snapshot, float]] = {}
        """The target's commits whose CI is waited for, and when each is read again."""

    def examine(self, branch: str, now: Situation, step: Step, head: str) -> Cause:
        """Raises `SetupFault` for a failure that a person must mend."""
        tip = now.details.pull.tip
        awaited: tuple[str, ...] = ()
        if step == "examine drop" and now.drop:
            commit, snapshot = now.drop.commit, self._adapter.ci(now.drop.commit)
            failed = _failed_in_queue(snapshot, now.rules.demands(now.snapshot, now.settings.ignore_checks))
        else:
            commit, snapshot, red = tip, now.snapshot, now.ci.failed or now.ci.cancelled
            awaited = tuple(check.name for check in red if self._runs_again(tip, snapshot.run_of(check)))
            failed = [check for check in now.ci.failed if check.name not in awaited]
        if not failed:
            return Cause(awaited=awaited)
        failure = _Failure(branch, tip, head, self._git.merge_base(tip, head), commit, snapshot, failed)
        return (
            self._never_started(failure)
            or self._red_on_target(failure)
            or Cause(log="\n\n".join(self._log(check, snapshot.run_of(check)) for check in failed[:_MOST_LOGS]))
        )

    def _never_started(self, failure: _Failure) -> Cause | None:
        for check in failure.checks:
            run = failure.snapshot.run_of(check)
            if not run or not self._jobs or self._may_have_broken(failure, run):
                continue
            if (why := self._jobs.why_not_started(check, run)) is None:
                continue
            # Whoever runs the command again may have mended the cause, so only a result of this process counts.
            if failure.commit == failure.tip and self._runs_again(failure.tip, run, however_often=True):
                return Cause(awaited=(check.name,))
            if failure.tip not in self._pushed and not self._asked_at_attempt.get(run.id):
                return Cause(outdated=True)
            said = one_line(redact(why))[:300] or "see"
            raise SetupFault(
                f"the check `{check.name}` failed without running a step: {said} {check.url}",
                f"Look at the Actions quota, the runners and the workflow's file, {_LEAVE_OUT}",
            )
        return None

    def _may_have_broken(self, failure: _Failure, run: CiRun) -> bool:
        """Whether the leaf edits the run's workflow, or a reusable one that it may call."""
        workflows = [path for path in self._git.changed(failure.fork_point, failure.tip) if "/workflows/" in path]
        if run.workflow in workflows:
            return True
        return any(b"workflow_call" in (self._git.read(failure.fork_point, path) or b"") for path in workflows)

    def _red_on_target(self, failure: _Failure) -> Cause | None:
        def first(state: CheckState, on: Snapshot) -> CiCheck | None:
            return next((each for each in failure.checks if state in failure.snapshot.states_on(on, each)), None)

        branch, head, at_fork = failure.branch, failure.head, self._at_fork(failure.fork_point)
        if check := first("running", at_fork):
            due = time.monotonic() + _POLLS_BETWEEN_READS * self._poll_s
            self._awaited.setdefault(failure.fork_point, (at_fork, due))
            return Cause(awaited=(f"{check.name} on the target",))
        if check := first("failed", at_fork if head == failure.fork_point else self._adapter.ci(head)):
            self._memos.update(_RED_TARGET, commit=head)
            self._memos.update(branch, blamed=failure.commit, blamed_beside=head)
            message = f"the check `{check.name}` is red on the target too, so no leaf is repaired for it"
            raise SetupFault(f"{message}: {one_line(check.summary)[:200]} {check.url}", f"Mend it, {_LEAVE_OUT}")
        # The target was mended with no commit, as by a new secret. This result may be from before that.
        was_red = self._memos.read(_RED_TARGET).get("commit") == head
        if was_red and self._memos.read(branch).get("blamed_beside") != head:
            self._memos.update(branch, blamed=failure.commit, blamed_beside=head)
        was_blamed = self._memos.read(branch).get("blamed") == failure.commit
        return Cause(outdated=True) if was_blamed or first("failed", at_fork) else None

    def _at_fork(self, commit: str) -> Snapshot:
        if (known := self._awaited.get(commit)) and time.monotonic() < known[1]:
            return known[0]
        self._awaited.pop(commit, None)
        return self._adapter.ci(commit)

    def _runs_again(self, commit: str, run: CiRun | None, *, however_often: bool = False) -> bool:
        """Whether a failure is not final. The forge counts the attempts, so no restart of ours adds one."""
        # Only the service that ran any other kind of check can run it again.
        if not run or not self._jobs:
            return False
        if run.id not in self._asked_at_attempt:
            if run.attempt > 1 and not however_often:
                return False
            try:
                self._asked_at_attempt[run.id] = run.attempt if self._jobs.run_again(commit, run) else 0
            except Unanswered:
                return True
        return run.attempt <= self._asked_at_attempt[run.id]

    def _log(self, check: CiCheck, run: CiRun | None) -> str:
        if check not in self._logs:
            text = (run and self._jobs and self._jobs.log(check, run)) or check.summary or "Its log could not be read."
            # Redacted before it is cut, so that no half of a secret is left.
            self._logs[check] = f"{check.heading}\n{printable(redact(text))[-_LOG_CHARS:]}".strip()
        return self._logs[check]


def _failed_in_queue(snapshot: Snapshot, demands: Demands) -> Sequence[CiCheck]:
    """The queue does not wait for a run to end once one of its jobs has failed."""
    failed = [c for c in snapshot.current_checks if c.state == "failed" and demands.binds(c, snapshot.run_of(c))]
    return failed or judge(snapshot, demands, {}, past_grace=True).failed
