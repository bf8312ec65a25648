"""The text inside a binary file, such as a database or a pickle. Pure."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

from orchestrator.core.secrets.search import SHORTEST

_PRINTABLE = re.compile(rb"[\t\n\r -~]{%d,}" % SHORTEST)
_SQLITE = b"SQLite format 3\0"
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
# This leaves out generated columns, which would run the file's own expressions.
_COLUMNS = "SELECT name FROM pragma_table_info(?)"


def strings_in(content: bytes) -> Iterator[tuple[str, str]]:
    """Each stretch of text, with its column's name if it is a cell of SQLite's, where cells have no gap between."""
    is_read = False
    if content.startswith(_SQLITE):
        with suppress(sqlite3.DatabaseError):
            yield from _cells(content)
            is_read = True
    if not is_read:
        yield from (("", found[0].decode()) for found in _PRINTABLE.finditer(content))


def _cells(content: bytes) -> Iterator[tuple[str, str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        # These two bytes may ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(content[:18] + b"\1\1" + content[20:])
        database.text_factory = lambda cell: cell.decode(errors="replace")
        for (table,) in database.execute(_TABLES).fetchall():
            for (column,) in database.execute(_COLUMNS, [table]).fetchall():
                for (cell,) in database.execute(f"SELECT {_quoted(column)} FROM {_quoted(table)}"):
                    if isinstance(cell, str):
                        yield column, cell
                    elif isinstance(cell, bytes):
                        yield from ((column, found[0].decode()) for found in _PRINTABLE.finditer(cell))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
