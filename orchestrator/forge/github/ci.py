"""What a pull request's CI comes to: its verdict, a failed job's second run, its log, and whose fault it is."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from orchestrator.core.errors import SetupFault
from orchestrator.core.redaction import one_line, printable, redact
from orchestrator.forge.blame import LEAVE_OUT, Bases, Blame
from orchestrator.forge.ci import CiCheck, CiRun, CiVerdict, Demands, Snapshot, judge
from orchestrator.forge.failures import ForgeRefused, Unanswered
from orchestrator.forge.github.ci_reading import CiReader
from orchestrator.forge.github.client import Client, Json
from orchestrator.forge.memo import Memos
from orchestrator.git.repository import Git

# The cause of a failure is near a log's end. This much is about 5,000 tokens.
_LOG_CHARS = 20000
_MOST_LOGS = 3


@dataclass(frozen=True)
class CiOutcome:
    verdict: CiVerdict
    red: str = ""
    """The logs of the checks that have failed for good, by the leaf's own fault."""
    outdated: bool = False
    """The cause of a failure lay outside the leaf and may be gone, so CI must judge a new commit."""
    fault: SetupFault | None = None


class Ci:
    def __init__(self, client: Client, git: Git, memos: Memos, pushed: Collection[str]) -> None:
        """`pushed` holds the commits that this process has pushed."""
        self._client, self._git, self._memos, self._pushed = client, git, memos, pushed
        self.reader = CiReader(client)
        self._blame = Blame(memos, self.reader.of_commit, client.settings.poll_s)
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

    def outcome(
        self, branch: str, commit: Json, demands: Demands, bases: Callable[[], Bases], *, past_grace: bool
    ) -> CiOutcome:
        oid = commit["oid"]
        snapshot = self.reader.snapshot(commit, afresh=oid in self._due)
        seen = self._memos.read(branch).get("seen", {}).get(oid, {})
        verdict = judge(snapshot, demands, seen, past_grace=past_grace)
        self._memos.update(branch, seen={oid: verdict.seen})
        is_settled = verdict.seen and not (verdict.failed or verdict.unfinished or verdict.held or verdict.optional)
        if is_settled or oid in self._due:
            self._unsettled.pop(oid, None)
        if not is_settled:
            self._unsettled[oid] = None

        again = [check.name for check in verdict.failed if self._runs_again(oid, snapshot.run_of(check))]
        failed = tuple(check for check in verdict.failed if check.name not in again)
        verdict = replace(verdict, failed=failed, running=(*verdict.running, *again))
        return self._red(branch, oid, snapshot, verdict, bases()) if failed else CiOutcome(verdict)

    def in_queue(self, branch: str, commit: str, demands: Demands, bases: Bases) -> CiOutcome:
        """Of a commit that the merge queue made, and has dropped."""
        snapshot = self.reader.of_commit(commit)
        # The queue does not wait for a run to end once one of its jobs has failed.
        failed = [c for c in snapshot.current_checks if c.state == "failed" and demands.binds(c, snapshot.run_of(c))]
        verdict = judge(snapshot, demands, {}, past_grace=True)
        verdict = replace(verdict, failed=tuple(failed) or verdict.failed, running=())
        return self._red(branch, commit, snapshot, verdict, bases) if verdict.failed else CiOutcome(verdict)

    def _red(self, branch: str, commit: str, snapshot: Snapshot, verdict: CiVerdict, bases: Bases) -> CiOutcome:
        for check in verdict.failed:
            if not (run := snapshot.run_of(check)) or not (fault := self._never_started(check, run, bases)):
                continue
            # Whoever runs the command again may have mended the cause, so only a result of this process counts.
            if commit == bases.tip and self._runs_again(commit, run, however_often=True):
                return CiOutcome(replace(verdict, failed=(), running=(*verdict.running, check.name)))
            is_fresh = bases.tip in self._pushed or self._asked_at_attempt.get(run.id)
            return CiOutcome(verdict, fault=fault) if is_fresh else CiOutcome(verdict, outdated=True)
        if not (excuse := self._blame.excuse(branch, commit, verdict.failed, bases)):
            return CiOutcome(verdict, red=self._report(snapshot, verdict.failed))
        if excuse.awaited:
            return CiOutcome(replace(verdict, failed=(), running=(*verdict.running, excuse.awaited)))
        return CiOutcome(verdict, outdated=not excuse.fault, fault=excuse.fault)

    def _never_started(self, check: CiCheck, run: CiRun, bases: Bases) -> SetupFault | None:
        if self._may_have_broken(run, bases):
            return None
        job = self.reader.job(run, check)
        if not check.is_whole_run and (not job or job.get("steps")):
            return None
        why = one_line(redact(self.reader.annotations(job) if job else check.ending))[:300]
        message = f"the check `{check.name}` failed without running a step: {why or 'see'} {check.url}"
        return SetupFault(message, f"Look at the Actions quota, the runners and the workflow's file, {LEAVE_OUT}")

    def _may_have_broken(self, run: CiRun, bases: Bases) -> bool:
        """Whether the leaf edits the run's workflow, or a reusable one that it may call."""
        edited = self._git.changed(bases.fork_point, bases.tip)
        workflows = [path for path in edited if path.startswith(".github/workflows/")]
        # GitHub may give the path with a ref: `.github/workflows/ci.yml@main`.
        if run.workflow.partition("@")[0] in workflows:
            return True
        return any(b"workflow_call" in (self._git.read(bases.fork_point, path) or b"") for path in workflows)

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
            except ForgeRefused as error:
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
            # Redacted before it is cut, so that no half of a secret is left.
            self._logs[check.id] = f"{check.heading}\n{printable(redact(text))[-_LOG_CHARS:]}".strip()
        return self._logs[check.id]
