"""Owns the baseline's file: versioned JSON, sorted, one entry a line, with no line number, date or total.

A file that is damaged or newer than we know is refused, never guessed at or written over.
"""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from orchestrator.core.disk import write_whole
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.settings import Count
from orchestrator.scan.samples import SAMPLE_PATTERN

VERSION = 1


class FileAllowance(Struct, frozen=True, forbid_unknown_fields=True):
    """What one file may keep."""

    sample: Annotated[str, Meta(pattern=SAMPLE_PATTERN)]
    violations: dict[Annotated[str, Meta(pattern=r"^.+ [0-9a-f]{12}\Z")], Count]
    """How many, by `Violation.key`."""


Baseline = dict[str, FileAllowance]


class _Stored(Struct, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1)]
    files: Baseline


def rule_of(key: str) -> str:
    return key.rpartition(" ")[0]


def load_baseline(file: Path) -> Baseline | None:
    """None if there is no such file."""
    try:
        data = json.loads(file.read_bytes(), object_pairs_hook=_without_repeats)
        if isinstance(data, dict) and isinstance(version := data.get("version"), int) and version > VERSION:
            raise FailedClosed(
                f"the baseline {file} has version {version}, and this orchestrator reads version {VERSION}",
                "Upgrade orchestrator.",
            )
        return msgspec.convert(data, _Stored).files
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read the baseline {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise FailedClosed(
            f"the baseline {file} is damaged: {error}",
            "Restore it from git (after a merge conflict, either side will do), "
            "then run `orchestrator scan --update-baseline`.",
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A careless merge can repeat a key, and JSON would keep the last in silence."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"`{key}` appears twice")
        found[key] = value
    return found


def save_baseline(file: Path, baseline: Baseline) -> None:
    """Replace the file whole, so that a kill leaves the old one or the new."""
    files = {
        path: {"sample": allowance.sample, "violations": dict(sorted(allowance.violations.items()))}
        for path, allowance in sorted(baseline.items())
    }
    file = file.resolve()
    try:
        write_whole(file, (json.dumps({"version": VERSION, "files": files}, indent=2) + "\n").encode())
    except OSError as error:
        raise UsageError(f"cannot write the baseline {file}: {error.strerror}") from None
