"""A bus in a folder. A command is decided under the lock, on the latest state, and synced before its reply."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from orchestrator.bus import index, js, log
from orchestrator.bus.errors import BusError, StorageError
from orchestrator.bus.js import Json
from orchestrator.bus.lock import lock_timeout_ms, locked
from orchestrator.bus.state import BusState
from orchestrator.bus.verbs import VerbResult, decide
from orchestrator.bus.view import view
from orchestrator.core.disk import write_whole

T = TypeVar("T")


class Batch:
    """Commands that see each other's effects, and reach the log in one append or not at all."""

    def __init__(self, state: BusState, at: str) -> None:
        self.state = state
        self.events: list[Json] = []
        self._at = at

    def do(self, verb: str, arguments: Json) -> VerbResult:
        decision = decide(self.state, arguments | {"type": verb, "at": self._at})
        for event in decision.events:
            self.state.apply(event)
        self.events += decision.events
        return decision

    def send_all(self, messages: Iterable[Json]) -> list[Json]:
        """Send until one is refused, and say how each went."""
        outcomes = []
        for message in messages:
            _, result, error = self.do("send", message)
            outcomes.append({"ok": not error, "messageId": result and result["messageId"], "error": error})
            if error:
                break
        return outcomes


class Bus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / log.LOG_NAME
        self.timeout_ms = lock_timeout_ms()
        # The log as the last transaction left it.
        self.stamp: list[int] = []

    def call(self, verb: str, arguments: Json) -> Json:
        """Gaia's reply to one verb: accepted, refused or failed closed."""

        def work(batch: Batch) -> Json:
            events, result, error = batch.do(verb, arguments)
            reply = {"ok": error is None, "error": error, "result": result}
            state = view(batch.state, bounded=True)
            return reply | {"eventsAppended": [event["type"] for event in events], "state": state}

        try:
            return self.transact(work)
        except BusError as error:
            return error.payload() | {"result": None, "eventsAppended": [], "state": None}

    def transact(self, work: Callable[[Batch], T]) -> T:
        """Run `work` under the lock and append its events. It runs again if the index turns out to be unusable."""
        at = js.timestamp(datetime.now(UTC))

        def attempt() -> T:
            with closing(index.Index(self.log)) as cache:
                batch = Batch(cache.load(), at)
                outcome = work(batch)
                if payload := log.encode(batch.events):
                    append(payload)
                cache.save(payload)
            self.stamp = index.stamp(self.log)
            return outcome

        with self._locked() as append:
            try:
                return attempt()
            except index.UNUSABLE:
                index.discard(self.log)
                return attempt()

    def read(self, look: Callable[[BusState], T]) -> T:
        """Look at the state. A missing folder is an empty bus, and is not created."""
        return self.transact(lambda batch: look(batch.state)) if os.path.lexists(self.folder) else look(BusState())

    def raw(self) -> bytes:
        """The log's bytes at a moment when no append is under way."""
        if not os.path.lexists(self.folder):
            return b""
        with self._locked():
            return self.log.read_bytes() if os.path.lexists(self.log) else b""

    def rewrite(self, change: Callable[[Iterable[Json]], bytes | None]) -> None:
        """Replace the log by what `change` makes of its events, unless that is None. A damaged log is refused."""
        if not self.log.exists():
            return
        with self._locked():
            index.discard(self.log)
            with closing(index.Index(self.log)) as cache:
                cache.load()
            with self.log.open("rb") as file:
                data = change(log.parse(file, self.log))
            if data is not None:
                write_whole(self.log, data, draft_name="events.new")
                index.discard(self.log)

    @contextmanager
    def _locked(self) -> Iterator[Callable[[bytes], None]]:
        try:
            with locked(self.folder, self.timeout_ms) as append:
                yield append
        except (OSError, sqlite3.Error) as error:
            raise StorageError(self.folder, error) from error
