"""What takes a journal from each format to the next, in one transaction. A released list never changes.

Python code here works on rows and plain JSON. It imports none of today's records, since those go on changing.
"""

import sqlite3
from collections.abc import Callable

from orchestrator.engine.migrations.grouped_records import group_records, move_budget_flags

Migration = str | Callable[[sqlite3.Connection], None]
"""One SQL statement, or a function that neither commits nor calls `executescript`."""

_TO_1: list[Migration] = [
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
]

_TO_2: list[Migration] = [
    """UPDATE leaves SET record = json_set(record, '$.stage', 'land', '$.merging', json('true'))
        WHERE json_extract(record, '$.stage') = 'landing'""",
    "UPDATE leaves SET record = json_remove(record, '$.stage') WHERE json_extract(record, '$.stage') = ''",
]

_TO_3: list[Migration] = [
    move_budget_flags,
    group_records,
    "CREATE INDEX calls_by_time ON calls (started)",
    "CREATE INDEX leaves_by_number ON leaves (leaf)",
    "CREATE INDEX leaves_with_lease ON leaves (leaf) WHERE json_extract(record, '$.claim.lease') IS NOT NULL",
]

MIGRATIONS = [_TO_1, _TO_2, _TO_3]
