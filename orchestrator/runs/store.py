"""The only writer of leaves' records. Each change is an event, applied in a transaction that all processes share."""

from collections.abc import Callable, Mapping

from orchestrator.engine.journal import Journal, encode
from orchestrator.leaf.events import LeafEvent, Paused
from orchestrator.leaf.lifecycle import transition
from orchestrator.leaf.record import EpicRecord, LeafRecord
from orchestrator.leaf.stages import Stage

Records = Mapping[int, LeafRecord]


class Steered(Exception):
    """Another process has changed the leaf's record, by `skip` for one. Its word stands."""


def run_name(epic: int) -> str:
    return f"epic-{epic}"


def epics(journal: Journal) -> list[int]:
    return [row[0] for row in journal.db.rows("SELECT DISTINCT epic FROM leaves ORDER BY epic")]


def _is_begun(record: LeafRecord) -> bool:
    """Whether it has had a lane or a person's word, and is not yet closed."""
    if not record.member or record.state == "closed" or (record.state == "landed" and record.settled):
        return False
    if record.state in ("waiting", "blocked"):
        return record.stage is not None
    return record.state != "skipped" or record.dropped


class Store:
    def __init__(self, journal: Journal, epic: int) -> None:
        self._journal = journal
        self._epic = epic
        self._decoded: dict[int, tuple[str, LeafRecord]] = {}
        """Each record beside its text."""
        self._copy: dict[int, LeafRecord] = {}
        """The epic's records as they are stored. A run reads them all dozens of times for each one that changes."""
        self._copy_version: object = None
        self.leaves_issues_to: Callable[[int], bool] | None = None
        """Under `serve`: whether an issue that another epic has begun is left to that epic."""

    def epic(self) -> EpicRecord | None:
        return self._journal.fact(run_name(self._epic), EpicRecord)

    def change_epic(self, change: Callable[[EpicRecord], EpicRecord]) -> None:
        with self._journal.db.transaction():
            self._journal.set_fact(run_name(self._epic), change(self.epic() or EpicRecord(self._epic, "", "")))

    def all(self) -> dict[int, LeafRecord]:
        if (version := self._journal.db.version()) != self._copy_version:
            self._copy = {record.id: record for record in self._stored("epic = ?", self._epic)}
            self._copy_version = version
        running = {leaf: self._living(record) for leaf, record in self._copy.items() if record.state == "running"}
        return self._copy | running

    def get(self, leaf: int) -> LeafRecord:
        return self._read("epic = ? AND leaf = ?", self._epic, leaf)[0]

    def own(self, leaf: int) -> LeafRecord:
        """A record that this process has in hand."""
        record = self.get(leaf)
        if record.claim.owner != self._journal.owner or record.state not in ("running", "ready"):
            raise Steered
        return record

    def in_other_epics(self, leaf: int) -> list[LeafRecord]:
        return self._read("epic != ? AND leaf = ?", self._epic, leaf)

    def leases_elsewhere(self) -> list[LeafRecord]:
        """Other epics' leaves that hold files: those handed off, and those that a live process has in hand.

        Under `serve`, also their records of our own leaves that are left to them.
        """
        records = self._read("epic != ? AND json_extract(record, '$.claim.lease') IS NOT NULL", self._epic)
        leases = [record for record in records if record.state == "ready" or self._journal.alive(record.claim.owner)]
        return leases + [record for record in self._left_to_others() if record not in leases]

    def _left_to_others(self) -> list[LeafRecord]:
        if not self.leaves_issues_to:
            return []
        same = self._read("epic != ?1 AND leaf IN (SELECT leaf FROM leaves WHERE epic = ?1)", self._epic)
        begun = [record for record in same if _is_begun(record) and self.leaves_issues_to(record.epic)]
        return [record for record in begun if not _is_begun(self.get(record.id))]

    def apply(self, leaf: int, *events: LeafEvent) -> LeafRecord:
        """All of these events or none. The first event of a leaf makes its record."""
        with self._journal.db.transaction():
            old = next(iter(self._read("epic = ? AND leaf = ?", self._epic, leaf)), None)
            new = old or LeafRecord(self._epic, leaf)
            for event in events:
                new = transition(new, event)
            if new != old:
                self._write(new)
        return new

    def apply_own(self, leaf: int, *events: LeafEvent) -> LeafRecord:
        """As `apply`, provided that this process still has the leaf in hand."""
        with self._journal.db.transaction():
            self.own(leaf)
            return self.apply(leaf, *events)

    def retire_work(self, leaf: int) -> None:
        """Have all of a leaf's steps run afresh, but for its scout."""
        steps = self._journal.steps(run_name(self._epic), leaf)
        self._journal.retire([step for step in steps if step.stage != Stage.SCOUT])

    def _write(self, record: LeafRecord) -> None:
        db, text = self._journal.db, encode(record)
        is_copied = db.version() == self._copy_version and record.id in self._copy
        db.rows("INSERT OR REPLACE INTO leaves VALUES (?, ?, ?)", record.epic, record.id, text)
        db.outdate_copies()
        if is_copied:
            self._copy[record.id] = self._decode(record.id, text)
            self._copy_version = db.version()

    def _read(self, where: str, *values: object) -> list[LeafRecord]:
        return list(map(self._living, self._stored(where, *values)))

    def _stored(self, where: str, *values: object) -> list[LeafRecord]:
        rows = self._journal.db.rows(f"SELECT leaf, record FROM leaves WHERE {where} ORDER BY leaf", *values)
        return [self._decode(leaf, text) for leaf, text in rows]

    def _decode(self, leaf: int, text: str) -> LeafRecord:
        known = self._decoded.get(leaf)
        if known is None or known[0] != text:
            known = self._decoded[leaf] = text, self._journal.decode(text, LeafRecord)
        return known[1]

    def _living(self, record: LeafRecord) -> LeafRecord:
        """A leaf whose process has died is waiting, whatever was written last. It keeps its files."""
        if record.state == "running" and not self._journal.alive(record.claim.owner):
            reason = f"interrupted at {record.stage}; `orchestrator wave {run_name(record.epic)}` carries on"
            return transition(record, Paused(reason))
        return record
