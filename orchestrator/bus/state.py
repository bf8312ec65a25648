"""The state of a bus: a fold of its events, and of nothing else.

It lives in SQLite tables, so one fold serves a replay in memory and the index on disk. Applying an event and
every look-up by id cost the same however long the log is; staleness is worked out when it is asked for.
"""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.bus import js, protocol
from orchestrator.bus.js import Json

# `event`, `named` and `touched` are line numbers of the log.
TABLES = """
CREATE TABLE actors (event INTEGER PRIMARY KEY, ref UNIQUE, name, named, touched, seen_ms, heartbeats, body);
CREATE INDEX actors_by_name ON actors (name, named);
CREATE INDEX actors_by_touch ON actors (touched);
CREATE TABLE messages (event INTEGER PRIMARY KEY, id UNIQUE, waits_for, body);
CREATE INDEX mail ON messages (waits_for, event) WHERE waits_for IS NOT NULL;
CREATE TABLE inboxes (ref PRIMARY KEY, pending) WITHOUT ROWID;
CREATE TABLE records (event INTEGER PRIMARY KEY, type, body);
"""


class Incomplete(ValueError):
    """An event lacks what the fold needs."""


@dataclass
class Totals:
    events: int = 0
    actors: int = 0
    messages: int = 0
    issuer: int = 0
    """The highest thread number so far."""
    last_at: Any = None
    """The last event's time as it was written, which may be no time at all."""
    clock_ms: int | None = None
    """The last time that could be read. Staleness is measured against it."""


class BusState:
    """Without arguments, an empty bus in memory."""

    def __init__(self, db: sqlite3.Connection | None = None, totals: Totals | None = None) -> None:
        self._db = db or sqlite3.connect(":memory:")
        if not db:
            self._db.executescript(TABLES)
        self.totals = totals or Totals()

    def actor(self, ref: object) -> Json:
        """The latest registration of a ref; empty if there is none."""
        return next(self._bodies("actors WHERE ref = ?", _key(ref)), {})

    def named(self, name: str) -> list[str]:
        rows = self._db.execute("SELECT ref FROM actors WHERE name = ? ORDER BY named", [_key(name)])
        return [json.loads(ref) for (ref,) in rows]

    def actors(self, most: int = -1) -> Iterator[Json]:
        """Registrations with `status`, `heartbeats` and `pending`, oldest first: all, or the `most` last seen."""
        query = """SELECT seen_ms, heartbeats, coalesce(pending, 0), body FROM actors LEFT JOIN inboxes USING (ref)
            WHERE event IN (SELECT event FROM actors ORDER BY touched DESC LIMIT ?) ORDER BY event"""
        for seen_ms, heartbeats, pending, body in self._db.execute(query, [most]):
            stale = seen_ms is not None and self.totals.clock_ms - seen_ms > protocol.STALE_AFTER_MS
            status = "stale" if stale else "online"
            yield json.loads(body) | {"status": status, "heartbeats": heartbeats, "pending": pending}

    def message(self, message_id: object) -> Json:
        """The message as it stands now; empty if there is none."""
        return next(self._bodies("messages WHERE id = ?", _key(message_id)), {})

    def messages(self, after_event: int = 0) -> Iterator[Json]:
        return self._bodies("messages WHERE event > ? ORDER BY event", after_event)

    def pending(self, ref: str) -> list[Json]:
        return list(self._bodies("messages WHERE waits_for = ? ORDER BY event", _key(ref)))

    def records(self, kind: str, after_event: int = 0) -> Iterator[Json]:
        """The events of a type that is only recorded: handoffs, denials or refusals."""
        return self._bodies("records WHERE event > ? AND type = ? ORDER BY event", after_event, kind)

    def apply(self, event: Json) -> None:
        """Fold one event in. After `Incomplete`, the state is of no more use."""
        totals, at = self.totals, event.get("at")
        at_ms = js.milliseconds(at)
        totals.events += 1
        totals.last_at = totals.last_at if at is None else at
        totals.clock_ms = totals.clock_ms if at_ms is None else at_ms
        match event["type"]:
            case "actor.registered":
                self._register(_needing(event, ref=str, name=str))
                self._see(event["ref"], at_ms)
            case "message.sent":
                message = _needing(event, message=dict)["message"]
                self._store(_needing(message, messageId=str, to=str, text=str, authority=dict))
                totals.messages += 1
                totals.issuer = max(totals.issuer, protocol.ordinal(js.string(message.get("correlationId"))) or 0)
            case "inbox.polled":
                for message in map(self.message, _needing(event, messageIds=list)["messageIds"]):
                    if message and message.get("deliveredAt") is None:
                        self._store(message | {"deliveredAt": at})
                self._see(event.get("actorId"), at_ms)
            case "message.acked" if message := self.message(event.get("messageId")):
                self._store(message | {"ackedBy": event.get("actorId"), "ackedAt": at, "ackNote": event.get("note")})
                self._see(event.get("actorId"), at_ms)
            case "actor.heartbeat":
                self._see(event.get("actorId"), at_ms, beats=1)
            case "work.handed-off" | "authority.denied" | "command.rejected":
                row = [totals.events, event["type"], json.dumps(event)]
                self._db.execute("INSERT INTO records VALUES (?, ?, ?)", row)

    def _register(self, event: Json) -> None:
        self.totals.actors += not self.actor(event["ref"])
        self._db.execute(
            """INSERT INTO actors VALUES (:line, :ref, :name, :line, :line, NULL, 0, :body) ON CONFLICT (ref)
            DO UPDATE SET named = CASE name WHEN :name THEN named ELSE :line END, name = :name, body = :body""",
            {
                "line": self.totals.events,
                "ref": _key(event["ref"]),
                "name": _key(event["name"]),
                "body": json.dumps(event),
            },
        )

    def _see(self, ref: object, at_ms: int | None, beats: int = 0) -> None:
        change = "UPDATE actors SET touched = ?, seen_ms = ?, heartbeats = heartbeats + ? WHERE ref = ?"
        self._db.execute(change, [self.totals.events, at_ms, beats, _key(ref)])

    def _store(self, message: Json) -> None:
        """Add or replace a message, and keep the count of each inbox in step."""
        key = _key(message["messageId"])
        waits_for = _key(message["to"]) if message.get("ackedBy") is None else None
        (waited_for,) = self._db.execute("SELECT waits_for FROM messages WHERE id = ?", [key]).fetchone() or [None]
        self._db.execute(
            """INSERT INTO messages VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET waits_for = excluded.waits_for, body = excluded.body""",
            [self.totals.events, key, waits_for, json.dumps(message)],
        )
        self._db.executemany(
            "INSERT INTO inboxes VALUES (?, ?) ON CONFLICT (ref) DO UPDATE SET pending = pending + excluded.pending",
            [(ref, step) for ref, step in [(waited_for, -1), (waits_for, 1)] if ref],
        )

    def _bodies(self, where: str, *values: object) -> Iterator[Json]:
        return (json.loads(body) for (body,) in self._db.execute(f"SELECT body FROM {where}", values))


def _key(value: object) -> str:
    """A value as JavaScript would look it up, in ASCII because SQLite takes no lone surrogate."""
    return json.dumps(js.string(value))


def _needing(record: Json, **types: type) -> Json:
    for field, kind in types.items():
        if not isinstance(record.get(field), kind):
            raise Incomplete(f"`{field}` is missing or of the wrong type")
    return record
