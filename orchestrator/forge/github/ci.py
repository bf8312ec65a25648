"""What a pull request's CI comes to: its verdict, a failed job's second run, its log, and whose fault it is."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from orchestrator.core.errors import SetupFault
from orchestrator.core.redaction import one_line, printable, redact
from orchestrator.forge.ci import CiCheck, CiRun, Demands, Snapshot, Verdict, judge
from orchestrator.forge.github.ci_reading import CiReader
from orchestrator.forge.github.client import Client, Json, Refused, Unanswered
from orchestrator.forge.memo import Memos

# The cause of a failure is near a log's end. This much is about 5,000 tokens.
_LOG_CHARS = 20000
_MOST_LOGS = 3
_LEAVE_OUT = "or leave it out with [forge] ignore_checks. Then run the same command again."


@dataclass(frozen=True)
class Bases:
    """What a red commit is compared with."""

    head: str
    fork_point: str
    """The target's commit that the branch stands on."""
    edits_workflows: bool


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    red: str = ""
    """The logs of the checks that have failed for good, by the leaf's own fault."""
    outdated: bool = False
    """A check fails as it did on the commit that the branch stands on, and the target has moved since."""
    fault: SetupFault | None = None


class Ci:
    def __init__(self, client: Client, memos: Memos) -> None:
        self._client, self._memos = client, memos
        self.reader = CiReader(client)
        self._asked_at_attempt: dict[int, int] = {}
        """For each run that this process has asked for again: its attempt then, or 0 if GitHub refused."""
        self._logs: dict[str, str] = {}
        self._unsettled: dict[str, None] = {}
        """Commits whose runs may still change, the one that was read longest ago first."""
        self._due: set[str] = set()

    def begin_look(self, commits: Collection[str], *, afresh: bool) -> None:
        """One of these commits has its runs read anew, however many wait. With `afresh`, all have."""
        in_turn = [commit for commit in self._unsettled if commit in commits][:1]
        self._due = set(commits if afresh else in_turn)

    def outcome(self, branch: str, commit: Json, demands: Demands, bases: Callable[[], Bases]) -> Outcome:
        oid = commit["oid"]
        snapshot = self.reader.snapshot(commit, afresh=oid in self._due)
        verdict = judge(snapshot, demands, self._memos.read(branch).get("seen", {}).get(oid, {}))
        self._memos.update(branch, seen={oid: verdict.seen})
        is_settled = verdict.seen and not (verdict.failed or verdict.unfinished or verdict.held or verdict.optional)
        if is_settled or oid in self._due:
            self._unsettled.pop(oid, None)
        if not is_settled:
            self._unsettled[oid] = None

        again = [check.name for check in verdict.failed if self._runs_again(oid, snapshot.run_of(check))]
        failed = tuple(check for check in verdict.failed if check.name not in again)
        verdict = replace(verdict, failed=failed, running=(*verdict.running, *again))
        return self._blame(oid, snapshot, verdict, bases()) if failed else Outcome(verdict)

    def in_queue(self, commit: str, demands: Demands, bases: Bases) -> Outcome:
        """Of a commit that the merge queue made, and has dropped."""
        snapshot = self.reader.of_commit(commit)
        # The queue does not wait for a run to end once one of its jobs has failed.
        failed = [c for c in snapshot.current_checks if c.state == "failed" and demands.binds(c, snapshot.run_of(c))]
        verdict = replace(judge(snapshot, demands, {}), failed=tuple(failed))
        return self._blame(commit, snapshot, verdict, bases, may_run_again=False) if failed else Outcome(verdict)

    def _blame(
        self, commit: str, snapshot: Snapshot, verdict: Verdict, bases: Bases, *, may_run_again: bool = True
    ) -> Outcome:
        on_head = self.reader.of_commit(bases.head)
        at_fork = on_head if bases.fork_point == bases.head else self.reader.of_commit(bases.fork_point)
        for check in verdict.failed:
            run = snapshot.run_of(check)
            fault = self._never_started(check, run, bases)
            if not fault and on_head.has_failed(check.name):
                message = f"the check `{check.name}` is red on the target too, so no leaf is repaired for it"
                fault = SetupFault(f"{message}: {one_line(check.summary)[:200]} {check.url}", f"Mend it, {_LEAVE_OUT}")
            # Whoever runs the command again may have mended the cause.
            if fault and may_run_again and self._runs_again(commit, run, however_often=True):
                return Outcome(replace(verdict, failed=(), running=(*verdict.running, check.name)))
            if fault:
                return Outcome(verdict, fault=fault)
        if any(at_fork.has_failed(check.name) for check in verdict.failed):
            return Outcome(verdict, outdated=True)
        return Outcome(verdict, red=self._report(snapshot, verdict.failed))

    def _never_started(self, check: CiCheck, run: CiRun | None, bases: Bases) -> SetupFault | None:
        if not run or bases.edits_workflows:
            return None
        job = self.reader.job(run, check)
        if not check.is_whole_run and (not job or job.get("steps")):
            return None
        why = one_line(redact(self.reader.annotations(job) if job else check.ending))[:300]
        message = f"the check `{check.name}` failed without running a step: {why or 'see'} {check.url}"
        return SetupFault(message, f"Look at the Actions quota, the runners and the workflow's file, {_LEAVE_OUT}")

    def _runs_again(self, commit: str, run: CiRun | None, *, however_often: bool = False) -> bool:
        """Whether a failure is not final. GitHub counts the attempts, so no restart of ours adds one."""
        # Only the service that ran any other kind of check can run it again.
        if not run:
            return False
        if run.id not in self._asked_at_attempt:
            if run.attempt > 1 and not however_often:
                return False
            self.reader.forget(commit)
            try:
                self._client.write("POST", f"/actions/runs/{run.id}/rerun-failed-jobs", {})
                self._asked_at_attempt[run.id] = run.attempt
            except Refused as error:
                self._asked_at_attempt[run.id] = run.attempt if "already running" in error.said else 0
            except Unanswered:
                return True
        return run.attempt <= self._asked_at_attempt[run.id]

    def _report(self, snapshot: Snapshot, failed: Sequence[CiCheck]) -> str:
        return "\n\n".join(self._log(check, snapshot.run_of(check)) for check in failed[:_MOST_LOGS])

    def _log(self, check: CiCheck, run: CiRun | None) -> str:
        if not check.id or check.id not in self._logs:
            job = self.reader.job(run, check) if run else None
            text = (self.reader.log(job) if job else "") or check.summary or "Its log could not be read."
            heading = f"The check `{check.name}` ended with {check.ending or 'unknown'}. {check.url}".strip()
            # Redacted before it is cut, so that no half of a secret is left.
            self._logs[check.id] = f"{heading}\n{printable(redact(text))[-_LOG_CHARS:]}".strip()
        return self._logs[check.id]
