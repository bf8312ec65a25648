"""The journal's SQLite file: opening it, bringing it to today's format, and failing closed.

A journal that is damaged, or newer than this program, is refused and never written to.
The first command that writes migrates an older one. Until then a viewer reads a migrated copy in memory.
"""

import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.core.errors import FailedClosed, OrchestratorError, Paused
from orchestrator.engine.migrations.formats import MIGRATIONS
from orchestrator.engine.patience import PATIENCE

T = TypeVar("T")

_APPLICATION_ID = 0x4F524348  # "ORCH"
# SQLite waits this long for a lock, and cannot be interrupted. Then we ask again.
_BUSY_TIMEOUT_S = 0.5
_ASK_AGAIN_S = 0.01
# The check of all pages reads the whole file, and `serve` opens it for each run. So a large one is checked hourly.
_LARGE_BYTES, _CHECK_GAP_S = 2**20, 3600
_checked_at: dict[Path, float] = {}


class Damaged(FailedClosed):
    """The journal cannot be trusted, by any run."""


class Database:
    """One connection, for one thread. A viewer's is read-only, and an empty one in memory if there is no file yet."""

    def __init__(self, path: Path, *, write: bool, is_in_use: Callable[[], bool]) -> None:
        """`is_in_use` says whether another process has the journal open for writing."""
        self.path = path
        self._own_version = 0
        try:
            if write and not path.exists():
                _create(path)
            if path.exists():
                self._file = _connect(f"{path.as_uri()}?mode=ro")
            else:
                self._file = _connect(":memory:")
                _migrate(self._file)
            self._connection = self._file
            if write:
                self._open_to_write(is_in_use)
                self._seen_version = self._data_version()
            else:
                self._seen_version = self._data_version()
                self._open_to_read()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _open_to_write(self, is_in_use: Callable[[], bool]) -> None:
        is_outdated = self._format() < len(MIGRATIONS)
        is_checked = time.monotonic() < _checked_at.get(self.path, -math.inf) + _CHECK_GAP_S
        if not is_checked or self.path.stat().st_size < _LARGE_BYTES:
            self._check_pages()
            _checked_at[self.path] = time.monotonic()
        self._file.close()
        self._file = self._connection = _connect(f"{self.path.as_uri()}?mode=rw")
        self.rows("PRAGMA synchronous = FULL")
        if not is_outdated:
            return
        with self.transaction():
            # An older program would go on reading and writing its own format, and lose what it does not know.
            if self._format() < len(MIGRATIONS) and is_in_use():
                raise FailedClosed(
                    f"an older version of orchestrator is still running on the journal {self.path}",
                    "Let it finish or stop it, then run the same command again. The journal was not changed.",
                )
            self._migrate()

    def _open_to_read(self) -> None:
        self.outdate_copies()
        if self._connection is not self._file:
            self._connection.close()
            self._connection = self._file
        if self._format() == len(MIGRATIONS):
            return
        self._check_pages()
        self._connection = _connect(":memory:")
        self._file.backup(self._connection)
        with self.transaction():
            self._migrate()
        self._connection.execute("PRAGMA query_only = ON")

    def _format(self) -> int:
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise self.damaged("it is empty, or not a journal")
        version: int = self.value("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise FailedClosed(
                f"the journal {self.path} has format {version}, newer than this program's format {len(MIGRATIONS)}",
                "Upgrade orchestrator. The journal was not changed.",
            )
        return version

    def _check_pages(self) -> None:
        if (verdict := self.value("PRAGMA quick_check(1)")) != "ok":
            raise self.damaged(verdict)

    def _migrate(self) -> None:
        try:
            _migrate(self._connection)
        except ValueError as error:
            raise self.damaged(error) from None

    def changed(self) -> bool:
        """Whether another process has written since this was last asked. If so, a viewer's copy is made afresh."""
        try:
            before, self._seen_version = self._seen_version, self._data_version()
            if before != self._seen_version and self._connection is not self._file:
                self._open_to_read()
        except sqlite3.Error as error:
            raise self._explain(error) from None
        return before != self._seen_version

    def version(self) -> tuple[int, int]:
        """A copy of rows is good while this stays the same. Whoever writes such rows here calls `outdate_copies`."""
        try:
            return self._data_version(), self._own_version
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def outdate_copies(self) -> None:
        self._own_version += 1

    def _data_version(self) -> int:
        return int(self._patiently(lambda: self._file.execute("PRAGMA data_version").fetchone())[0])

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self._patiently(lambda: self._connection.execute(sql, values).fetchall())

    def _patiently(self, statement: Callable[[], T]) -> T:
        give_up_at = time.monotonic() + PATIENCE.limit_s
        while True:
            try:
                return statement()
            except sqlite3.DatabaseError as error:
                is_locked = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not is_locked or PATIENCE.is_interrupted:
                    raise self._explain(error) from None
            if time.monotonic() >= give_up_at:
                if not PATIENCE.tell:
                    raise self._locked()
                PATIENCE.tell(self._locked())
                give_up_at = math.inf
            time.sleep(_ASK_AGAIN_S)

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
        except BaseException:
            self.outdate_copies()
            self._connection.rollback()
            raise

    def close(self) -> None:
        self._connection.close()
        self._file.close()

    def damaged(self, why: object) -> Damaged:
        return Damaged(
            f"the journal {self.path} is damaged: {why}",
            "It was not changed. Restore it, or move it aside: a run then rebuilds what it can from git and the forge.",
        )

    def _locked(self) -> FailedClosed:
        return FailedClosed(f"the journal {self.path} is locked by a process that hangs", "End that process.")

    def _explain(self, error: sqlite3.Error) -> OrchestratorError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return Paused(
                f"cannot write the journal {self.path}: {error}",
                "Check that its disk has room and can be written, then run the same command again.",
            )
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return self._locked()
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
        connection.execute("BEGIN")
        _migrate(connection)
        connection.execute("COMMIT")
        connection.execute("PRAGMA journal_mode = WAL")
    try:
        path.hardlink_to(draft)
    except FileExistsError:
        pass  # Another process was first, and its file is as good.
    finally:
        draft.unlink()


def _migrate(connection: sqlite3.Connection) -> None:
    for migrations in MIGRATIONS[connection.execute("PRAGMA user_version").fetchone()[0] :]:
        for migration in migrations:
            if isinstance(migration, str):
                connection.execute(migration)
            else:
                migration(connection)
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
