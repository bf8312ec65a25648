"""`bus sweep`: says which lanes have gone quiet or gone. It signals no process and removes no actor."""

from orchestrator.bus import lanes
from orchestrator.bus.actors import COORDINATOR, LANE, speaker
from orchestrator.bus.js import Json
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Batch, Bus


def sweep(bus: Bus, sender: str | None, apply: bool) -> Json:
    """Class every actor but the coordinators. With `apply`, `sender` notes each that is not live in its own inbox."""
    taken = lanes.taken(bus.folder)
    free = {f"{LANE}-{number}" for number in range(1, lanes.MOST_LANES + 1) if number not in taken}

    def classes(state: BusState) -> list[Json]:
        return [
            {"ref": actor["ref"], "name": actor["name"], "class": _class(actor, free)}
            for actor in state.actors()
            if actor.get("kind") != COORDINATOR
        ]

    def publish(batch: Batch) -> Json:
        found, me = classes(batch.state), sender or speaker(batch.state)
        published = batch.send_all(
            {"from": me, "to": me, "kind": f"lane-{lane['class']}", "text": _notice(lane)}
            for lane in found
            if lane["class"] != "live"
        )
        return {"ok": all(sent["ok"] for sent in published), "lanes": found, "published": published}

    report = {"ok": True, "command": "sweep", "mode": "apply" if apply else "dry-run"}
    if apply:
        return report | bus.transact(publish)
    return report | {"lanes": bus.read(classes), "required": "--apply"}


def _class(actor: Json, free: set[str]) -> str:
    if actor.get("kind") == LANE and actor["name"] in free:
        return "exited"
    return "stale" if actor["status"] == "stale" else "live"


def _notice(lane: Json) -> str:
    return f"lane {lane['ref']} ({lane['name']}) is {lane['class']}"
