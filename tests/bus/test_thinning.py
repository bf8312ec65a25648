"""Old traffic of the runs leaves the log, and nobody else's does."""

import time

import pytest

from orchestrator.bus.crew import Crew
from orchestrator.bus.errors import CorruptLogError
from orchestrator.bus.thinning import thin
from orchestrator.bus.verify import verify
from tests.bus.rig import messages, records, send

WEEK_S = 7 * 86400


@pytest.fixture
def used(bus):
    """A run's traffic, around two messages of other actors. The first has its ack."""
    crew = Crew(bus.folder, 1, pytest.fail)
    crew.join(1)
    lane = crew.take_lane()
    lane.progress(2, "review")
    read = send(bus, "read")["result"]["messageId"]
    lane.handoff(2, "commit")
    send(bus, "unread", requestedAuthority=["approve"])
    bus.call("inbox", {"actorId": "b"})
    bus.call("ack", {"actorId": "b", "messageId": read})
    crew.collect("")
    lane.release()
    return bus


def test_only_the_runs_own_traffic_goes_and_the_log_stays_sound(used):
    thin(used, time.time() + 1, time.time() + WEEK_S)

    assert [message["text"] for message in messages(used.log)] == ["read", "unread"]
    assert "actor.heartbeat" not in {event["type"] for event in records(used.log)}
    assert verify(used, None, False)["ok"]
    [pending] = used.call("inbox", {"actorId": "b"})["result"]["pending"]
    assert (pending["text"], pending["messageId"]) == ("unread", "msg-0002")
    assert send(used)["result"]["messageId"] == "msg-0003"


@pytest.mark.parametrize(("before", "now"), [(-60, WEEK_S), (1, 60)], ids=["nothing is old", "mail may be in hand"])
def test_the_log_stays_as_it_is(used, before, now):
    was = used.log.read_bytes()
    thin(used, time.time() + before, time.time() + now)
    assert used.log.read_bytes() == was


def test_a_damaged_log_is_refused_and_kept(used):
    used.log.write_bytes(was := used.log.read_bytes() + b"{half\n")
    with pytest.raises(CorruptLogError):
        thin(used, time.time() + 1, time.time() + WEEK_S)
    assert used.log.read_bytes() == was
