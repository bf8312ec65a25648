"""The part of a journal whose loss would cost money: recent calls, and the steps and records of unfinished work.

Gates' results are left out, since they are large and running the gates again is free.
"""

import re
from typing import Any

from orchestrator.engine.journal import Journal, encode
from orchestrator.engine.spending import DAY_S, midnight
from orchestrator.runs.store import epics, run_name
from orchestrator.service.memory import Memory

Tables = dict[str, list[tuple[Any, ...]]]

_TABLES = ("leaves", "steps", "calls", "facts")
_LISTED = "IN (SELECT value FROM json_each(?1))"
_NO_GATE_RUN = "json_type(result, '$.passed') IS NULL AND json_type(result, '$[0].passed') IS NULL"
_OF_GATES = ("green:*", "result:green:*", "tolerated:green:*")
_OF_AN_EPIC = re.compile(r"(?:\bepic-|^served:)(\d+)")


def essentials(journal: Journal) -> Tables:
    """The newest step and call are among them, so that a journal which starts from these uses no id again."""
    memory, since = Memory(journal), midnight() - DAY_S
    unfinished = set(memory.unfinished())
    recent = {row[0] for row in journal.db.rows("SELECT DISTINCT run FROM calls WHERE started >= ?", since)}
    numbers = unfinished | {epic for epic in epics(journal) if run_name(epic) in recent}
    # An audit or a review that has been paid for lately may be unfinished too.
    runs = {*map(run_name, unfinished), *(run for run in recent if not run.startswith("epic-"))}

    def rows(sql: str, *values: object) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in journal.db.rows(sql, *values)]

    def is_wanted(key: str) -> bool:
        named = None if key.startswith("audit:") else _OF_AN_EPIC.search(key)
        return not named or int(named[1]) in numbers

    newest_step = rows(
        "SELECT id, NULL, run, leaf, stage, name, NULL, inputs, 'running', NULL, NULL, started, NULL"
        " FROM steps ORDER BY id DESC LIMIT 1"
    )
    steps = rows(f"SELECT * FROM steps WHERE run {_LISTED} AND {_NO_GATE_RUN} ORDER BY id", encode(sorted(runs)))
    calls = f"SELECT * FROM calls WHERE run {_LISTED} OR started >= ?2 OR id = (SELECT max(id) FROM calls) ORDER BY id"
    facts = rows("SELECT * FROM facts WHERE NOT (key GLOB ? OR key GLOB ? OR key GLOB ?) ORDER BY key", *_OF_GATES)
    return {
        "leaves": rows(f"SELECT * FROM leaves WHERE epic {_LISTED} ORDER BY epic, leaf", encode(sorted(numbers))),
        "steps": newest_step + steps,
        "calls": rows(calls, encode(sorted(runs | recent)), since),
        "facts": [fact for fact in facts if is_wanted(fact[0])],
    }


def whole(journal: Journal) -> Tables:
    return {table: [tuple(row) for row in journal.db.rows(f"SELECT * FROM {table}")] for table in _TABLES}


def put(journal: Journal, tables: Tables) -> None:
    """Over what the journal has under the same ids and keys."""
    with journal.db.transaction():
        for table, rows in tables.items():
            for row in rows:
                journal.db.rows(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
