"""The state of the bus on disk, so that a command need not read the log. It is a cache: deleting it loses nothing.

It is trusted as it stands only while the log has the inode, size and times with which we left it. After anyone
else's write, the part already folded is checked against its checksum: if that holds only the new lines are
parsed, and otherwise the index is rebuilt. It is opened only under the bus lock.
"""

import io
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from orchestrator.bus.log import parse, replay
from orchestrator.bus.state import TABLES, BusState, Totals

# A change to the tables or to the fold takes a new number, so that two versions can share a folder.
INDEX_NAME = "events.index-v1.sqlite"
_CHUNK_BYTES = 1 << 20


class Outdated(Exception):
    """The log no longer starts with the bytes that the index was built from."""


UNUSABLE = (Outdated, sqlite3.Error, json.JSONDecodeError)


def stamp(log: Path) -> list[int]:
    """What any write to the log changes; empty if there is no log."""
    try:
        found = log.stat()
    except OSError:
        return []
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def discard(log: Path) -> None:
    for name in (f"{INDEX_NAME}-journal", INDEX_NAME):
        log.with_name(name).unlink(missing_ok=True)


class Index:
    """One transaction on the index. Closing it without `save` changes nothing."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._db = sqlite3.connect(log.with_name(INDEX_NAME), timeout=0, isolation_level=None)
        self._stamp: list[int] | None = None
        self._bytes = self._crc = 0

    def load(self) -> BusState:
        """The state at the end of the log."""
        self._db.execute("PRAGMA synchronous = NORMAL")
        # By default SQLite makes and deletes its journal file for each command.
        self._db.execute("PRAGMA journal_mode = TRUNCATE")
        if self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            self._db.execute("BEGIN")
            (saved,) = self._db.execute("SELECT body FROM position").fetchone() or [""]
            self._stamp, self._bytes, self._crc, totals = json.loads(saved)
        else:
            self._db.executescript(f"BEGIN; {TABLES} CREATE TABLE position (body); INSERT INTO position VALUES ('');")
            totals = {}
        self._state = BusState(self._db, Totals(**totals))
        if (now := stamp(self._log)) != self._stamp:
            self._stamp = now
            with self._log.open("rb") if os.path.lexists(self._log) else io.BytesIO() as file:
                replay(self._state, parse(self._new_lines(file), self._log, self._state.totals.events + 1), self._log)
            self._note_position()
        return self._state

    def save(self, appended: bytes) -> None:
        """Keep the state, which has `appended` folded in. If that fails, the next command catches up from the log."""
        with suppress(sqlite3.Error):
            if appended:
                # File times tick in milliseconds. Stepping ours back shows a write that comes within the same tick.
                with suppress(OSError):
                    found = self._log.stat()
                    os.utime(self._log, ns=(found.st_atime_ns, found.st_mtime_ns - 1))
                self._count(appended)
                now = stamp(self._log)
                has_expected_size = now[1:2] == [self._bytes]
                self._stamp = now if has_expected_size else None
                self._note_position()
            self._db.execute("COMMIT")

    def close(self) -> None:
        self._db.close()

    def _new_lines(self, file: BinaryIO) -> Iterator[bytes]:
        crc = 0
        while chunk := file.read(min(_CHUNK_BYTES, self._bytes - file.tell())):
            crc = zlib.crc32(chunk, crc)
        if (file.tell(), crc) != (self._bytes, self._crc):
            raise Outdated
        for line in file:
            self._count(line)
            yield line

    def _count(self, data: bytes) -> None:
        self._bytes += len(data)
        self._crc = zlib.crc32(data, self._crc)

    def _note_position(self) -> None:
        position = [self._stamp, self._bytes, self._crc, asdict(self._state.totals)]
        self._db.execute("UPDATE position SET body = ?", [json.dumps(position)])
