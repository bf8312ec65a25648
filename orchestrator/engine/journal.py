"""One journal a repository, shared by all its processes: steps, events and a few named facts.

A finished step is never run again: asking for it gives its recorded result, or its recorded failure.
Its identity is its place and its real inputs, never a time, a path, a prompt's wording or a model.
"""

import hashlib
import json
import os
import time
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

import msgspec

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.locks import Lock
from orchestrator.core.secrets.redaction import printable, redact
from orchestrator.engine.database import Database

T = TypeVar("T")

# A longer value takes milliseconds to decode, which the other lanes should not wait for.
_LONG_CHARS = 200_000


class Place(NamedTuple):
    """Where a step stands. `run` is `epic-N` or an audit's name; `name` is a path such as `round-1/review/tests`."""

    run: str
    leaf: int | None
    stage: str
    name: str


class Step(msgspec.Struct, frozen=True):
    id: int
    key: str | None
    """None once `replay` has retired it. It stays readable."""
    run: str
    leaf: int | None
    stage: str
    name: str
    role: str | None
    inputs: str
    status: Literal["running", "done", "failed"]
    result: str | None
    owner: str | None
    started: float
    finished: float | None


class Event(msgspec.Struct, frozen=True):
    id: int
    at: float
    run: str
    leaf: int | None
    lane: int | None
    kind: str
    text: str


def encode(value: object) -> str:
    """One text for one value. A lone surrogate, from a model or a file name, becomes a question mark."""
    plain = msgspec.to_builtins(value, order="deterministic")
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


def _stored(value: object) -> str:
    """Ten times as fast as `encode`, but it spells some numbers in another way, so no digest is made of it."""
    try:
        return msgspec.json.encode(value, order="deterministic").decode()
    except (UnicodeEncodeError, TypeError):
        # It has a lone surrogate, or keys that are numbers.
        return encode(value)


def digest(value: object) -> str:
    return hashlib.sha256(encode(value).encode()).hexdigest()


def _key(at: Place, inputs: object) -> str:
    return digest([at.run, at.leaf, at.name, inputs])


