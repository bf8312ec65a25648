"""The coordinator's mail, as one epic reads it. A message can get an ack and a status; it can order nothing.

Each process follows the log from a position of its own, so an ack by one process hides nothing from another.
"""

import re
from typing import NamedTuple

from orchestrator.bus import actors
from orchestrator.bus.js import Json
from orchestrator.bus.store import Batch

_NAMES_EPIC = re.compile(r"\bepic[- ]#?([0-9]{1,12})\b", re.IGNORECASE)


class MailCheck(NamedTuple):
    handed_off: bool
    """Whether a handoff came that may be for this epic."""
    events: int
    """The position from which to read next time."""


def read(batch: Batch, epic: int, after_event: int | None, status: str) -> MailCheck:
    """Answer requests for status, and ack: all unacked mail, and whatever else came after `after_event`."""
    me = actors.coordinator(batch)
    recent = [] if after_event is None else list(batch.state.messages(after_event))
    # The runner and the merge loop of one epic may be two processes. One answer is enough.
    answered = {message["text"].partition(":")[0] for message in recent if message.get("from") == me}
    recent_ids = {message["messageId"] for message in recent}
    older = [message for message in batch.state.pending(me) if message["messageId"] not in recent_ids]
    mail = {m["messageId"]: m for m in older + recent if m["to"] == me and _is_for(epic, m)}
    for message_id, message in mail.items():
        if _asks_status(message) and (title := f"epic-{epic}, in answer to {message_id}") not in answered:
            route = {"from": me, "to": message.get("replyTo"), "correlationId": message.get("correlationId")}
            batch.do("send", route | {"kind": "status", "text": f"{title}: {status}"})
        if message.get("ackedBy") is None:
            batch.do("ack", {"actorId": me, "messageId": message_id})
    return MailCheck(any(message.get("kind") == "handoff" for message in mail.values()), batch.state.totals.events)


def _is_for(epic: int, message: Json) -> bool:
    """All mail is for this epic, except a handoff or a request for status that names another."""
    named = _NAMES_EPIC.findall(str(message.get("correlationId"))) or _NAMES_EPIC.findall(message["text"])
    addressed = named and (message.get("kind") == "handoff" or _asks_status(message))
    return not addressed or epic in map(int, named)


def _asks_status(message: Json) -> bool:
    if message.get("from") == message["to"] or message.get("kind") in ("handoff", "progress"):
        return False
    return bool(re.search(r"\bstatus\b", f"{message.get('kind')} {message['text']}", re.IGNORECASE))
