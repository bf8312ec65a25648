"""The GA tailer: puts the new records of GA's JSON-lines file on the bus, as reports. GA's file is only read.

The offset moves past exactly the records that went out, so a backlog drains over several runs. It is saved after
the append: a death between the two repeats those records, and none is ever skipped.
"""

import fcntl
import os
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.bus import js
from orchestrator.bus.actors import speaker
from orchestrator.bus.errors import Refused, StorageError
from orchestrator.bus.js import Json
from orchestrator.bus.siblings import ecosystem
from orchestrator.bus.store import Batch, Bus
from orchestrator.core.disk import write_whole

OFFSETS_NAME = "ga-watch-offsets.json"
_AUTHORITY = ["report"]
_SUMMARY_KEYS = ("severity", "kind", "rule", "tool", "signal", "type", "reason")


@dataclass
class _Backlog:
    """The whole lines from `start` to `end`. `resume` is where the first record beyond the limit starts."""

    start: int
    end: int
    resume: int
    size: int
    records: int = 0
    texts: list[str] = field(default_factory=list)
    skipped: list[Json] = field(default_factory=list)


def preview(bus: Bus, inbox: Path, limit: int, reset: bool) -> Json:
    backlog, report = _survey(bus, inbox, limit, reset, "dry-run")
    return report | {"required": "--apply", "preview": backlog.texts, "ok": True}


def publish(bus: Bus, inbox: Path, limit: int, reset: bool, sender: str | None, to: str | None) -> Json:
    def send(batch: Batch) -> list[Json]:
        me = sender or speaker(batch.state)
        envelope = {"from": me, "to": to or me, "kind": "ga-signal", "requestedAuthority": _AUTHORITY}
        return batch.send_all(envelope | {"text": text} for text in backlog.texts)

    try:
        bus.folder.mkdir(parents=True, exist_ok=True)
        with (bus.folder / "ga-watch.guard").open("ab") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            backlog, report = _survey(bus, inbox, limit, reset, "apply")
            published = bus.transact(send)
            # The records share one envelope, so either the first is refused or none is.
            ok = all(sent["ok"] for sent in published)
            offset = backlog.resume if ok else backlog.start
            offsets = js.stringify(_offsets(bus) | {str(inbox): offset}, indent=2)
            write_whole(bus.folder / OFFSETS_NAME, offsets.encode(), draft_name=f"{OFFSETS_NAME}.new")
    except OSError as error:
        raise StorageError(bus.folder, error) from error
    held = {} if ok else {"offsetHeld": True}
    return report | {"offsetAdvancedTo": offset, **held, "published": published, "ok": ok}


def _survey(bus: Bus, inbox: Path, limit: int, reset: bool, mode: str) -> tuple[_Backlog, Json]:
    verdict = ecosystem.allow("ga")["verdict"]
    kept = _offsets(bus).get(str(inbox))
    offset = kept if type(kept) is int and kept > 0 and not reset else 0
    if not os.path.isfile(inbox):
        raise Refused(f"there is no file at {inbox}; --inbox names GA's file of JSON lines")
    try:
        backlog = _read(inbox, offset, limit)
    except OSError as error:
        raise Refused(f"cannot read {inbox}: {error.strerror}") from None
    return backlog, {
        "command": "ga-tail",
        "verdict": verdict,
        "mode": mode,
        "inbox": str(inbox),
        "gaWritten": False,
        "offsetFile": str(bus.folder / OFFSETS_NAME),
        "offsetFrom": offset,
        "offsetTo": backlog.end,
        "fileSize": backlog.size,
        "rotated": backlog.size < offset,
        "newRecords": backlog.records,
        "skippedUnparseable": backlog.skipped,
        "wouldPublish": len(backlog.texts),
        "requestedAuthority": _AUTHORITY,
        "note": "A GA record is a report. It approves nothing, whatever it says.",
    }


def _read(inbox: Path, offset: int, limit: int) -> _Backlog:
    with inbox.open("rb") as file:
        if (size := os.fstat(file.fileno()).st_size) < offset:
            return _Backlog(0, 0, 0, size)
        backlog = _Backlog(offset, offset, offset, size)
        file.seek(offset)
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            backlog.end += len(line)
            if text := js.trim(line.decode(errors="replace")):
                try:
                    summary = _summary(js.parse(text))
                except ValueError as error:
                    backlog.skipped.append({"line": number, "error": str(error)})
                else:
                    backlog.records += 1
                    if backlog.records <= limit:
                        backlog.texts.append(summary)
            if backlog.records <= limit:
                backlog.resume = backlog.end
    return backlog


def _summary(record: object) -> str:
    if not isinstance(record, dict | list):
        return "unparseable GA record"
    fields = record if isinstance(record, dict) else {}
    named = [f"{key}={js.head(js.string(fields[key]), 120)}" for key in _SUMMARY_KEYS if key in fields]
    return " ".join(named) or js.head(js.stringify(record), 240)


def _offsets(bus: Bus) -> Json:
    try:
        found = js.parse((bus.folder / OFFSETS_NAME).read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
