"""Takes the runs' own old traffic out of a log. Registrations stay, and all that anyone else sent or was sent.

The protocol numbers messages without a gap, so those that stay are numbered anew.
"""

from collections.abc import Iterable, Iterator

from orchestrator.bus import actors, js, log, protocol
from orchestrator.bus.js import Json
from orchestrator.bus.store import Bus

# Someone who has read a message may still ack it by its number.
_IN_HAND_MS = 86_400_000


def thin(bus: Bus, before: float, now: float) -> None:
    """Times are in seconds since the epoch. Call it while no run follows the log."""
    bus.rewrite(lambda events: _thinned(events, before * 1000, now * 1000))


def _thinned(events: Iterable[Json], before_ms: float, now_ms: float) -> bytes | None:
    """None if the log is to stay as it is for now."""
    ours: set[str] = set()
    new_ids: dict[str, str] = {}
    unacked_ms: dict[str, int] = {}
    kept = bytearray()
    for event in events:
        at_ms = js.milliseconds(event.get("at")) or 0
        if event["type"] == "actor.registered" and event.get("kind") in (actors.COORDINATOR, actors.LANE):
            ours.add(event["ref"])
        elif event["type"] == "actor.heartbeat" and js.string(event.get("actorId")) in ours and at_ms < before_ms:
            continue
        elif event["type"] == "message.sent":
            message = event["message"]
            is_ours = ours.issuperset([js.string(message.get("from")), message["to"]])
            if is_ours and at_ms < before_ms and js.string(message.get("correlationId")).startswith("epic-"):
                continue
            if not is_ours:
                unacked_ms[message["messageId"]] = at_ms
            new_ids[message["messageId"]] = protocol.mint("msg", len(new_ids) + 1)
        elif event["type"] == "message.acked":
            unacked_ms.pop(js.string(event.get("messageId")), None)
        kept += log.encode(_renumbered(event, new_ids))
    if any(at_ms > now_ms - _IN_HAND_MS for at_ms in unacked_ms.values()):
        return None
    return bytes(kept)


def _renumbered(event: Json, new_ids: dict[str, str]) -> Iterator[Json]:
    """Nothing, if it is about a message that has gone."""
    if event["type"] == "message.sent":
        yield event | {"message": event["message"] | {"messageId": new_ids[event["message"]["messageId"]]}}
    elif event["type"] == "inbox.polled":
        named = map(js.string, event["messageIds"])
        yield event | {"messageIds": [new_ids[old] for old in named if old in new_ids]}
    elif "messageId" not in event:
        yield event
    elif new_id := new_ids.get(js.string(event["messageId"])):
        yield event | {"messageId": new_id}
