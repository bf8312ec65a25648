"""What the service reads from the journal, and leaves there for its next start."""

from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.core.stored.service import Served
from orchestrator.engine.journal import Journal, encode
from orchestrator.engine.spending import DAY_S
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs import waiting
from orchestrator.runs.store import Store, epics, run_name

# After a start, commands are looked for on leaves that landed this recently. Later comments are heard on any.
# A revert by hand is looked for as long.
_RECENT_S = 7 * DAY_S
_IN_PASSING = ("start", "stage", "scouted", "plan", "gates", "proof", "lens", "finding", "error", "warning", "waits")


@dataclass(frozen=True)
class Activity:
    epics: set[int]
    leaves: set[int]
    """Those that have landed or stopped."""


@dataclass(frozen=True)
class Finished:
    """A leaf of a run that is over, or the epic's own issue."""

    epic: int
    leaf: int
    pulls: list[int]


class Memory:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._last_event: int = journal.db.value("SELECT max(id) FROM events") or 0

    def served(self, epic: int) -> Served:
        return self._journal.fact(f"served:{epic}", Served) or Served()

    def note(self, epic: int, served: Served) -> None:
        if self._journal.fact(f"served:{epic}", Served) != served:
            self._journal.set_fact(f"served:{epic}", served)

    def unfinished(self) -> list[int]:
        """A run that was killed before it made a record has only our note."""
        noted = self._journal.db.rows("SELECT substr(key, 8) FROM facts WHERE key GLOB 'served:*'")
        by_label = {number for number in (int(row[0]) for row in noted) if self.served(number).by_label}
        found = {number for number in by_label if not self.served(number).is_over}
        return sorted(found.union(filter(self.is_unfinished, epics(self._journal))))

    def is_unfinished(self, epic: int) -> bool:
        """`plan --scout` leaves records too, but has begun no run."""
        store = Store(self._journal, epic)
        record = store.epic()
        if not record or not record.lanes or self.served(epic).is_cancelled:
            return False
        leaves = [leaf for leaf in store.all().values() if leaf.member]
        return any(not waiting.finished(leaf) or (leaf.state == "landed" and not leaf.settled) for leaf in leaves)

    def activity(self) -> Activity:
        """What any process has done since this was last asked."""
        rows = self._journal.db.rows("SELECT id, run, leaf, kind FROM events WHERE id > ?", self._last_event)
        self._last_event = max([self._last_event, *(row["id"] for row in rows)])
        rows = [row for row in rows if row["run"].removeprefix("epic-").isdecimal()]
        leaves = {row["leaf"] for row in rows if row["leaf"] and row["kind"] not in _IN_PASSING}
        return Activity({int(row["run"].removeprefix("epic-")) for row in rows}, leaves)

    def finished_leaves(self, changed: Collection[int] | None, now: float) -> list[Finished]:
        """Those whose issue or pull request has changed, in runs that the service has seen to their end."""
        rows = self._journal.db.rows(
            "SELECT epic, leaf, coalesce(json_extract(record, '$.url'), '') AS url FROM leaves"
            " JOIN facts ON key = 'served:' || epic AND json_extract(value, '$.is_over')"
            " WHERE ?1 IS NOT NULL OR json_extract(record, '$.on_target.written_at') > ?2",
            None if changed is None else 1,
            now - _RECENT_S,
        )
        found = []
        for row in rows:
            pull = row["url"].rpartition("/")[2]
            pulls = [int(pull)] if pull.isdecimal() else []
            if changed is None or any(number in changed for number in (row["leaf"], *pulls)):
                found.append(Finished(row["epic"], row["leaf"], pulls))
        epics = {row["epic"] for row in rows} - {row["leaf"] for row in rows}
        return found + [Finished(epic, epic, []) for epic in sorted(epics) if changed is None or epic in changed]

    def recently_landed(self, target: str, now: float) -> list[LeafRecord]:
        """The leaves that count as landed on this branch, in runs that the service has seen to their end."""
        rows = self._journal.db.rows(
            "SELECT epic, leaf FROM leaves JOIN facts ON key = 'served:' || epic AND json_extract(value, '$.is_over')"
            " WHERE json_extract(record, '$.state') = 'landed' AND json_extract(record, '$.on_target.written_at') > ?",
            now - _RECENT_S,
        )
        found = []
        for row in rows:
            store = Store(self._journal, row["epic"])
            epic, record = store.epic(), store.get(row["leaf"])
            if epic and epic.target == target and record.member:
                found.append(record)
        return found

    def queued_pulls(self, epics: Collection[int]) -> set[int]:
        """The pull requests of these runs' leaves that only wait to land."""
        rows = self._journal.db.rows(
            "SELECT json_extract(record, '$.url') FROM leaves WHERE epic IN (SELECT value FROM json_each(?))"
            " AND json_extract(record, '$.state') = 'ready'",
            encode(sorted(epics)),
        )
        numbers = ((row[0] or "").rpartition("/")[2] for row in rows)
        return {int(number) for number in numbers if number.isdecimal()}

    def is_run_by_hand(self, epic: int) -> bool:
        return self._journal.lock(run_name(epic)).holder() is not None
