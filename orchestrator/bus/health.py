"""`bus status` and `bus doctor`: who is on the bus, and whether its log can be trusted. Neither appends."""

import io
import os
import platform
from collections.abc import Iterable, Iterator

from orchestrator.bus import js, lanes, log, protocol
from orchestrator.bus.errors import BusError, DamagedLog
from orchestrator.bus.js import Json
from orchestrator.bus.lock import LOCK_NAME
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Bus
from orchestrator.bus.view import view

_PARTIES = ("from", "to", "replyTo")
_ACTOR_FIELDS = {
    "actor.registered": ("unminted-actor-ref", ("ref",)),
    "message.sent": ("unminted-message-party", _PARTIES),
    "work.handed-off": ("unminted-handoff-party", _PARTIES),
    "message.acked": ("unminted-ack-actor", ("actorId",)),
    "inbox.polled": ("unminted-inbox-owner", ("actorId",)),
}


def status(bus: Bus) -> Json:
    state = bus.read(view)
    live = [actor for actor in state["actors"] if actor["status"] == "online"]
    held = lanes.taken(bus.folder)
    return {
        "ok": True,
        "command": "status",
        "dataDir": str(bus.folder),
        "logPath": str(bus.log),
        "events": state["eventsApplied"],
        "liveActors": len(live),
        "staleActors": len(state["actors"]) - len(live),
        "supportedMaxLiveLanes": lanes.SUPPORTED_LANES,
        "overSupportedLaneLimit": max(len(live), len(held)) > lanes.SUPPORTED_LANES,
        "lanesHeld": held,
        "experimentalLanes": any(number > lanes.SUPPORTED_LANES for number in held),
        "workspaceCollisions": _collisions(live),
        "result": state,
    }


def doctor(bus: Bus, is_default: bool) -> Json:
    facts = {
        "command": "doctor",
        "protocol": protocol.PROTOCOL,
        "python": platform.python_version(),
        "dataDir": str(bus.folder),
        "dataDirIsDefault": is_default,
        "dataDirExists": os.path.exists(bus.folder),
        "logPath": str(bus.log),
        "logExists": os.path.exists(bus.log),
        "lockBusyOnEntry": os.path.lexists(bus.folder / LOCK_NAME),
        "lockTimeoutMs": bus.timeout_ms,
        "supportedMaxLiveLanes": lanes.SUPPORTED_LANES,
        "laneEvidence": lanes.EVIDENCE,
    }
    try:
        events = list(log.parse(io.BytesIO(bus.raw()), bus.log))
        totals = log.replay(BusState(), events, bus.log).totals
    except BusError as error:
        line = error.line if isinstance(error, DamagedLog) else None
        return error.payload() | facts | {"replayable": False, "corruptLine": line}
    strangers = list(identity_findings(events))
    nearly_out = issuer_findings(totals.issuer)
    return {
        "ok": not strangers and not nearly_out,
        **facts,
        "events": totals.events,
        "replayable": True,
        "actors": totals.actors,
        "integrityOk": not strangers,
        "integrityFindings": strangers,
        "correlationIssuerAt": totals.issuer,
        "correlationHeadroom": protocol.MAX_ORDINAL - totals.issuer,
        "correlationExhausted": totals.issuer >= protocol.MAX_ORDINAL,
        "correlationFindings": nearly_out,
    }


def identity_findings(events: list[Json]) -> Iterator[Json]:
    """Each place where a log that replays names an actor whom the bus never minted."""
    registered = {event["ref"] for event in events if event["type"] == "actor.registered"}
    minted = set(filter(protocol.MINTED_REF.fullmatch, registered))
    for line, event in enumerate(events, 1):
        finding, fields = _ACTOR_FIELDS.get(event["type"], ("", ()))
        record = event["message"] if event["type"] == "message.sent" else event
        for field in fields:
            if not (isinstance(ref := record.get(field), str) and ref in minted):
                detail = f"`{field}` on line {line} is {js.stringify(ref)}, which is no registered ref"
                yield {"finding": finding, "subject": js.string(ref), "detail": detail}


def issuer_findings(issuer: int) -> list[Json]:
    if issuer < protocol.MAX_ORDINAL - protocol.CLAIM_WINDOW:
        return []
    detail = f"{protocol.MAX_ORDINAL - issuer} thread numbers are left; name threads, or start a new bus"
    return [{"finding": "correlation-issuer-near-its-end", "subject": protocol.mint("cor", issuer), "detail": detail}]


def _collisions(actors: Iterable[Json]) -> list[Json]:
    """Actors that declare the same folder and branch. This is reported, and blocks nothing."""
    groups: dict[tuple[str, str | None], list[str]] = {}
    for actor in actors:
        if cwd := _declared(actor, "cwd=").replace("\\", "/").rstrip("/").lower():
            groups.setdefault((cwd, _declared(actor, "branch=") or None), []).append(actor["ref"])
    return [{"cwd": cwd, "branch": branch, "refs": refs} for (cwd, branch), refs in groups.items() if len(refs) > 1]


def _declared(actor: Json, prefix: str) -> str:
    listed = actor.get("declaredCapabilities")
    words = map(js.string, listed if isinstance(listed, list) else [])
    return next((js.trim(word.removeprefix(prefix)) for word in words if word.startswith(prefix)), "")
