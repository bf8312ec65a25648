"""The leaves' rows. File leases, lanes and steering are fields of these rows, changed in transactions."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from orchestrator.engine.journal import Journal, encode
from orchestrator.leaf.record import EpicRecord, LeafRecord


def run_name(epic: int) -> str:
    return f"epic-{epic}"


def epics(journal: Journal) -> list[int]:
    return [row[0] for row in journal.db.rows("SELECT DISTINCT epic FROM leaves ORDER BY epic")]


class Leaves:
    def __init__(self, journal: Journal, epic: int) -> None:
        self._journal = journal
        self._epic = epic

    def epic(self) -> EpicRecord | None:
        return self._journal.fact(run_name(self._epic), EpicRecord)

    def all(self) -> dict[int, LeafRecord]:
        return {row.id: row for row in self._read("epic = ?", self._epic)}

    def get(self, leaf: int) -> LeafRecord:
        return self._read("epic = ? AND leaf = ?", self._epic, leaf)[0]

    def leases_elsewhere(self) -> list[LeafRecord]:
        """Other epics' leaves that hold files: those handed off, and those that a live process has in hand."""
        rows = self._read("epic != ? AND json_extract(record, '$.lease') IS NOT NULL", self._epic)
        return [row for row in rows if row.state == "ready" or self._journal.alive(row.owner)]

    def update(self, leaf: int, **changes: Any) -> LeafRecord:
        with self._journal.db.transaction():
            old = self.get(leaf)
            new = structs.replace(old, **changes)
            if new != old:
                self.save([new])
        return new

    def save(self, rows: Iterable[LeafRecord]) -> None:
        with self._journal.db.transaction():
            for row in rows:
                self._journal.db.rows("INSERT OR REPLACE INTO leaves VALUES (?, ?, ?)", row.epic, row.id, encode(row))

    def _read(self, where: str, *values: object) -> list[LeafRecord]:
        rows = self._journal.db.rows(f"SELECT record FROM leaves WHERE {where} ORDER BY leaf", *values)
        return [self._living(self._journal.decode(row[0], LeafRecord)) for row in rows]

    def _living(self, row: LeafRecord) -> LeafRecord:
        """A leaf whose process has died is waiting, whatever its row says. It keeps its files."""
        if row.state == "running" and not self._journal.alive(row.owner):
            reason = f"interrupted at {row.stage}; `orchestrator wave {run_name(row.epic)}` carries on"
            return structs.replace(row, state="waiting", reason=reason, owner=None, lane=None)
        return row
