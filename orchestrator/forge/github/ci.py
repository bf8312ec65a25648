"""Reads a commit's CI from GitHub: check runs and statuses by GraphQL, and Actions' runs and jobs by REST.

Only REST shows a run that has no check yet, a run's attempt on Enterprise Server, and anything of Actions to a
fine-grained token. That costs a request a commit, so runs are read again only when there is cause, or in turn.
"""

import re
from collections.abc import Collection
from contextlib import suppress

import requests

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.github.client import Client, Paged, literal
from orchestrator.forge.pulls.ci import CheckState, CiCheck, CiRun, Snapshot
from orchestrator.forge.rest import Json

_STATUS = "id name: context state summary: description detailsUrl: targetUrl"
_CONTEXTS = Paged(
    "StatusCheckRollup",
    "contexts",
    f"... on StatusContext {{ {_STATUS} }}"
    " ... on CheckRun { id name status conclusion summary detailsUrl checkSuite { id app { databaseId } } }",
)
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]", re.MULTILINE)
_LOG_BYTES = 2**20


class CiReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sees_checks: bool | None = None
        self.sees_runs = True
        self._runs: dict[str, tuple[object, list[Json]]] = {}
        """By commit: what its checks looked like when its runs were read, and those runs."""
        self._jobs: dict[tuple[int, int], list[Json]] = {}
        self._unsettled: dict[str, None] = {}
        """Commits whose runs may still change, the one whose runs were read longest ago first."""

    def in_turn(self, commits: Collection[str]) -> list[str]:
        """The one of these whose runs are to be read anew, however many wait."""
        return [commit for commit in self._unsettled if commit in commits][:1]

    def sees_checks(self, commit: str) -> bool:
        """Whether the token may read check runs, which a fine-grained one may not."""
        if self._sees_checks is None:
            try:
                self._client.get(f"/commits/{commit}/check-runs", per_page=1)
                self._sees_checks = True
            except ForgeRefused as error:
                if error.status != 403:
                    raise
                self._sees_checks = False
        return self._sees_checks

    def fields(self, any_commit: str) -> str:
        """What to ask of a commit, for `snapshot`."""
        if self.sees_checks(any_commit):
            return f"oid statusCheckRollup {{ {_CONTEXTS} }}"
        return f"oid status {{ contexts {{ {_STATUS} }} }}"

    def of_commit(self, commit: str) -> Snapshot:
        found = self._client.repository(
            f"object(oid: {literal(commit)}) {{ ... on Commit {{ {self.fields(commit)} }} }}"
        )
        return self.snapshot(found["object"], afresh=True) if found["object"] else Snapshot()

    def snapshot(self, commit: Json, *, afresh: bool) -> Snapshot:
        if rollup := commit.get("statusCheckRollup"):
            nodes = self._client.whole(_CONTEXTS, rollup)
        else:
            nodes = (commit.get("status") or {}).get("contexts", [])
        oid, outline = commit["oid"], _outline(nodes)
        outline_then, raw_runs = self._runs.get(oid, (None, []))
        if afresh or outline_then != outline:
            raw_runs = self._read_runs(oid)
            self._runs[oid] = outline, raw_runs
            self._unsettled.pop(oid, None)
        suites = {run.get("check_suite_node_id"): run["id"] for run in raw_runs}
        checks = [_check(node, suites.get(node.get("checkSuite", {}).get("id"))) for node in nodes]
        runs, covered = tuple(map(_run, raw_runs)), {check.run for check in checks}
        for run in runs:
            if run.id not in covered and run.state not in ("running", "held"):
                jobs = [job | {"id": job["node_id"], "detailsUrl": job["html_url"]} for job in self._jobs_of(run)]
                checks += [_check(job, run.id) for job in jobs]
        snapshot = Snapshot(tuple(checks), runs, is_partial=not self.sees_checks(oid))
        states = {run.state for run in runs} | {check.state for check in snapshot.checks}
        if not snapshot.checks or states - {"passed", "skipped"}:
            self._unsettled[oid] = None
        return snapshot

    def run_again(self, commit: str, run: CiRun) -> bool:
        self._runs.pop(commit, None)
        try:
            self._client.write("POST", f"/actions/runs/{run.id}/rerun-failed-jobs")
        except ForgeRefused as error:
            return "already running" in error.said
        return True

    def why_not_started(self, check: CiCheck, run: CiRun) -> str | None:
        if check.is_whole_run:
            return check.ending
        job = self._job(check, run)
        if not job or job.get("steps"):
            return None
        with suppress(ForgeRefused):
            notes = self._client.get(f"/check-runs/{job['id']}/annotations")
            return "\n".join(note["message"] or "" for note in notes)
        return ""

    def log(self, check: CiCheck, run: CiRun) -> str:
        """Up to its last error. What follows that is the runner tidying up."""
        if not (job := self._job(check, run)):
            return ""
        with suppress(ForgeRefused, requests.RequestException):
            # The address is signed and on another host, which must not get the token.
            address = self._client.read(f"/actions/jobs/{job['id']}/logs").headers.get("location", "")
            with requests.get(address, timeout=60, stream=True) as reply:
                reply.raise_for_status()
                tail = b""
                for chunk in reply.iter_content(_LOG_BYTES):
                    tail = (tail + chunk)[-_LOG_BYTES:]
            before, error, after = _NOISE.sub("", tail.decode(errors="replace")).rpartition("##[error]")
            return before + error + (after[:1000] if error else after)
        return ""

    def _job(self, check: CiCheck, run: CiRun) -> Json | None:
        return next((job for job in self._jobs_of(run) if job["node_id"] == check.id), None)

    def _read_runs(self, commit: str) -> list[Json]:
        try:
            if self.sees_runs:
                return list(self._client.pages("/actions/runs", "workflow_runs", head_sha=commit))
        except ForgeRefused as error:
            # An Enterprise server without Actions has no such route.
            if error.status != 404 and not self.sees_checks(commit):
                raise UsageError(
                    f"cannot read {self._client.repo}'s check runs or workflow runs: {error.said}",
                    "Let the token read Actions.",
                ) from None
            self.sees_runs = False
        return []

    def _jobs_of(self, run: CiRun) -> list[Json]:
        """Of a run that has ended."""
        jobs = self._jobs.get((run.id, run.attempt))
        if jobs is None:
            jobs = list(self._client.pages(f"/actions/runs/{run.id}/jobs", "jobs"))
            if (jobs or run.attempt == 1) and all(job["status"] == "completed" for job in jobs):
                self._jobs[run.id, run.attempt] = jobs
        return jobs


