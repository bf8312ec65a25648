"""Gaia's state view: whole for `bus status`, and bounded for the reply to a verb."""

from functools import cache

from orchestrator.bus import js, protocol
from orchestrator.bus.js import Json
from orchestrator.bus.state import BusState

# A reply lists what this many last events added, and as many last-seen actors. Gaia lists everything, so its
# replies grow with the log; up to this length ours are the same as Gaia's, and beyond it they grow no more.
REPLY_EVENTS = 100

_RECORDS = {
    "handoffs": ("work.handed-off", "from to messageId correlationId replyTo summary authorityTransferred at"),
    "authorityDenials": ("authority.denied", "messageId from to requested outcome"),
    "rejections": ("command.rejected", "command reason"),
}


def view(state: BusState, *, bounded: bool = False) -> Json:
    skipped = max(0, state.totals.events - REPLY_EVENTS) if bounded else 0
    named = cache(state.named)
    actors = [
        _pick(actor, "ref name kind status heartbeats declaredCapabilities busAuthority")
        | {"nameSharedWith": [ref for ref in named(actor["name"]) if ref != actor["ref"]], "pending": actor["pending"]}
        for actor in state.actors(REPLY_EVENTS if bounded else -1)
    ]
    return {
        "protocol": protocol.PROTOCOL,
        "eventsApplied": state.totals.events,
        "lastEventAt": state.totals.last_at,
        "actors": actors,
        "messages": [_summary(message) for message in state.messages(skipped)],
        **{
            name: [_pick(record, fields) for record in state.records(kind, skipped)]
            for name, (kind, fields) in _RECORDS.items()
        },
        **({"eventsNotListed": skipped} if skipped else {}),
    }


def _summary(message: Json) -> Json:
    def party(field: str) -> str:
        return f"{message.get(field)}({message.get(f'{field}Name')})"

    text = message["text"]
    return {
        **_pick(message, "messageId correlationId"),
        "route": f"{party('from')} -> {party('to')}",
        "replyTo": party("replyTo"),
        **_pick(message, "expectsReply kind trust delivery"),
        "authorityGranted": message["authority"].get("granted"),
        "authorityDenied": message["authority"].get("denied"),
        "flags": message.get("flags"),
        "acked": message.get("ackedBy") is not None,
        "text": text if js.head(text, 96) == text else f"{js.head(text, 93)}...",
    }


def _pick(record: Json, fields: str) -> Json:
    return {field: record[field] for field in fields.split() if field in record}
