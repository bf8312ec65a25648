"""Whether the repository's Actions can give a verdict. Only the site's administrator may list every runner.

A writer sees only the jobs that runners have taken, and the statuses of those that wait. So a job that waits is watched
until a runner takes one, or `check_grace_s` has passed.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from orchestrator.core.errors import UsageError
from orchestrator.forge.failures import ForgeRefused
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.gitea.workflows import namesake_checks, workflow_files
from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.ci import Demands
from orchestrator.forge.rest import Json
from orchestrator.git.repository import Git

_REMEDY = "Start a runner with the workflows' labels, or turn Actions off in the repository's settings."
# An idle runner asks for work this often.
_FETCH_GAP_S = 2


def runner_checks(client: Client, git: Git, head: str) -> Iterator[Check]:
    if not workflow_files(git, head) or not client.about().data.get("has_actions"):
        return
    demands = Demands(ignored=client.settings.ignore_checks)
    yield from namesake_checks(git, head, demands)
    if _has_no_runner(client):
        yield Check("runners", "failed", "the repository has workflows, and the site has no runner online", _REMEDY)
        return
    # A workflow that runs only on pull requests has no job on the base.
    commits = [head, *(pull["head"]["sha"] for pull in client.get("/pulls", state="open", limit=1))]
    # A task is a job that a runner has taken. The newest come first.
    while listed := client.find("/actions/tasks"):
        tasks = listed["workflow_runs"] or []
        if any(task["status"] == "running" for task in tasks):
            return
        if not (job := _waiting_job(client, commits, demands)):
            if not tasks:
                yield Check("runners", "warning", "no job has run yet, so nothing shows a runner.", _REMEDY)
            return
        idle_since = max([_time(job["created_at"]), *(_time(task["updated_at"]) for task in tasks)])
        if time.time() - idle_since > client.settings.check_grace_s:
            detail = f"no runner has taken the job `{job['context']}`, so checks would never end"
            yield Check("runners", "failed", detail, _REMEDY)
            return
        time.sleep(_FETCH_GAP_S)


def _waiting_job(client: Client, commits: list[str], demands: Demands) -> Json | None:
    """The status of the one that has waited longest."""
    statuses = [status for commit in commits for status in client.pages(f"/commits/{commit}/status", "statuses")]
    waiting = [each for each in statuses if each["description"] == "Waiting to run"]
    binding = [each for each in waiting if not demands.ignores(each["context"])]
    return min(binding, key=lambda each: _time(each["created_at"]), default=None)


def _has_no_runner(client: Client) -> bool:
    with suppress(ForgeRefused, UsageError):
        listed = client.get("//admin/actions/runners")
        # Forgejo's reply has another form.
        if isinstance(listed, dict):
            return bool(sum(runner["status"] == "offline" for runner in listed["runners"]) == listed["total_count"])
    return False


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
