"""Which of Gaia's sibling projects may be connected. Every adapter asks here first."""

from orchestrator.bus import js
from orchestrator.bus.errors import Refused
from orchestrator.bus.js import Json

ADAPTER_ONLY = "ADAPTER_ONLY"
VERDICTS = {
    "ga": (ADAPTER_ONLY, "it writes JSON lines and speaks no MCP, so `bus ga-tail` reads its file"),
    "tars": (ADAPTER_ONLY, "it mounts a server at run time; `bus tars-mount` keeps local paths out of its repository"),
    "hari": ("REJECT", "its owner left MCP for a stream protocol of its own"),
    "ix": ("DEFER", "it forbids run-time coupling until actors are authenticated and its owner decides to allow it"),
}


class EcosystemRefused(Refused):
    code = "GAIA_ECOSYSTEM_REFUSED"


def allow(target: str) -> Json:
    """The verdict on a project that may have an adapter. Any other raises."""
    repo = js.trim(target).lower()
    if repo not in VERDICTS:
        raise EcosystemRefused(f"unknown target `{repo}`; there are verdicts on {', '.join(VERDICTS)}")
    verdict, reason = VERDICTS[repo]
    if verdict != ADAPTER_ONLY:
        raise EcosystemRefused(f"{repo}: {verdict} — {reason}")
    return {"repo": repo, "verdict": verdict, "reason": reason}
