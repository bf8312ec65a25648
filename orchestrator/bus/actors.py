"""Our own actors: one coordinator for all runs on a bus, and one a lane. Each is registered once, then reused."""

from orchestrator.bus.lanes import SUPPORTED_LANES
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Batch

COORDINATOR = "coordinator"
LANE = "lane"


def coordinator(batch: Batch) -> str:
    return _actor(batch, COORDINATOR, COORDINATOR, ["observe", "report"])


def lane(batch: Batch, number: int) -> str:
    label = ["experimental"] if number > SUPPORTED_LANES else []
    return _actor(batch, f"{LANE}-{number}", LANE, ["draft", "report", *label])


def speaker(state: BusState) -> str:
    """Whom a command speaks as when it is not told: Gaia's coordinator if this bus has one, else ours."""
    return "gaia" if state.named("gaia") else COORDINATOR


def _actor(batch: Batch, name: str, kind: str, capabilities: list[str]) -> str:
    """The first actor of this name and kind, registered now if there is none. Others may share its name."""
    for ref in batch.state.named(name):
        if batch.state.actor(ref).get("kind") == kind:
            return ref
    return str(batch.do("register", {"actorId": name, "kind": kind, "capabilities": capabilities}).events[0]["ref"])
