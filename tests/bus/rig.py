"""What the tests of the bus share."""

import json
import sys
from pathlib import Path

from hypothesis import settings

from orchestrator.bus.state import BusState
from orchestrator.bus.store import Batch

RECORDINGS = Path(__file__).parents[1] / "data" / "gaia"
ORCHESTRATOR = [sys.executable, "-m", "orchestrator"]
AT = "2026-01-01T00:00:00.000Z"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def records(path):
    """Read without the code under test."""
    *lines, rest = path.read_bytes().split(b"\n")
    assert rest == b"", "the last line is torn"
    return [json.loads(line) for line in lines]


def messages(log, **wanted):
    sent = [event["message"] for event in records(log) if event["type"] == "message.sent"]
    return [message for message in sent if wanted.items() <= message.items()]


def in_memory(*names):
    batch = Batch(BusState(), AT)
    for name in names:
        batch.do("register", {"actorId": name})
    return batch


def send(bus, text="hello", **more):
    return bus.call("send", {"from": "a", "to": "b", "text": text} | more)


def append(bus, *events):
    """Write as another program would, past our index."""
    with bus.log.open("ab") as file:
        file.writelines(json.dumps(event).encode() + b"\n" for event in events)
