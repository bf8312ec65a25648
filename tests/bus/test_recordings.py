"""The real Gaia's answers to 63 commands. Its refusals go on in prose of its own, so only their openings are kept."""

import json
import shutil

from orchestrator.bus import js, log
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Bus
from orchestrator.bus.verbs import decide
from orchestrator.bus.view import view
from tests.bus.rig import RECORDINGS, records

COMMANDS = records(RECORDINGS / "commands.jsonl")
SNAPSHOT = json.loads((RECORDINGS / "snapshot.json").read_bytes())


def test_each_command_gives_gaias_events_and_result_and_all_give_its_bytes():
    state, written = BusState(), b""
    for step in COMMANDS:
        events, result, error = decide(state, step["command"])
        if opening := step["errorPrefix"]:
            assert error.startswith(opening), step["label"]
            assert [event["reason"] for event in events] == [error]
            events = [events[0] | {"reason": opening}]
        else:
            assert error is None, step["label"]
        # As text, so that the order of keys counts.
        assert json.dumps([events, result]) == json.dumps([step["events"], step["result"]]), step["label"]
        for event in events:
            state.apply(event)
        written += log.encode(events)
        assert [actor["ref"] for actor in state.actors() if actor["status"] == "stale"] == step["staleAfter"]
    assert len(COMMANDS) == 63
    assert written == (RECORDINGS / "events.jsonl").read_bytes()
    assert json.dumps(view(state)) == json.dumps(SNAPSHOT)


def test_gaias_own_log_replays_to_its_snapshot_and_is_continued(tmp_path):
    shutil.copy(RECORDINGS / "events.jsonl", tmp_path)
    bus = Bus(tmp_path)
    assert js.stringify(bus.read(view)) == js.stringify(SNAPSHOT)

    sent = bus.call("send", {"from": "gaia", "to": "codex", "text": "more"})["result"]
    assert (sent["messageId"], sent["correlationId"]) == (f"msg-{len(SNAPSHOT['messages']) + 1:04}", "cor-1000057")
    assert bus.log.read_bytes().startswith((RECORDINGS / "events.jsonl").read_bytes())


def test_gaias_own_log_passes_verify_as_evidence(cli):
    assert cli("verify", "--evidence", RECORDINGS / "events.jsonl").json["evidenceOk"]
