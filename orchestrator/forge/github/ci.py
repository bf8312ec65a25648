"""What CI says of one commit: check runs and statuses, a failed job's second run, and its log."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

import requests

from orchestrator.core.redaction import printable, redact
from orchestrator.forge.github.client import Client, Json, Paged, Refused, Unanswered

CONTEXTS = Paged(
    "StatusCheckRollup",
    "contexts",
    "... on StatusContext { id name: context state summary: description detailsUrl: targetUrl }"
    " ... on CheckRun { id name status conclusion summary detailsUrl checkSuite {"
    " status createdAt app { databaseId } workflowRun { url event runAttempt workflow { name } } } }",
)
_PASSED = ("SUCCESS", "SKIPPED", "NEUTRAL")
_OVER = ("COMPLETED", "SUCCESS", "FAILURE", "ERROR")
# The cause of a failure is near a log's end. This much is about 5,000 tokens.
_LOG_CHARS = 20000
_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    red: str
    """The logs of the checks that have failed for good."""
    missing: list[str]
    running: list[str]
    held: list[str]
    """Waiting for a person to let them run."""


class Ci:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._run_again: dict[str, bool] = {}
        self._logs: dict[str, str] = {}

    def judge(self, commit: str, rollup: Json | None, required: Collection[tuple[str, int | None]]) -> Verdict:
        """By the required checks, or by all where none is required."""
        checks = _latest(self._client.whole(CONTEXTS, rollup) if rollup else [])
        missing = sorted({need[0] for need in required if not any(_meets(check, *need) for check in checks)})
        failed, running, held = [], [], []
        for check in checks:
            result = check.get("conclusion") or check.get("state")
            if (required and not any(_meets(check, *need) for need in required)) or result in _PASSED:
                continue
            if result == "ACTION_REQUIRED" or check.get("status") == "WAITING":
                held.append(check["name"])
            elif (check.get("status") or result) not in _OVER or self._runs_again(check):
                running.append(check["name"])
            else:
                failed.append(check)
        return Verdict("\n\n".join(self._log(commit, check) for check in failed[:3]), missing, running, held)

    def _runs_again(self, check: Json) -> bool:
        """Whether a failure is not final. GitHub counts the attempts, so no restart of ours adds one."""
        # Only the service that ran any other kind of check can run it again.
        if not (run := check.get("checkSuite", {}).get("workflowRun")):
            return False
        if check["checkSuite"]["status"] != "COMPLETED":
            return True
        if run["runAttempt"] > 1:
            return False
        if run["url"] not in self._run_again:
            path = f"/actions/runs/{run['url'].rpartition('/')[2]}/rerun-failed-jobs"
            try:
                self._client.write("POST", path, {})
                self._run_again[run["url"]] = True
            except Refused as error:
                self._run_again[run["url"]] = "already running" in error.said
            except Unanswered:
                return True
        return self._run_again[run["url"]]

    def _log(self, commit: str, check: Json) -> str:
        if check["id"] not in self._logs:
            text = self._job_log(commit, check) if check.get("checkSuite", {}).get("workflowRun") else ""
            result = (check.get("conclusion") or check.get("state") or "unknown").lower()
            heading = f"The check `{check['name']}` ended with {result}. {check['detailsUrl'] or ''}".strip()
            # Redacted before it is cut, so that no half of a secret is left.
            text = printable(redact(_NOISE.sub("", text or check["summary"] or "")))
            self._logs[check["id"]] = f"{heading}\n{text[-_LOG_CHARS:]}".strip()
        return self._logs[check["id"]]

    def _job_log(self, commit: str, check: Json) -> str:
        with suppress(Refused, requests.RequestException):
            # GraphQL has only 32 bits for a job's id.
            runs = self._client.pages(f"/commits/{commit}/check-runs?check_name={quote(check['name'])}", "check_runs")
            for job in (run["id"] for run in runs if run["node_id"] == check["id"]):
                # The address is signed and on another host, which must not get the token.
                address = self._client.get(f"/actions/jobs/{job}/logs").headers.get("location", "")
                with requests.get(address, timeout=60, stream=True) as reply:
                    reply.raise_for_status()
                    tail = b""
                    for chunk in reply.iter_content(2**20):
                        tail = (tail + chunk)[-(2**20) :]
                # What follows the last error is the runner tidying up.
                before, error, after = tail.decode(errors="replace").rpartition("##[error]")
                return before + error + (after[:1000] if error else after)
        return f"{check['summary'] or ''}\nIts log could not be read."


def _meets(check: Json, name: str, app: int | None) -> bool:
    reporter = (check.get("checkSuite", {}).get("app") or {}).get("databaseId")
    return check["name"] == name and (app is None or reporter in (app, None))


def _latest(checks: list[Json]) -> list[Json]:
    """Without the runs that a later run of the same workflow replaced, as when a draft is marked ready."""

    def series(check: Json) -> object:
        run = check.get("checkSuite", {}).get("workflowRun")
        return (check["name"], run["workflow"]["name"], run["event"]) if run else check["id"]

    def began(check: Json) -> str:
        return str(check.get("checkSuite", {}).get("createdAt", ""))

    newest = {series(check): began(check) for check in sorted(checks, key=began)}
    return [check for check in checks if began(check) == newest[series(check)]]
