"""`bus verify`: checks on a whole log, and negative controls which show that those checks can fail."""

import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from orchestrator.bus import js, log, protocol
from orchestrator.bus.errors import BusError
from orchestrator.bus.health import identity_findings, issuer_findings
from orchestrator.bus.js import Json
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Batch, Bus
from orchestrator.bus.view import view

_REPLAYS = "the log replays"
_NO_TRANSFER = "no handoff transfers authority"
_SAME_AUTHORITY = "every actor has the bus's authority and no other"
_DENSE_MESSAGES = "message ids are unique and dense"
_THREE_ACTORS = "at least 3 actors"
# Name, the check that must catch it, and the damage done to the bytes of a sound log.
_CONTROLS = [
    ("widened busAuthority", _SAME_AUTHORITY, b'"busAuthority":[', b'"busAuthority":["approve",'),
    ("a handoff that transfers approve", _NO_TRANSFER, b'Transferred":[]', b'Transferred":["approve"]'),
    ("a repeated message id", _DENSE_MESSAGES, b"msg-0002", b"msg-0001"),
    ("a gap in the message ids", _DENSE_MESSAGES, b"msg-0003", b"msg-0004"),
    ("a blank line", _REPLAYS, b"\n", b"\n\n"),
]


def verify(bus: Bus, file: Path | None, require_evidence: bool) -> Json:
    """The report on the bus's log, or on `file`. Evidence of a real exchange decides only if asked for."""
    path = file or bus.log
    try:
        integrity, evidence = _examine(file.read_bytes() if file else bus.raw(), path)
    except (OSError, BusError) as error:
        integrity, evidence = [_check(_REPLAYS, [str(error)])], []
    gated, controls = bool(file) or require_evidence, _controls()
    decisive = integrity + controls + (evidence if gated else [])
    failed = sum(not check["ok"] for check in decisive)
    sections = {"integrity": integrity, "evidence": evidence, "negative controls": controls}
    return {
        "ok": not failed,
        "command": "verify",
        "evidenceOk": all(check["ok"] for check in integrity + evidence),
        "evidenceGatesResult": gated,
        "passed": len(decisive) - failed,
        "failed": failed,
        "sections": [{"section": name, "checks": checks} for name, checks in sections.items()],
        "evidence": str(path),
        "readOnly": True,
    }


def _examine(data: bytes, path: Path) -> tuple[list[Json], list[Json]]:
    try:
        events = list(log.parse(io.BytesIO(data), path))
        state = log.replay(BusState(), events, path)
    except BusError as error:
        return [_check(_REPLAYS, [error.named()])], []
    first, second = view(state), view(log.replay(BusState(), log.parse(io.BytesIO(data), path), path))
    replays = [_check(_REPLAYS, []), _check("it replays the same twice", [] if first == second else ["it does not"])]
    return replays + _integrity(events, state.totals.issuer), _evidence(first)


def _integrity(events: list[Json], issuer: int) -> list[Json]:
    def numbered(kind: str) -> list[tuple[str, Json]]:
        return [(f"line {line}", event) for line, event in enumerate(events, 1) if event["type"] == kind]

    actors, handoffs = numbered("actor.registered"), numbered("work.handed-off")
    messages = [(line, event["message"]) for line, event in numbered("message.sent")]
    threads = [(line, js.string(message.get("correlationId"))) for line, message in messages]
    grants = [(line, _words(message["authority"].get("granted"))) for line, message in messages]
    authority = sorted(protocol.BUS_AUTHORITY)
    return [
        _check("every actor named was minted by the bus", (found["detail"] for found in identity_findings(events))),
        _check(_NO_TRANSFER, (line for line, event in handoffs if event.get("authorityTransferred") != [])),
        _check("no privilege is granted", (line for line, words in grants if {*words} & {*protocol.NEVER_GRANTABLE})),
        _check("every message is untrusted", (line for line, sent in messages if sent.get("trust") != protocol.TRUST)),
        _check(
            "every numbered thread is in range",
            (line for line, id in threads if protocol.NUMBERED_THREAD.fullmatch(id) and protocol.ordinal(id) is None),
        ),
        _check("thread numbers are not running out", (found["detail"] for found in issuer_findings(issuer))),
        _check(_SAME_AUTHORITY, (line for line, event in actors if _words(event.get("busAuthority")) != authority)),
        _check("actor refs are unique and dense", _gaps("act", _first_registrations(actors))),
        _check(_DENSE_MESSAGES, _gaps("msg", [(line, message["messageId"]) for line, message in messages])),
    ]


def _first_registrations(actors: list[tuple[str, Json]]) -> Iterable[tuple[str, str]]:
    """The refs that were handed out as new, whether the event says so or not."""
    known = set()
    for line, event in actors:
        if event.get("isNew") or event["ref"] not in known:
            known.add(event["ref"])
            yield line, event["ref"]


def _gaps(prefix: str, ids: Iterable[tuple[str, str]]) -> Iterable[str]:
    for number, (line, found) in enumerate(ids, 1):
        if found != (due := protocol.mint(prefix, number)):
            yield f"{line} has {found} where {due} is due"


def _evidence(state: Json) -> list[Json]:
    threads = Counter(js.string(message.get("correlationId")) for message in state["messages"])
    counts = [
        (_THREE_ACTORS, len(state["actors"]), 3),
        ("at least 2 kinds of actor", len({js.string(actor.get("kind")) for actor in state["actors"]}), 2),
        ("a thread of at least 3 messages", max(threads.values(), default=0), 3),
        ("an ack", sum(message["acked"] for message in state["messages"]), 1),
        ("a handoff", len(state["handoffs"]), 1),
    ]
    return [{"name": name, "ok": found >= least, "detail": f"found {found}"} for name, found, least in counts]


def _controls() -> list[Json]:
    """The controls damage a sample and not the user's log, which may hold nothing to damage."""

    def failures(data: bytes) -> list[str]:
        return [check["name"] for checks in _examine(data, Path("sample")) for check in checks if not check["ok"]]

    sound = _sample()
    damaged = [("a log of one actor", _THREE_ACTORS, sound[: sound.index(b"\n") + 1])]
    damaged += [(name, check, sound.replace(old, new)) for name, check, old, new in _CONTROLS]
    return [_check("a sound sample passes", failures(sound))] + [
        _check(f"{name} is caught", [] if check in failures(data) else [f"`{check}` passed"])
        for name, check, data in damaged
    ]


def _sample() -> bytes:
    batch = Batch(BusState(), "2000-01-01T00:00:00.000Z")
    for name in "abc":
        batch.do("register", {"actorId": name, "kind": name})
    for verb in ("send", "send", "handoff"):
        batch.do(verb, {"from": "a", "to": "b", "text": "text", "summary": "work", "correlationId": "cor-0001"})
    batch.do("ack", {"actorId": "b", "messageId": "msg-0001"})
    return log.encode(batch.events)


def _words(value: object) -> list[str]:
    return sorted(map(js.string, value if isinstance(value, list) else [value]))


def _check(name: str, problems: Iterable[str]) -> Json:
    found = list(problems)
    more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
    return {"name": name, "ok": not found, "detail": "; ".join(found[:3]) + more}
