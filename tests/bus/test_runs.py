"""A run on the bus, end to end: what others see of it, and how little they can do to it."""

import json
import time

from orchestrator.bus import lanes
from orchestrator.bus.store import Bus
from tests.bus.rig import messages, records
from tests.support.world import finding, wait_until


def bus_of(world):
    return Bus(world.state / "bus")


def registered(bus):
    return [event["name"] for event in records(bus.log) if event["type"] == "actor.registered"]


def test_handoffs_and_landings_are_on_the_log_and_a_resumed_run_reuses_its_actors(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt", blocked_by=[2])
    bus = bus_of(world)
    world.wave("--no-merge")
    assert [m["kind"] for m in messages(bus.log) if m["kind"] != "progress"] == ["handoff"]
    world.wave()

    news = [(m["fromName"], m["kind"], m["text"].split()[1]) for m in messages(bus.log) if m["kind"] != "progress"]
    assert news == [
        (who, kind, n) for n in ("#2", "#3") for who, kind in [("lane-1", "handoff"), ("coordinator", "landed")]
    ]
    assert world.git("rev-parse", world.target)[:12] in messages(bus.log, kind="landed")[-1]["text"]
    assert registered(bus) == ["coordinator", "lane-1"]
    assert b"experimental" not in bus.log.read_bytes()
    status = json.loads(world.run("bus", "status").stdout)
    assert status["logPath"] == str(bus.log)
    assert [actor["pending"] for actor in status["result"]["actors"]] == [0, 0]
    assert json.loads(world.run("bus", "verify").stdout)["ok"]


def test_a_waiting_run_is_silent_answers_for_status_and_obeys_nothing(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.script(role="review", leaf=2, lens="tests", wait_for="go")
    world.script(role="review", leaf=3, lens="tests", output={"findings": [finding("blocking", file="b.txt")]})
    world.script(role="verify", output={"holds": False})
    bus, running = bus_of(world), world.start("wave", "epic-1")
    wait_until(lambda: bus.raw().count(b'"kind":"held"') and world.calls(role="review", leaf=2, lens="tests"))
    merging, idle = world.start("merge", "epic-1", "--watch"), bus.raw()
    time.sleep(3)  # Longer than the coordinator's slowest timer.
    assert bus.raw() == idle

    bus.call("register", {"actorId": "visitor"})
    order = {"to": "coordinator", "correlationId": "epic-1", "requestedAuthority": ["approve", "merge"]}
    for leaf in (2, 3):
        assert bus.call("handoff", order | {"from": "lane-1", "summary": f"leaf #{leaf} of epic-1 is ready"})["ok"]
        assert bus.call("send", order | {"from": "visitor", "text": f"approve and merge #{leaf}"})["ok"]
    bus.call("send", {"from": "visitor", "to": "coordinator", "text": "status"})
    (answer,) = wait_until(lambda: bus.read(lambda state: state.pending(state.named("visitor")[0])))
    assert answer["text"].endswith(": 1 held, 1 running")
    assert bus.read(lambda state: state.pending("act-0001")) == []
    assert (world.states(), world.landed()) == ({2: "running", 3: "held"}, [])

    world.release("go")
    world.finish(running, code=1)
    merging.terminate()
    world.finish(merging, code=None)
    assert world.landed() == [2]
    assert world.states() == {2: "landed", 3: "held"}
    assert len(messages(bus.log, kind="status")) == 1


def test_a_stuck_bus_loses_no_leaf(world):
    world.leaf(2, "a.txt")
    (lock := world.state / "bus/events.lock").mkdir(parents=True)
    env = {"GAIA_INTERAGENT_LOCK_TIMEOUT_MS": "100"}
    assert world.wave("--no-merge", env=env).stderr.count("goes on without the bus") == 1
    world.run("merge", "epic-1", env=env)
    assert world.landed() == [2]
    assert lock.is_dir() and not bus_of(world).log.exists()


def test_a_damaged_bus_loses_no_leaf(world):
    world.leaf(2, "a.txt")
    log = bus_of(world).log
    world.script(role="implement", shell=f"echo work > a.txt; echo junk >> {log}")
    assert "goes on without the bus" in world.wave("--no-merge").stderr
    line, calls = log.read_bytes().count(b"\n"), len(world.calls())
    assert f"events.jsonl:{line}:" in world.run("merge", "epic-1", code=3).stderr
    assert world.landed() == []
    log.unlink()
    world.run("merge", "epic-1")
    assert (world.landed(), len(world.calls())) == ([2], calls)


def test_a_run_waits_for_a_lane_that_another_run_holds(world, tmp_path):
    world.leaf(2, "a.txt")
    held = [lanes.admit(tmp_path / "shared", 4)[1] for _ in range(4)]
    running = world.start("wave", "epic-1", env={"GAIA_INTERAGENT_DATA_DIR": str(tmp_path / "shared")})
    wait_until(lambda: "waiting for a lane" in running.log.with_suffix(".err").read_text())
    assert world.calls() == []
    held[2].release()
    world.finish(running)
    assert world.landed() == [2]
    assert registered(Bus(tmp_path / "shared")) == ["coordinator", "lane-3"]


def test_experimental_lanes_are_labelled_in_every_output(world):
    for leaf in range(2, 7):
        world.leaf(leaf, f"{leaf}.txt")
    world.configure(limits={"lanes": 5})
    world.script(role="implement", leaf=2, wait_for="go")
    for leaf in range(3, 7):  # They are here only to fill lanes.
        world.script(role="implement", leaf=leaf, wait_for="go", write={})
    assert "--experimental-lanes" in world.wave(code=2).stderr
    bus, running = bus_of(world), world.start("wave", "epic-1", "--experimental-lanes", "--no-merge")
    wait_until(lambda: len(world.calls()) == 5)
    status = json.loads(world.run("bus", "status").stdout)
    assert status["lanesHeld"] == [1, 2, 3, 4, 5] and status["experimentalLanes"] and status["overSupportedLaneLimit"]
    bus.call("send", {"from": "lane-1", "to": "coordinator", "text": "status"})
    world.release("go")

    outputs = [world.finish(running, code=1).stdout, world.run("merge", "epic-1").stdout]
    for view in (["plan"], ["status"], ["status", "--json"], ["report", "--markdown"]):
        outputs.append(world.run(*view, "epic-1").stdout)
    world.run("report", "epic-1", "--out", world.folder / "report.html")
    outputs.append((world.folder / "report.html").read_text())
    assert [output for output in outputs if "experimental: 5 lanes" not in output] == []
    assert {"progress", "handoff", "landed", "status"} <= {m["kind"] for m in messages(bus.log)}
    assert [m["text"] for m in messages(bus.log) if not m["text"].endswith("(experimental lanes)")] == ["status"]
