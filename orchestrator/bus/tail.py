"""`bus tail`: the last events and those that follow, for a person. It appends nothing."""

import io
import mmap
import time
from collections.abc import Iterator

from orchestrator.bus import index, js, log
from orchestrator.bus.js import Json
from orchestrator.bus.store import Bus
from orchestrator.core.secrets.redaction import one_line

_POLL_S = 0.2


def tail(bus: Bus, last: int, follow: bool) -> Iterator[Json]:
    """Only checked, committed events: each is read under the lock, so a torn append is never shown."""
    events, total, stamp = _end(bus, last, None)
    yield from events
    while follow:
        time.sleep(_POLL_S)
        if (now := index.stamp(bus.log)) != stamp:
            is_same_file = now[:1] == stamp[:1]
            events, total, stamp = _end(bus, last, total if is_same_file else 0)
            yield from events


def describe(event: Json) -> str:
    """One line that cannot steer a terminal."""
    match event:
        case {"type": "message.sent", "message": sent}:
            route = f"{sent.get('fromName')} ({sent.get('from')}) -> {sent.get('toName')} ({sent['to']})"
            about = f"{sent['messageId']} {route} [{sent.get('kind')}] {sent['text']}"
        case {"type": "actor.registered"}:
            about = f"{event['ref']} {event['name']} [{event.get('kind')}]"
        case _:
            shown = {key: value for key, value in event.items() if key not in ("type", "at") and value}
            about = " ".join(f"{key}={js.string(value)}" for key, value in shown.items())
    return one_line(f"{event.get('at', '')} {event['type']} {about}")


def _end(bus: Bus, last: int, seen: int | None) -> tuple[list[Json], int, list[int]]:
    """The events after the first `seen`, or else the `last` ones; the count of all; and the log's stamp."""

    def look(total: int) -> tuple[list[Json], int, list[int]]:
        if seen is None:
            wanted = min(last, total)
        else:
            log_was_replaced = seen > total
            wanted = total if log_was_replaced else total - seen
        if not wanted:
            return [], total, index.stamp(bus.log)
        with bus.log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = len(data)
            for _ in range(wanted):
                start = data.rfind(b"\n", 0, start - 1) + 1
            return list(log.parse(io.BytesIO(data[start:]), bus.log)), total, index.stamp(bus.log)

    return bus.read(lambda state: look(state.totals.events))
