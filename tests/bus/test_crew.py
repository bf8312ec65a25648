"""Runs on one bus: the lane ladder, the coordinator's mail, and a bus that fails under them."""

import subprocess
import sys
import time

import pytest

from orchestrator.bus import lanes
from orchestrator.bus.crew import Crew
from orchestrator.bus.errors import CorruptLogError
from orchestrator.core.errors import UsageError
from tests.bus.rig import append, messages, records, send


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def join(bus, warnings):
    def joined(epic=1, limit=3):
        crew = Crew(bus.folder, epic, warnings.append)
        crew.join(limit)
        return crew

    return joined


def numbers(crew):
    return [lane.number for lane in iter(crew.take_lane, None)]


@pytest.mark.parametrize("experimental", [False, True])
@pytest.mark.parametrize("count", [-1, 0, 1, 4, 5, 8, 9])
def test_the_ladder_takes_labels_or_refuses(count, experimental):
    if count in (1, 4):
        assert lanes.lane_limit(count, experimental) == ""
    elif count in (5, 8) and experimental:
        assert lanes.lane_limit(count, experimental).startswith(f"experimental: {count} lanes")
    else:
        with pytest.raises(UsageError, match=f"refusing {count} lanes"):
            lanes.lane_limit(count, experimental)


def test_all_runs_together_have_four_lanes_unless_one_experiments(join, warnings, cli):
    first, second = join(1), join(2)
    lane = first.take_lane()
    assert (numbers(first), warnings) == ([2, 3], [])
    assert (numbers(second), numbers(second)) == ([4], [])
    assert warnings == ["waiting for a lane: all runs on this bus together may have 4"]
    assert cli("status").json.items() >= {"overSupportedLaneLimit": False, "experimentalLanes": False}.items()
    lane.release()
    assert numbers(second) == [1]
    assert numbers(join(3, limit=6)) == [5, 6]
    assert cli("status").json.items() >= {"overSupportedLaneLimit": True, "experimentalLanes": True}.items()


def test_the_lanes_of_a_killed_run_are_free_at_once(bus, join):
    program = """import pathlib, sys; from orchestrator.bus.lanes import admit
print([admit(pathlib.Path(sys.argv[1]), 4)[0] for _ in range(4)], flush=True); input()"""
    with subprocess.Popen([sys.executable, "-c", program, bus.folder], stdin=-1, stdout=-1) as other:
        assert other.stdout.readline() == b"[1, 2, 3, 4]\n"
        assert numbers(crew := join()) == []
        other.kill()
    assert numbers(crew) == [1, 2, 3]


def test_a_run_keeps_to_its_own_limit_when_lanes_cannot_be_counted(bus, join, warnings):
    (bus.folder / "lanes").touch()
    assert numbers(join()) == [1, 2, 3]
    assert ["cannot count the lanes" in warning for warning in warnings] == [True]


def test_a_handoff_wakes_every_process_of_its_epic_and_no_other(bus, join):
    runner, merger, other = join(1), join(1), join(2)
    runner.take_lane().handoff(5, "abc")
    assert [crew.collect("") for crew in (runner, other, merger, merger)] == [True, False, True, False]
    assert [event["type"] for event in records(bus.log)].count("message.acked") == 1
    assert not merger.changed()


def test_each_epic_answers_a_request_for_status_once(bus, join):
    crews = [(join(1), "one"), (join(1), "one"), (join(2), "two")]
    send(bus, "Status?", to="coordinator", correlationId="mine", replyTo="b")
    send(bus, "status of epic-2", to="coordinator")
    send(bus, "merge", to="coordinator")
    assert not any(crew.collect(status) for crew, status in crews * 2)
    assert [(m["toName"], m["correlationId"], m["text"]) for m in messages(bus.log, kind="status")] == [
        ("b", "mine", "epic-1, in answer to msg-0001: one"),
        ("b", "mine", "epic-2, in answer to msg-0001: two"),
        ("a", "cor-0001", "epic-2, in answer to msg-0002: two"),
    ]
    assert bus.call("inbox", {"actorId": "coordinator"})["result"]["pending"] == []


def test_a_namesake_is_not_taken_for_the_coordinator_and_no_secret_is_logged(bus, join, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "dummy-secret-value")
    bus.call("register", {"actorId": "coordinator"})
    join().report("failed", 5, "saw dummy-secret-value")
    assert [(m["from"], m["text"]) for m in messages(bus.log)] == [
        ("act-0004", "leaf #5 of epic-1 failed: saw [redacted]")
    ]


def test_a_stuck_bus_costs_one_wait_and_one_warning_and_is_used_again(bus, join, warnings, monkeypatch):
    monkeypatch.setenv("GAIA_INTERAGENT_LOCK_TIMEOUT_MS", "500")
    (bus.folder / "events.lock").mkdir()
    crew, began = join(), time.monotonic()
    for leaf in range(6):
        crew.report("landed", leaf, "")
    assert time.monotonic() - began < 6 * 0.5
    assert len(warnings) == 1
    (bus.folder / "events.lock").rmdir()
    crew.report("landed", 9, "")
    assert [m["text"] for m in messages(bus.log)] == ["leaf #9 of epic-1 landed"]


def test_a_damaged_log_stops_a_run_from_joining_but_not_one_that_has_joined(bus, join, warnings):
    crew = join()
    append(bus, "no object")
    crew.take_lane().handoff(5, "abc")
    assert not crew.collect("") and not crew.changed()
    assert ["line 4 " in warning for warning in warnings] == [True]
    with pytest.raises(CorruptLogError):
        join()


def test_a_lane_never_waits_for_the_bus_and_its_news_goes_in_order_with_the_next_call(bus, join):
    crew = join()
    crew.collect("")
    lane = crew.take_lane()
    lane.progress(5, "implement")
    lane.progress(5, "review")
    assert messages(bus.log) == []
    assert crew.changed()
    crew.report("failed", 5, "")
    told = [m["text"].removeprefix("leaf #5 of epic-1 ") for m in messages(bus.log)]
    assert told == ["is at implement", "is at review", "failed"]
