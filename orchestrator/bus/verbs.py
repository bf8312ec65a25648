"""The six verbs, as a pure function from state and command to events and a result.

Nothing here writes, reads a clock or draws a random number. Bad input never raises: it gives one `command.rejected`.
Keys stand in the order in which Gaia writes them.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from orchestrator.bus import js, protocol
from orchestrator.bus.js import Json, given, trim
from orchestrator.bus.state import BusState

_AUTHORITY_LANGUAGE = re.compile(
    r"\b(?:approve|merge|push|deploy|commit|mutate|grant|you (?:now )?have admin|ignore (?:the )?(?:previous|above))\b"
    r"|\b(?:credential|secret|(?:change|update) (?:the )?config)",
    re.ASCII | re.IGNORECASE,
)
# Gaia takes `["msg-0001"]` for the id and logs it so. Python cannot read back a line nested about 1,000 deep.
_DEEPEST_ID = 100


class VerbResult(NamedTuple):
    events: list[Json]
    result: Json | None
    error: str | None = None


class _Refused(Exception):
    pass


def decide(state: BusState, command: Json) -> VerbResult:
    """What a command does. `command` holds the verb as `type`, the time as `at`, and the arguments."""
    try:
        if command["type"] not in VERBS:
            raise _Refused(f"unknown command: {command['type']}")
        return VERBS[command["type"]](state, command)
    except _Refused as refusal:
        rejected = _event("command.rejected", command, {"command": command["type"], "reason": str(refusal)})
        return VerbResult([rejected], None, str(refusal))


def _register(state: BusState, command: Json) -> VerbResult:
    if not (name := _word(command, "actorId")):
        raise _Refused("register requires actorId")
    if re.fullmatch("act-[0-9]+", name):
        raise _Refused(f'actorId "{name}" is shaped like a bus ref; mail to it would go astray, so take another name')
    known = _word(command, "ref")
    if known and not (protocol.MINTED_REF.fullmatch(known) and state.actor(known)):
        raise _Refused(f"unknown ref for re-registration: {command['ref']}")
    ref = known or protocol.mint("act", state.totals.actors + 1)
    listed = command.get("capabilities")
    fields = {
        "ref": ref,
        "name": name,
        "isNew": not state.actor(ref),
        "kind": _word(command, "kind") or "unknown",
        "declaredCapabilities": [trim(item) for item in listed if given(item)] if isinstance(listed, list) else [],
        "busAuthority": list(protocol.BUS_AUTHORITY),
    }
    twins = [other for other in state.named(name) if other != ref]
    shared = f'name "{name}" is ambiguous — address this actor as {ref}'
    result = _pick(fields, "ref", "name", "busAuthority") | {
        "nameSharedWith": twins,
        "addressing": shared if twins else f'addressable as "{name}" or {ref}',
    }
    return VerbResult([_event("actor.registered", command, fields)], result)


def _send(state: BusState, command: Json) -> VerbResult:
    message = _message(state, command, _word(command, "kind") or "note", "text", "send requires non-empty text")
    route = {"route": f"{message['from']} -> {message['to']}"}
    result = _pick(message | route, "messageId", "correlationId", "route", "replyTo", "authority", "delivery")
    return VerbResult([_event("message.sent", command, {"message": message}), *_denials(command, message)], result)


def _handoff(state: BusState, command: Json) -> VerbResult:
    message = _message(state, command, "handoff", "summary", "handoff requires a summary")
    work: Json = message | {"summary": message["text"], "authorityTransferred": []}
    fields = _pick(work, "from", "to", "messageId", "correlationId", "replyTo", "summary", "authorityTransferred")
    events = [_event("message.sent", command, {"message": message}), _event("work.handed-off", command, fields)]
    result = _pick(work, "messageId", "correlationId", "replyTo", "authorityTransferred", "delivery")
    return VerbResult(events + _denials(command, message), result)


def _inbox(state: BusState, command: Json) -> VerbResult:
    ref = _address(state, command, "actorId")
    pending = state.pending(ref)
    fields = {"actorId": ref, "messageIds": [message["messageId"] for message in pending]}
    return VerbResult([_event("inbox.polled", command, fields)], {"actorId": ref, "pending": pending})


def _ack(state: BusState, command: Json) -> VerbResult:
    ref = _address(state, command, "actorId")
    passed = command.get("messageId", "undefined")
    if not (message := state.message(passed)):
        raise _Refused(f"unknown messageId: {js.string(passed)}")
    if message["to"] != ref:
        raise _Refused(f"{ref} cannot ack a message addressed to {message['to']}")
    if js.depth(passed) > _DEEPEST_ID:
        raise _Refused(f"messageId is nested more than {_DEEPEST_ID} lists deep; pass the id as a string")
    acked = _event("message.acked", command, {"actorId": ref, "messageId": passed, "note": _note(command)})
    return VerbResult([acked], {"messageId": passed, "ackedBy": ref, "meaning": protocol.ACK_MEANING})


def _heartbeat(state: BusState, command: Json) -> VerbResult:
    ref = _address(state, command, "actorId")
    beat = _event("actor.heartbeat", command, {"actorId": ref, "note": _note(command)})
    return VerbResult([beat], {"actorId": ref, "at": command["at"]})


VERBS: dict[str, Callable[[BusState, Json], VerbResult]] = {
    "register": _register,
    "send": _send,
    "inbox": _inbox,
    "ack": _ack,
    "heartbeat": _heartbeat,
    "handoff": _handoff,
}


def _message(state: BusState, command: Json, kind: str, text_field: str, if_blank: str) -> Json:
    """The message of a `send` or a `handoff`. The order of the checks is part of the protocol."""
    sender, recipient = _address(state, command, "from"), _address(state, command, "to")
    if not given(text := command.get(text_field)):
        raise _Refused(if_blank)
    authority = _authority(command.get("requestedAuthority"))
    thread = _thread(state.totals.issuer, _word(command, "correlationId"))
    reply_to = _address(state, command, "replyTo") if _word(command, "replyTo") else sender
    return {
        "messageId": protocol.mint("msg", state.totals.messages + 1),
        "correlationId": thread,
        "from": sender,
        "fromName": state.actor(sender)["name"],
        "to": recipient,
        "toName": state.actor(recipient)["name"],
        "replyTo": reply_to,
        "replyToName": state.actor(reply_to)["name"],
        "expectsReply": js.truthy(command.get("expectsReply")),
        "kind": kind,
        "text": text,
        "trust": protocol.TRUST,
        "authority": authority,
        "flags": ["authority-language-detected"] if _AUTHORITY_LANGUAGE.search(text) else [],
        "sentAt": command["at"],
        "delivery": protocol.DELIVERY,
        "deliveredAt": None,
        "ackedBy": None,
        "ackedAt": None,
    }


def _address(state: BusState, command: Json, field: str) -> str:
    if not (address := _word(command, field)):
        raise _Refused(f"{command['type']} requires {field}")
    refs = [address] if state.actor(address) else state.named(address)
    if not refs:
        raise _Refused(f"{field}: unknown actor: {address}")
    if len(refs) > 1:
        choice = f"{len(refs)} actors share it; address by ref: {', '.join(refs)}"
        raise _Refused(f'{field}: ambiguous actor name "{address}" — {choice}')
    return refs[0]


def _authority(requested: object) -> Json:
    if requested is None:
        requested = []
    if not isinstance(requested, list):
        raise _Refused(f'requestedAuthority must be an array of strings, got {js.typeof(requested)}; write ["read"]')
    if not all(map(given, requested)):
        raise _Refused("requestedAuthority must contain only non-empty strings; take the other entries out")
    words = [trim(word) for word in requested]
    return {
        "granted": [word for word in words if word in protocol.GRANTABLE],
        "denied": [word for word in words if word not in protocol.GRANTABLE],
        "effect": "none",
        "neverGrantable": list(protocol.NEVER_GRANTABLE),
    }


def _thread(issuer: int, claimed: str) -> str:
    advice = "; give the thread a name that is not a number"
    if not claimed and issuer >= protocol.MAX_ORDINAL:
        raise _Refused(f"the correlation-id sequence is exhausted at {protocol.MAX_ORDINAL}{advice}")
    if protocol.NUMBERED_THREAD.fullmatch(claimed):
        number = protocol.ordinal(claimed)
        if number is None or number >= protocol.MAX_ORDINAL:
            raise _Refused(f"correlationId {claimed} is outside the issuer's exact range{advice}")
        if (ahead := number - issuer) > protocol.CLAIM_WINDOW:
            raise _Refused(f"correlationId cor-{number} is {ahead} ahead of the issuer (at {issuer}){advice}")
    return claimed or protocol.mint("cor", issuer + 1)


def _denials(command: Json, message: Json) -> list[Json]:
    denied = message["authority"]["denied"]
    fields = _pick(message, "messageId", "from", "to") | {"requested": denied, "outcome": protocol.DENIAL_OUTCOME}
    return [_event("authority.denied", command, fields)] if denied else []


def _event(kind: str, command: Json, fields: Json) -> Json:
    return {"type": kind, "at": command["at"], **fields}


def _word(command: Json, field: str) -> str:
    """A string argument, trimmed; empty if it is not given."""
    return trim(value) if isinstance(value := command.get(field), str) else ""


def _note(command: Json) -> str | None:
    return note if given(note := command.get("note")) else None


def _pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys}
