"""A commit's statuses, which are all that Gitea shows of any CI, and whose fault a red one is."""

import re
from collections.abc import Sequence

from orchestrator.core.errors import SetupFault
from orchestrator.core.redaction import one_line, printable, redact
from orchestrator.forge.ci import CiCheck, Snapshot, State
from orchestrator.forge.gitea.client import Client, Json
from orchestrator.forge.protocol import Standing

_STATES: dict[str, State] = {"success": "passed", "skipped": "skipped", "pending": "running"}
# Gitea Actions names one job differently on a branch and on a pull request.
_TRIGGER = re.compile(r" \((?:push|pull_request)\)$")


def read_statuses(client: Client, commit: str) -> Snapshot:
    """The latest of each name."""
    return Snapshot(tuple(map(_check, client.pages(f"/commits/{commit}/status", "statuses"))))


def blame(client: Client, failed: Sequence[CiCheck], head: str, fork_point: str) -> Standing:
    """Raises `SetupFault` for a status that is red on the target too."""
    for check in _also_red(client, failed, head)[:1]:
        raise SetupFault(
            f"the check `{check.name}` is red on the target too, so no leaf is repaired for it: "
            f"{one_line(check.summary)[:200]} {check.url}",
            "Mend it, or leave it out with [forge] ignore_checks. Then run the same command again.",
        )
    if fork_point != head and _also_red(client, failed, fork_point):
        return Standing("behind", "it fails a check as an older commit of the target did")
    reports = [f"The check `{check.name}` ended with {check.ending}. {check.url}\n{check.summary}" for check in failed]
    return Standing("red", "\n\n".join(reports))


def _also_red(client: Client, failed: Sequence[CiCheck], commit: str) -> list[CiCheck]:
    red = {_TRIGGER.sub("", each.name) for each in read_statuses(client, commit).checks if each.state == "failed"}
    return [check for check in failed if _TRIGGER.sub("", check.name) in red]


def _check(status: Json) -> CiCheck:
    url = status["target_url"]
    summary = printable(redact(status["description"]))
    state = _STATES.get(status["status"], "failed")
    return CiCheck(status["context"], state, ending=status["status"], url=url, summary=summary)