def _outline(nodes: list[Json]) -> object:
    """It changes when a check fails and when the last one ends, but not with each job that passes meanwhile."""
    failed = {node["id"] for node in nodes if _state(node) == "failed"}
    is_running = any(_state(node) == "running" for node in nodes)
    return failed, None if is_running else {node["id"] for node in nodes}


def _state(node: Json) -> CheckState:
    """Of a status, check run, job or workflow run. An ending that we do not know is a failure."""
    progress, ending = (node.get("status") or "").lower(), _ending(node)
    if ending == "action_required" or progress in ("waiting", "action_required"):
        return "held"
    if progress not in ("", "completed") or ending in ("pending", "expected"):
        return "running"
    endings: dict[str, CheckState] = {"success": "passed", "neutral": "passed", "skipped": "skipped"}
    return endings.get(ending, "failed")


def _ending(node: Json) -> str:
    return str(node.get("conclusion") or node.get("state") or "").lower()


def _check(node: Json, run: int | None) -> CiCheck:
    reporter = (node.get("checkSuite", {}).get("app") or {}).get("databaseId")
    url, summary, ending = node["detailsUrl"] or "", node.get("summary") or "", _ending(node)
    cancelled = ending == "cancelled"
    return CiCheck(node["name"], _state(node), run, reporter, node["id"], ending, url, summary, cancelled=cancelled)


def _run(raw: Json) -> CiRun:
    # GitHub may give the path with a ref: `.github/workflows/ci.yml@main`.
    name, workflow = raw.get("name") or raw["path"], raw["path"].partition("@")[0]
    attempt, ending = raw.get("run_attempt", 1), _ending(raw)
    cancelled = ending == "cancelled"
    return CiRun(raw["id"], name, workflow, raw["event"], _state(raw), attempt, cancelled, ending, raw["html_url"])
