"""The record of a verification: what it binds, its file, and whether it is still current. No model is called."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from orchestrator.audit.records import RECORD_VERSION, Verification
from orchestrator.core.disk import write_whole
from orchestrator.core.errors import FailedClosed, OrchestratorError, UsageError
from orchestrator.engine.journal import Journal
from orchestrator.git.repository import Git
from orchestrator.runs.survey import Survey
from orchestrator.scan.files import read_blobs


@dataclass(frozen=True)
class SortedLeaves:
    """Those that are closed as not planned are in none of these."""

    done: dict[int, str | None]
    """The commit of each leaf that has landed, and None for one that a person closed as completed."""
    not_landed: tuple[int, ...]
    skipped: tuple[int, ...]
    in_doubt: tuple[int, ...]
    """A part of `not_landed`."""


def sort_leaves(surveyed: Survey, head: str) -> SortedLeaves:
    with Journal(surveyed.project.state_dir, write=False) as journal:
        records = surveyed.rows(journal)
    landings, done = surveyed.landings(head, records), dict[int, str | None]()
    for number, leaf in surveyed.epic.leaves.items():
        if number in landings and not landings[number].reverted:
            done[number] = landings[number].commit
        elif leaf.state == "closed" and not records[number].has_landed:
            done[number] = None
    rest = [n for n, leaf in surveyed.epic.leaves.items() if n not in done and leaf.state != "not_planned"]
    skipped = tuple(number for number in rest if records[number].dropped)
    not_landed = tuple(number for number in rest if not records[number].dropped)
    in_doubt = tuple(number for number in not_landed if records[number].presence == "doubted")
    return SortedLeaves(done, not_landed, skipped, in_doubt)


def contents(git: Git, commit: str, paths: Collection[str]) -> dict[str, bytes]:
    """The bytes of those of these paths that are files."""
    entries = git.entries(commit)
    found = {path: entries[path].split() for path in sorted(paths) if path in entries}
    return read_blobs(git.root, {path: blob for path, (_, kind, blob) in found.items() if kind == "blob"})


def fingerprints(git: Git, commit: str, paths: Collection[str]) -> dict[str, str | None]:
    digests = {path: hashlib.sha256(data).hexdigest() for path, data in contents(git, commit, paths).items()}
    return {path: digests.get(path) for path in sorted(paths)}


def changes_since(record: Verification, surveyed: Survey) -> list[str]:
    """Why the record is not current. A commit that touches none of its files and leaves does not count."""
    head = surveyed.target.head()
    now = fingerprints(surveyed.git, head, record.files)
    leaves = sort_leaves(surveyed, head)
    verified = [leaf.id for leaf in record.leaves]
    known = {*verified, *record.not_landed, *record.skipped}
    return [
        *(f"{path} has changed" for path, digest in record.files.items() if now[path] != digest),
        *(f"#{number} has landed since" for number in leaves.done if number not in verified),
        *(f"#{n} is no longer landed" for n in verified if n not in leaves.done and n not in leaves.in_doubt),
        *(f"#{number} is now in doubt" for number in verified if number in leaves.in_doubt),
        *(f"#{n} is new and has not landed" for n in leaves.not_landed if n not in known),
        *(f"#{number} has been skipped since" for number in leaves.skipped if number in record.not_landed),
        *(f"#{number} is no longer skipped" for number in leaves.not_landed if number in record.skipped),
    ]


def record_file(surveyed: Survey) -> Path:
    return surveyed.project.state_dir / "verified" / f"epic-{surveyed.epic.number}.json"


def save_record(file: Path, record: Verification) -> None:
    try:
        write_whole(file, (json.dumps(msgspec.to_builtins(record), indent=2) + "\n").encode())
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}", "The answers are kept. Use --record.") from None


def load_record(file: Path, epic: int) -> Verification:
    again = f"Run `orchestrator verify epic-{epic}`."
    try:
        data = json.loads(file.read_bytes())
        if isinstance(data, dict) and isinstance(version := data.get("version"), int) and version > RECORD_VERSION:
            raise FailedClosed(f"the record {file} has version {version}, newer than ours", "Upgrade orchestrator.")
        record = msgspec.convert(data, Verification)
    except FileNotFoundError:
        raise OrchestratorError(f"epic {epic} has no record at {file}", again) from None
    except (OSError, ValueError) as error:
        raise FailedClosed(f"the record {file} is damaged: {error}", again) from None
    if record.epic != epic:
        raise UsageError(f"{file} is the record of epic {record.epic}, not of epic {epic}")
    return record
