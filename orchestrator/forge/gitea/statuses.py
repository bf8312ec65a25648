"""Translates a commit's statuses, which are all that Gitea shows a writer of any CI.

A status of Actions names its workflow and event in its context, and its run in its address.
"""

import re
from urllib.parse import urljoin

from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.forge.gitea.client import Client
from orchestrator.forge.pulls.ci import CheckState, CiCheck, CiRun, Snapshot
from orchestrator.forge.rest import Json

_STATES: dict[str, CheckState] = {"success": "passed", "skipped": "skipped", "pending": "running"}
_CONTEXT = re.compile(r"(?P<job>(?P<workflow>.*?) / .*) \((?P<event>\w+)\)")
_RUN = re.compile(r"/actions/runs/(\d+)/jobs/")


def read_statuses(client: Client, commit: str) -> Snapshot:
    return snapshot_of(list(client.pages(f"/commits/{commit}/statuses")), client.site)


def snapshot_of(statuses: list[Json], site: str) -> Snapshot:
    """The last word of each run on each name. Gitea itself shows only the newest, even one that skipped the job."""
    history = [_check(status, site) for status in sorted(statuses, key=lambda status: status["id"])]
    newest = {check.name: check for check in history}
    # Gitea stores no status that repeats the newest of its name, so an earlier run may never be seen to end.
    checks = [
        check
        for check in {(check.name, check.run): check for check in history}.values()
        if check.state != "running" or newest[check.name].state == "skipped" or check is newest[check.name]
    ]
    # Another service has no runs, so the last result before a skip is given beside it.
    ran = {check.name: check for check in history if not check.run and check.state in ("passed", "failed")}
    checks += [check for name, check in ran.items() if newest[name].state == "skipped"]
    by_run: dict[int, list[CiCheck]] = {}
    for check in checks:
        if check.run:
            by_run.setdefault(check.run, []).append(check)
    return Snapshot(tuple(checks), tuple(_run(number, own) for number, own in by_run.items()))


def _check(status: Json, site: str) -> CiCheck:
    name, ending, said = status["context"], status["status"], status["description"]
    state = _STATES.get(ending, "failed")
    # Forgejo reports a skipped job as a success.
    if (state, said) == ("passed", "Has been skipped"):
        state = "skipped"
    context = _CONTEXT.fullmatch(name)
    run = context and _RUN.search(status["target_url"])
    return CiCheck(
        name,
        state,
        run=int(run[1]) if run else None,
        ending=ending,
        # Actions gives only a path.
        url=status["target_url"] and urljoin(site, status["target_url"]),
        summary=printable(redact(said)),
        job=context["job"] if context else name,
        cancelled=said == "Has been cancelled",
    )


def _run(number: int, checks: list[CiCheck]) -> CiRun:
    context = _CONTEXT.fullmatch(checks[0].name)
    assert context
    order: list[CheckState] = ["running", "failed", "passed", "skipped"]
    state = min((check.state for check in checks), key=order.index)
    cancelled = any(check.cancelled for check in checks)
    return CiRun(number, context["workflow"], context["workflow"], context["event"], state, cancelled=cancelled)
