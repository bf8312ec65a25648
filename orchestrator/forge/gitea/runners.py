"""Whether the repository's Actions can give a verdict. Only the site's administrator may list every runner."""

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
from orchestrator.git.repository import Git

_REMEDY = "Start a runner with the workflows' labels, or turn Actions off in the repository's settings."


def runner_checks(client: Client, git: Git, head: str) -> Iterator[Check]:
    if not workflow_files(git, head) or not client.repository().get("has_actions"):
        return
    demands = Demands(ignored=client.settings.ignore_checks)
    yield from namesake_checks(git, head, demands)
    # A task is a job that a runner has taken. The newest come first.
    if not (listed := client.find("/actions/tasks")):
        return
    tasks = listed["workflow_runs"] or []
    if any(task["status"] == "running" for task in tasks):
        return
    idle_since = max((_time(task["updated_at"]) for task in tasks), default=0)
    for status in client.pages(f"/commits/{head}/status", "statuses"):
        waited_s = time.time() - max(_time(status["created_at"]), idle_since)
        is_stuck = status["description"] == "Waiting to run" and waited_s > client.settings.check_grace_s
        if is_stuck and not demands.ignores(status["context"]):
            detail = f"no runner has taken the base's job `{status['context']}`, so checks would never end"
            yield Check("runners", "failed", detail, _REMEDY)
            return
    if _has_no_runner(client):
        yield Check("runners", "failed", "the repository has workflows, and the site has no runner online", _REMEDY)
    elif not tasks:
        yield Check("runners", "warning", "the repository has workflows, and no runner has ever taken a job.", _REMEDY)


def _has_no_runner(client: Client) -> bool:
    with suppress(ForgeRefused, UsageError):
        listed = client.get("//admin/actions/runners")
        # Forgejo's reply has another form.
        if isinstance(listed, dict):
            return bool(sum(runner["status"] == "offline" for runner in listed["runners"]) == listed["total_count"])
    return False


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