class Journal:
    def __init__(self, state_dir: Path, *, write: bool) -> None:
        self.state_dir = state_dir
        self.owner = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._presence = self.lock(f"owner-{self.owner}") if write else None
        if write:
            make_state_dir(state_dir)
        self.db = Database(state_dir / "journal.sqlite", write=write, is_in_use=self.has_other_writers)
        if self._presence:
            self._presence.take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()
        if self._presence:
            self._presence.path.unlink(missing_ok=True)
            self._presence.release()

    def lock(self, name: str) -> Lock:
        return Lock(self.state_dir / "locks" / name)

    def alive(self, owner: str | None) -> bool:
        """Whether the process that owns a row still holds its lock."""
        return owner is not None and (owner == self.owner or self.lock(f"owner-{owner}").holder() is not None)

    def has_other_writers(self) -> bool:
        others = (path for path in self.state_dir.glob("locks/owner-*") if path.name != f"owner-{self.owner}")
        return any(Lock(path).holder() is not None for path in others)

    def changed(self) -> bool:
        """Whether another process has written since this was last asked."""
        return self.db.changed()

    def decode(self, text: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError as error:
            raise self.db.damaged(error) from None

    async def _decode_aside(self, text: str, kind: type[T]) -> T:
        if len(text) < _LONG_CHARS:
            return self.decode(text, kind)
        # `status` reads the journal too, and starts faster without it.
        import asyncio

        return await asyncio.to_thread(self.decode, text, kind)

    async def step(
        self, at: Place, inputs: object, kind: type[T], action: Callable[[Step], Awaitable[T]], role: str | None = None
    ) -> T:
        """Run `action` unless this step has finished. An interrupted step keeps its id, and so its checkpoint."""
        key = _key(at, inputs)
        step = next(iter(self._steps("key = ?", key)), None)
        if step and step.result is not None:
            if step.status == "failed":
                raise StepFailed(*self.decode(step.result, list[str]))
            return await self._decode_aside(step.result, kind)
        [row] = self.db.write_unsynced(
            "INSERT INTO steps (key, run, leaf, stage, name, role, inputs, status, owner, started)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, 'running', ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET owner = excluded.owner RETURNING *",
            *(key, *at, role, encode(inputs), self.owner, time.time()),
        )
        step = Step(**row)
        try:
            result = _stored(await action(step))
        except StepFailed as error:
            said = [printable(redact(text)) for text in (f"{at.name}: {error.message}", error.hint, error.refusal)]
            self._finish(step, "failed", encode(said))
            raise StepFailed(*said) from None
        self._finish(step, "done", result)
        return await self._decode_aside(result, kind)

    def is_done(self, at: Place, inputs: object) -> bool:
        """Whether `step` would give a recorded result."""
        return bool(self._steps("key = ? AND status = 'done'", _key(at, inputs)))

    def inputs_under(self, at: Place) -> list[Any]:
        """Of the steps, finished or not, that have this place's name or one under it, and were not retired."""
        sql = "SELECT inputs FROM steps WHERE run = ? AND leaf IS ? AND key NOT NULL AND instr(name || '/', ?) = 1"
        return [json.loads(row["inputs"]) for row in self.db.rows(sql, at.run, at.leaf, f"{at.name}/")]

    def _finish(self, step: Step, status: str, result: str) -> None:
        sql = "UPDATE steps SET status = ?, result = ?, finished = ? WHERE id = ?"
        self.db.rows(sql, status, result, time.time(), step.id)

    def steps(self, run: str, leaf: int | None = None) -> list[Step]:
        """A run's steps, or one leaf's, oldest first, retired ones too."""
        return self._steps("run = ?", run) if leaf is None else self._steps("run = ? AND leaf = ?", run, leaf)

    def _steps(self, where: str, *values: object) -> list[Step]:
        return [Step(**row) for row in self.db.rows(f"SELECT * FROM steps WHERE {where} ORDER BY id", *values)]

    def retire(self, steps: Collection[Step]) -> None:
        """Have these steps run afresh when they are next asked for."""
        ids = encode([step.id for step in steps])
        self.db.rows("UPDATE steps SET key = NULL WHERE id IN (SELECT value FROM json_each(?))", ids)

    def record(self, run: str, leaf: int | None, lane: int | None, kind: str, text: str) -> Event:
        sql = "INSERT INTO events (at, run, leaf, lane, kind, text) VALUES (?, ?, ?, ?, ?, ?) RETURNING *"
        return Event(**self.db.write_unsynced(sql, time.time(), run, leaf, lane, kind, printable(redact(text)))[0])

    def events(self, run: str, after: int = 0) -> list[Event]:
        rows = self.db.rows("SELECT * FROM events WHERE run = ? AND id > ? ORDER BY id", run, after)
        return [Event(**row) for row in rows]

    def fact(self, key: str, kind: type[T]) -> T | None:
        text = self.db.value("SELECT value FROM facts WHERE key = ?", key)
        return None if text is None else self.decode(text, kind)

    async def long_fact(self, key: str, kind: type[T]) -> T | None:
        """A fact that may hold many results by test."""
        text = self.db.value("SELECT value FROM facts WHERE key = ?", key)
        return None if text is None else await self._decode_aside(text, kind)

    def set_fact(self, key: str, value: Any) -> None:
        self.db.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", key, _stored(value))


def make_state_dir(folder: Path) -> None:
    """Make the state folder: private, since transcripts quote code, and unseen by git if it lies in a checkout."""
    try:
        folder.mkdir(mode=0o700, parents=True)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        if not folder.is_dir():
            raise UsageError(f"cannot make the state folder {folder}: {error.strerror}", "Set `state_dir`.") from None
