"""The journal's SQLite file: its format, its migrations, and failing closed.

A journal that is damaged, or newer than this program, is refused and never written to.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused

_APPLICATION_ID = 0x4F524348  # "ORCH"
# Transactions last milliseconds, so a minute's wait means that a process hangs inside one.
_BUSY_TIMEOUT_S = 60

# MIGRATIONS[n] takes format n to n + 1. Released entries never change.
MIGRATIONS: list[Sequence[str]] = [
    (
        "CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE leaves (epic INTEGER, leaf INTEGER, record TEXT NOT NULL, PRIMARY KEY (epic, leaf))",
        """CREATE TABLE steps (
            id INTEGER PRIMARY KEY, key TEXT UNIQUE, run TEXT NOT NULL, leaf INTEGER, stage TEXT NOT NULL,
            name TEXT NOT NULL, role TEXT, inputs TEXT NOT NULL, status TEXT NOT NULL, result TEXT, owner TEXT,
            started REAL NOT NULL, finished REAL)""",
        "CREATE INDEX steps_by_leaf ON steps (run, leaf)",
        """CREATE TABLE calls (
            id INTEGER PRIMARY KEY, step INTEGER NOT NULL, run TEXT NOT NULL, leaf INTEGER, role TEXT NOT NULL,
            lens TEXT, backend TEXT NOT NULL, model TEXT, status TEXT NOT NULL, owner TEXT NOT NULL,
            started REAL NOT NULL, finished REAL, input_tokens INTEGER, output_tokens INTEGER,
            cache_read_tokens INTEGER, cache_write_tokens INTEGER, tokens INTEGER, cost_usd REAL,
            next_tokens INTEGER NOT NULL DEFAULT 0, next_cost_usd REAL NOT NULL DEFAULT 0)""",
        "CREATE INDEX calls_by_leaf ON calls (run, leaf)",
        "CREATE INDEX calls_by_role ON calls (role, status)",
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY, at REAL NOT NULL, run TEXT NOT NULL, leaf INTEGER, lane INTEGER,
            kind TEXT NOT NULL, text TEXT NOT NULL)""",
        "CREATE INDEX events_by_run ON events (run)",
    ),
    (
        """UPDATE leaves SET record = json_set(record, '$.stage', 'land', '$.merging', json('true'))
            WHERE json_extract(record, '$.stage') = 'landing'""",
        "UPDATE leaves SET record = json_remove(record, '$.stage') WHERE json_extract(record, '$.stage') = ''",
    ),
]


class Database:
    """One connection, for one thread. A viewer's is read-only, and an empty one in memory if there is no file yet."""

    def __init__(self, path: Path, *, write: bool) -> None:
        self.path = path
        try:
            if write and not path.exists():
                _create(path)
            if path.exists():
                self._connection = _connect(f"{path.as_uri()}?mode=ro")
                self._open(write)
            else:
                self._connection = _connect(":memory:")
                _migrate(self._connection)
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _open(self, write: bool) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise self.damaged("it is empty, or not a journal")
        version = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise FailedClosed(
                f"the journal {self.path} has format {version}, newer than this program's format {len(MIGRATIONS)}",
                "Upgrade orchestrator. The journal was not changed.",
            )
        outdated = version < len(MIGRATIONS)
        if write or outdated:
            if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
                raise self.damaged(verdict)
            self._connection.close()
            self._connection = _connect(f"{self.path.as_uri()}?mode=rw")
            self._connection.execute("PRAGMA synchronous = FULL")
        if outdated:
            _migrate(self._connection)

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None

    def write_unsynced(self, sql: str, *values: object) -> list[sqlite3.Row]:
        """A write that need not wait for the disk. Only a power cut before the next full write can lose it."""
        if self._connection.in_transaction:
            return self.rows(sql, *values)
        self.rows("PRAGMA synchronous = NORMAL")
        try:
            return self.rows(sql, *values)
        finally:
            self.rows("PRAGMA synchronous = FULL")

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, if there is one."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and alone among processes. Nothing inside may await."""
        if self._connection.in_transaction:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def close(self) -> None:
        self._connection.close()

    def damaged(self, why: object) -> FailedClosed:
        return FailedClosed(
            f"the journal {self.path} is damaged: {why}",
            "It was not changed. Restore it, or move it aside: a run then rebuilds what it can from git and the forge.",
        )

    def _explain(self, error: sqlite3.Error) -> OrchestratorError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return Paused(
                f"cannot write the journal {self.path}: {error}",
                "Check that its disk has room and can be written, then run the same command again.",
            )
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return FailedClosed(f"the journal {self.path} is locked by a process that hangs", "End that process.")
        return self.damaged(error)


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_S, isolation_level=None)
    connection.row_factory = sqlite3.Row
    return connection


def _create(path: Path) -> None:
    """Make the file whole before it gets its name, so that an empty one is always a damaged one."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    draft.unlink(missing_ok=True)
    with closing(_connect(draft.as_uri())) as connection:
        _migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        pass  # Another process was first, and its file is as good.
    finally:
        draft.unlink()


def _migrate(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for statements in MIGRATIONS[connection.execute("PRAGMA user_version").fetchone()[0] :]:
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
