"""What audits remember, as facts in the journal. Each is written as soon as it is paid for."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

from orchestrator.audit.records import AuditRun, FileResult, Unchecked
from orchestrator.engine.journal import Journal, digest, encode

T = TypeVar("T")
FileResults = dict[str, dict[str, FileResult]]
"""By domain and path."""


class Memory:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def get(self, name: str, kind: type[T]) -> T | None:
        return self._journal.fact(f"audit:{name}", kind)

    def set(self, name: str, value: object) -> None:
        self._journal.set_fact(f"audit:{name}", value)

    def forget(self, name: str) -> None:
        self._journal.db.rows("DELETE FROM facts WHERE key = ?", f"audit:{name}")

    def current_run(self, commit: str, date: str, *, full: bool) -> AuditRun:
        """The audit that was cut short today on this commit, else the next. An unfinished full reading goes on."""
        last = self.get("sitting", AuditRun) or AuditRun(0, "", "", 0, finished=True)
        unfinished_full = last.full and not last.finished
        if not last.finished and (last.commit, last.date) == (commit, date) and (last.full or not full):
            return last
        number = last.number + 1
        since = number if not last.since or (full and not unfinished_full) else last.since
        return AuditRun(number, commit, date, since, full=since == number or unfinished_full)

    def results(self) -> FileResults:
        found: FileResults = defaultdict(dict)
        for key, value in self._journal.db.rows("SELECT key, value FROM facts WHERE key GLOB 'audit:read:*'"):
            domain, path = key.removeprefix("audit:read:").split(":", 1)
            found[domain][path] = self._journal.decode(value, FileResult)
        return found

    def keep(self, domain: str, results: Mapping[str, FileResult]) -> None:
        with self._journal.db.transaction():
            for path, result in results.items():
                self.set(f"read:{domain}:{path}", result)

    def unchecked(self) -> dict[str, Unchecked]:
        """By the name that `forget_others` takes."""
        rows = self._journal.db.rows("SELECT key, value FROM facts WHERE key GLOB 'audit:unchecked:*'")
        return {key.removeprefix("audit:unchecked:"): self._journal.decode(value, Unchecked) for key, value in rows}

    def keep_unchecked(self, claim: Unchecked) -> None:
        name = digest([claim.domain, claim.file, claim.title, claim.blobs])[:24]
        self.set(f"unchecked:{name}", claim)

    def forget_others(self, kind: str, kept: Collection[str]) -> None:
        """Drop the facts of a kind but these, so that the journal does not grow with every file there ever was."""
        keys = encode([f"audit:{kind}:{name}" for name in kept])
        sql = "DELETE FROM facts WHERE key GLOB ? AND key NOT IN (SELECT value FROM json_each(?))"
        self._journal.db.rows(sql, f"audit:{kind}:*", keys)
