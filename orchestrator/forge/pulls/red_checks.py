"""Whose fault a red check is. It is run once more, and a repair is paid for only when nothing else explains it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.core.errors import SetupFault
from orchestrator.core.secrets.redaction import one_line, printable, redact
from orchestrator.forge.failures import Unanswered
from orchestrator.forge.memo import Memos
from orchestrator.forge.pulls.adapter import Adapter
from orchestrator.forge.pulls.ci import CiCheck, CiRun, Demands, Snapshot, judge
from orchestrator.forge.pulls.decision import Cause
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
class RedBranch:
    name: str
    tip: str
    head: str
    fork_point: str
    """The target's commit that the branch stands on."""


class RedChecks:
    """Its public methods raise `SetupFault` for a failure that a person must mend."""

    def __init__(self, adapter: Adapter, git: Git, memos: Memos, pushed: Collection[str], poll_s: float) -> None:
        """`pushed` holds the commits that this process has pushed."""
        self._adapter, self._git, self._memos, self._pushed, self._poll_s = adapter, git, memos, pushed, poll_s
        self._asked_at_attempt: dict[int, int] = {}
        """For each run that this process has asked for again: its attempt then, or 0 if the forge refused."""
        self._logs: dict[CiCheck, str] = {}
        self._awaited: dict[str, tuple[Snapshot, float]] = {}
        """The target's commits whose CI is waited for, and when each is read again."""

    def of_tip(self, branch: RedBranch, snapshot: Snapshot, failed: Sequence[CiCheck]) -> Cause:
        again = self.run_again(branch.tip, snapshot, failed)
        final = [check for check in failed if check.name not in again.awaited]
        return self._cause(branch, branch.tip, snapshot, final) if final else again

    def run_again(self, commit: str, snapshot: Snapshot, checks: Sequence[CiCheck]) -> Cause:
        return Cause(awaited=tuple(each.name for each in checks if self._runs_again(commit, snapshot.run_of(each))))

    def of_drop(self, branch: RedBranch, commit: str, demands: Demands) -> Cause:
        """Of a commit that the merge queue made, and has dropped."""
        snapshot = self._adapter.ci(commit)
        # The queue does not wait for a run to end once one of its jobs has failed.
        failed = [c for c in snapshot.current_checks if c.state == "failed" and demands.binds(c, snapshot.run_of(c))]
        failed = failed or list(judge(snapshot, demands, {}, past_grace=True).failed)
        return self._cause(branch, commit, snapshot, failed) if failed else Cause()

    def _cause(self, branch: RedBranch, commit: str, snapshot: Snapshot, failed: Sequence[CiCheck]) -> Cause:
        return (
            self._never_started(branch, commit, snapshot, failed)
            or self._red_on_target(branch, commit, snapshot, failed)
            or Cause(log="\n\n".join(self._log(check, snapshot.run_of(check)) for check in failed[:_MOST_LOGS]))
        )

    def _never_started(
        self, branch: RedBranch, commit: str, snapshot: Snapshot, failed: Sequence[CiCheck]
    ) -> Cause | None:
        for check in failed:
            run = snapshot.run_of(check)
            if not run or self._may_have_broken(branch, run):
                continue
            if (why := self._adapter.why_not_started(check, run)) is None:
                continue
            # Whoever runs the command again may have mended the cause, so only a result of this process counts.
            if commit == branch.tip and self._runs_again(commit, run, however_often=True):
                return Cause(awaited=(check.name,))
            if branch.tip not in self._pushed and not self._asked_at_attempt.get(run.id):
                return Cause(outdated=True)
            said = one_line(redact(why))[:300] or "see"
            raise SetupFault(
                f"the check `{check.name}` failed without running a step: {said} {check.url}",
                f"Look at the Actions quota, the runners and the workflow's file, {_LEAVE_OUT}",
            )
        return None

    def _may_have_broken(self, branch: RedBranch, run: CiRun) -> bool:
        """Whether the leaf edits the run's workflow, or a reusable one that it may call."""
        workflows = [path for path in self._git.changed(branch.fork_point, branch.tip) if "/workflows/" in path]
        if run.workflow in workflows:
            return True
        return any(b"workflow_call" in (self._git.read(branch.fork_point, path) or b"") for path in workflows)

    def _red_on_target(
        self, branch: RedBranch, commit: str, snapshot: Snapshot, failed: Sequence[CiCheck]
    ) -> Cause | None:
        at_fork = self._at_fork(branch.fork_point)
        for check in failed:
            if "running" in snapshot.states_on(at_fork, check):
                due = time.monotonic() + _POLLS_BETWEEN_READS * self._poll_s
                self._awaited.setdefault(branch.fork_point, (at_fork, due))
                return Cause(awaited=(f"{check.name} on the target",))
        on_head = at_fork if branch.head == branch.fork_point else self._adapter.ci(branch.head)
        for check in failed:
            if "failed" in snapshot.states_on(on_head, check):
                self._memos.update(_RED_TARGET, commit=branch.head)
                self._memos.update(branch.name, blamed=commit, blamed_beside=branch.head)
                message = f"the check `{check.name}` is red on the target too, so no leaf is repaired for it"
                raise SetupFault(f"{message}: {one_line(check.summary)[:200]} {check.url}", f"Mend it, {_LEAVE_OUT}")
        # The target was mended with no commit, as by a new secret. This result may be from before that.
        was_red = self._memos.read(_RED_TARGET).get("commit") == branch.head
        if was_red and self._memos.read(branch.name).get("blamed_beside") != branch.head:
            self._memos.update(branch.name, blamed=commit, blamed_beside=branch.head)
        was_blamed = self._memos.read(branch.name).get("blamed") == commit
        if was_blamed or any("failed" in snapshot.states_on(at_fork, check) for check in failed):
            return Cause(outdated=True)
        return None

    def _at_fork(self, commit: str) -> Snapshot:
        if (known := self._awaited.get(commit)) and time.monotonic() < known[1]:
            return known[0]
        self._awaited.pop(commit, None)
        return self._adapter.ci(commit)

    def _runs_again(self, commit: str, run: CiRun | None, *, however_often: bool = False) -> bool:
        """Whether a failure is not final. The forge counts the attempts, so no restart of ours adds one."""
        # Only the service that ran any other kind of check can run it again.
        if not run:
            return False
        if run.id not in self._asked_at_attempt:
            if run.attempt > 1 and not however_often:
                return False
            try:
                self._asked_at_attempt[run.id] = run.attempt if self._adapter.run_again(commit, run) else 0
            except Unanswered:
                return True
        return run.attempt <= self._asked_at_attempt[run.id]

    def _log(self, check: CiCheck, run: CiRun | None) -> str:
        if check not in self._logs:
            text = (run and self._adapter.log(check, run)) or check.summary or "Its log could not be read."
            # Redacted before it is cut, so that no half of a secret is left.
            self._logs[check] = f"{check.heading}\n{printable(redact(text))[-_LOG_CHARS:]}".strip()
        return self._logs[check]
