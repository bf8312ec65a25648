"""The lane ladder, each number beside its evidence, and admission to a lane across all runs on a bus.

A limit is refused or taken as asked; it is never clamped. Gaia sets three conditions for going past four lanes.
Two are met here: the cost of a call does not grow with the log, and the death of one of our writers does not
wedge the lock. The third, a probe with real Claude Code and Codex lanes at the higher count, is not.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.bus.errors import StorageError
from orchestrator.core.errors import UsageError
from orchestrator.core.locks import Lock

SUPPORTED_LANES = 4
MOST_LANES = 8
EVIDENCE = {
    "4": "supported: Gaia's own limit; here 4 scripted writers keep the log whole under kill -9",
    "6": "experimental: Gaia's next target; never run with real model turns",
    "8": "experimental: 8 and 16 scripted writers keep the log whole under kill -9, which says nothing of real models",
}
_WHERE = "A wave takes the number from --lanes, or else from `[limits] lanes`."


def lane_limit(lanes: int, experimental: bool) -> str:
    """Refuse a number outside the ladder. Gives the label that every output carries for 5 to 8, else nothing."""
    if not 1 <= lanes <= MOST_LANES:
        raise UsageError(
            f"refusing {lanes} lanes: the limit is 1 to {SUPPORTED_LANES}, or up to {MOST_LANES} as an experiment",
            f"Ask for at most {SUPPORTED_LANES}, or for at most {MOST_LANES} with --experimental-lanes. {_WHERE}",
        )
    if lanes <= SUPPORTED_LANES:
        return ""
    if not experimental:
        raise UsageError(
            f"refusing {lanes} lanes: {SUPPORTED_LANES} are supported, and more are unproven with real models",
            f"Ask for at most {SUPPORTED_LANES}, or pass --experimental-lanes. {_WHERE}",
        )
    return f"experimental: {lanes} lanes, above the supported {SUPPORTED_LANES} and unproven with real models"


def admit(folder: Path, limit: int) -> tuple[int, Lock] | None:
    """Take the lowest free lane, unless all runs together have reached `limit`, or four if that is more."""
    (folder / "lanes").mkdir(parents=True, exist_ok=True)
    with _census(folder) as held:
        if len(held) < max(limit, SUPPORTED_LANES):
            for number in range(1, MOST_LANES + 1):
                if number not in held and (lock := _lock(folder, number)).take():
                    return number, lock
    return None


def taken(folder: Path) -> list[int]:
    """The lanes that a living process holds."""
    if not os.path.isdir(folder / "lanes"):
        return []
    try:
        with _census(folder) as held:
            return held
    except OSError as error:
        raise StorageError(folder, error) from error


@contextmanager
def _census(folder: Path) -> Iterator[list[int]]:
    """Count the lanes while nobody else counts or takes one."""
    with (folder / "lanes" / "admission").open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield [number for number in range(1, MOST_LANES + 1) if _lock(folder, number).holder() is not None]


def _lock(folder: Path, number: int) -> Lock:
    return Lock(folder / "lanes" / f"lane-{number}")
