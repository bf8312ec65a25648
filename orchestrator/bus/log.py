"""The format of `events.jsonl`. A log is read whole and right, or refused with the number of its first bad line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrator.bus import js
from orchestrator.bus.errors import CorruptLogError, UnreplayableLogError
from orchestrator.bus.js import Json
from orchestrator.bus.state import BusState, Incomplete

LOG_NAME = "events.jsonl"


def encode(events: Iterable[Json]) -> bytes:
    return "".join(f"{js.stringify(event)}\n" for event in events).encode()


def parse(lines: Iterable[bytes], path: Path, first_line: int = 1) -> Iterator[Json]:
    """The events on these lines, each of which comes with its line feed, as from a binary file."""
    for number, line in enumerate(lines, first_line):
        if not line.endswith(b"\n"):
            raise CorruptLogError(path, number, "is torn: it has no final newline")
        try:
            event = js.parse(line.decode(errors="replace"))
        except ValueError as error:
            cause = f"is not JSON ({getattr(error, 'msg', error)})" if line.strip() else "is blank"
            raise CorruptLogError(path, number, cause) from None
        if not (isinstance(event, dict) and isinstance(event.get("type"), str) and event["type"]):
            raise CorruptLogError(path, number, "is not an object with a `type`")
        yield event


def replay(state: BusState, events: Iterable[Json], path: Path) -> BusState:
    for event in events:
        try:
            state.apply(event)
        except (Incomplete, RecursionError) as error:
            raise UnreplayableLogError(path, state.totals.events, f"cannot be replayed: {error}") from None
    return state
