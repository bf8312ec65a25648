"""A commit's statuses, which are all that Gitea shows of any CI."""

import re
from urllib.parse import urljoin

from orchestrator.core.redaction import printable, redact
from orchestrator.forge.ci import CheckState, CiCheck, Snapshot
from orchestrator.forge.gitea.client import Client, Json

_STATES: dict[str, CheckState] = {"success": "passed", "skipped": "skipped", "pending": "running"}
# Gitea Actions names one job differently on a branch and on a pull request.
_TRIGGER = re.compile(r" \((?:push|pull_request)\)$")


def read_statuses(client: Client, commit: str) -> Snapshot:
    """The latest of each name."""
    return Snapshot(tuple(_check(each, client.site) for each in client.pages(f"/commits/{commit}/status", "statuses")))


def _check(status: Json, site: str) -> CiCheck:
    name, ending = status["context"], status["status"]
    # Gitea Actions gives only a path.
    url = status["target_url"] and urljoin(site, status["target_url"])
    summary = printable(redact(status["description"]))
    state = _STATES.get(ending, "failed")
    return CiCheck(name, state, ending=ending, url=url, summary=summary, job=_TRIGGER.sub("", name))
