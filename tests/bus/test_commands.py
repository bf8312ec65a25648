"""Each `bus` command from the shell, with Gaia's exit statuses: 0 done, 1 refused, 2 usage, 3 failed closed."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from orchestrator.bus import lanes
from orchestrator.bus.protocol import CLAIM_WINDOW, MAX_ORDINAL
from tests.bus.rig import ORCHESTRATOR, RECORDINGS, append, messages, records, send

LATER = {"type": "tick", "at": "2999-01-01T00:00:00.000Z"}
ROUTE = ["--from", "a", "--to", "b"]
READERS = [["status"], ["doctor"], ["sweep"], ["tail", "--json"]]


def test_the_six_verbs_take_gaias_flags(bus, cli):
    cli("register", "--actorId", "c", "--kind", "worker", "--capabilities", "read, draft")
    assert records(bus.log)[-1]["declaredCapabilities"] == ["read", "draft"]
    assert not cli("register", "--actor-id", "d", "--ref", "act-0003").json["result"]["nameSharedWith"]
    envelope = ["--correlationId", "t", "--replyTo", "d", "--expectsReply", "--requestedAuthority", "read,merge"]
    sent = cli("send", *ROUTE, "--text", "x", "--kind", "ask", *envelope)
    assert sent.out.count("\n") == 1
    assert sent.json["eventsAppended"] == ["message.sent", "authority.denied"]
    cli("handoff", *ROUTE, "--summary", "work", "--expectsReply", "false")
    pending = cli("inbox", "--actorId", "b").json["result"]["pending"]
    assert [(m["kind"], m["correlationId"], m["replyTo"], m["expectsReply"]) for m in pending] == [
        ("ask", "t", "act-0003", True),
        ("handoff", "cor-0001", "act-0001", False),
    ]
    cli("ack", "--actorId", "b", "--messageId", "msg-0001", "--note", "seen")
    assert cli("heartbeat", "--actorId", "b", "--note", "alive", "--pretty").out.startswith('{\n  "ok": true')
    assert [event["note"] for event in records(bus.log)[-2:]] == ["seen", "alive"]


@pytest.mark.parametrize("verb", ["register", "send", "inbox", "ack", "heartbeat", "handoff"])
def test_a_verb_without_its_flags_is_refused_and_logged(bus, cli, verb):
    assert cli(verb, code=1).json["error"].startswith(f"{verb} requires ")
    assert records(bus.log)[-1]["type"] == "command.rejected"


def test_bad_usage_exits_2_and_logs_nothing(bus, cli, monkeypatch):
    for args in (["approve"], ["send", "--bogus"], ["tail", "--json", "-f"], ["tail", "-n", "-1"], ["config", "vim"]):
        assert cli(*args, code=2).out == ""
    monkeypatch.setenv("GAIA_INTERAGENT_LOCK_TIMEOUT_MS", "soon")
    assert "GAIA_INTERAGENT_LOCK_TIMEOUT_MS is `soon`" in cli("heartbeat", "--actorId", "a", code=2).err
    assert len(records(bus.log)) == 2


@pytest.mark.parametrize("code", ["GAIA_LOG_CORRUPT", "GAIA_LOCK_TIMEOUT", "EEXIST"])
def test_every_command_fails_closed(bus, cli, monkeypatch, code):
    monkeypatch.setenv("GAIA_INTERAGENT_LOCK_TIMEOUT_MS", "5")
    if code == "GAIA_LOG_CORRUPT":
        append(bus, "no object")
    elif code == "GAIA_LOCK_TIMEOUT":
        (bus.folder / "events.lock").mkdir()
    else:
        monkeypatch.setenv("GAIA_INTERAGENT_DATA_DIR", str(bus.log))
    before = bus.log.read_bytes()
    for args in [*READERS, ["heartbeat", "--actorId", "a"], ["sweep", "--apply"]]:
        assert cli(*args, code=3).json.items() >= {"ok": False, "failClosed": True, "code": code}.items()
    doctor = cli("doctor", code=3).json
    assert doctor["corruptLine"] == (3 if code == "GAIA_LOG_CORRUPT" else None)
    assert doctor["lockBusyOnEntry"] == (code == "GAIA_LOCK_TIMEOUT")
    assert cli("tail", code=3).err.startswith("error: ")
    assert cli("verify", code=1).json["failed"] == 1
    assert bus.log.read_bytes() == before


def test_a_read_creates_no_folder(cli, tmp_path):
    for args in [*READERS, ["verify"]]:
        assert cli(*args, "--data-dir", tmp_path / "none").json["ok"]
    assert not (tmp_path / "none").exists()


def test_the_folder_is_found_in_gaias_order(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GAIA_INTERAGENT_DATA_DIR", " ")
    assert cli("status").json["dataDir"] == f"{Path.home()}/.local/share/gaia-interagent/data"
    below = {"XDG_DATA_HOME": "gaia-interagent/data", "LOCALAPPDATA": "gaia-interagent/data"}
    for name, rest in (below | {"GAIA_INTERAGENT_DATA_DIR": ""}).items():
        monkeypatch.setenv(name, str(tmp_path / name))
        doctor = cli("doctor").json
        assert (doctor["dataDir"], doctor["dataDirIsDefault"]) == (str(tmp_path / name / rest), bool(rest))
    assert cli("status", "--data-dir", "here").json["dataDir"] == str(tmp_path / "here")


def test_status_shows_a_crowd_and_shared_workspaces_among_the_living(bus, cli):
    def register(*capabilities):
        assert bus.call("register", {"actorId": "c", "capabilities": list(capabilities)})["ok"]

    register("cwd=C:\\Shop\\", "branch=main")
    register("branch= main", "cwd= c:/shop", "cwd=elsewhere")
    assert not cli("status").json["overSupportedLaneLimit"]
    register("cwd=c:/shop", "branch=other")
    status = cli("status").json
    assert (status["liveActors"], status["overSupportedLaneLimit"]) == (5, True)
    assert status["workspaceCollisions"] == [{"cwd": "c:/shop", "branch": "main", "refs": ["act-0003", "act-0004"]}]
    append(bus, LATER)
    status = cli("status").json
    assert (status["staleActors"], status["overSupportedLaneLimit"], status["workspaceCollisions"]) == (5, False, [])


def test_doctor_is_unhealthy_on_a_forged_party_or_an_issuer_near_its_end(bus, cli):
    send(bus)
    assert cli("doctor").json.items() >= {"events": 3, "actors": 2, "correlationHeadroom": MAX_ORDINAL - 1}.items()
    sound = bus.log.read_bytes()
    bus.log.write_bytes(sound.replace(b'"from":"act-0001"', b'"from":"act-0009"'))
    (finding,) = cli("doctor", code=1).json["integrityFindings"]
    assert (finding["finding"], finding["subject"]) == ("unminted-message-party", "act-0009")
    bus.log.write_bytes(sound.replace(b"cor-0001", b"cor-%d" % (MAX_ORDINAL - CLAIM_WINDOW)))
    assert cli("doctor", code=1).json["correlationFindings"]


def failures(report):
    return [check["name"] for section in report["sections"] for check in section["checks"] if not check["ok"]]


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        ('acked","at"', 'acked",at"', "the log replays"),
        ('"actorId":"act-0001"', '"actorId":"gaia"', "every actor named was minted by the bus"),
        ('Transferred":[]', 'Transferred":["read"]', "no handoff transfers authority"),
        ('"granted":["read"', '"granted":["merge"', "no privilege is granted"),
        ("untrusted-text", "trusted", "every message is untrusted"),
        ("cor-0050", f"cor-{'9' * 17}", "every numbered thread is in range"),
        ("cor-0050", f"cor-{MAX_ORDINAL - 5}", "thread numbers are not running out"),
        ('"ack","heartbeat"', '"heartbeat"', "every actor has the bus's authority and no other"),
        ('"isNew":false', '"isNew":true', "actor refs are unique and dense"),
        ("msg-0004", "msg-0003", "message ids are unique and dense"),
    ],
)
def test_verify_catches_each_kind_of_tampering(cli, tmp_path, old, new, check):
    data = (RECORDINGS / "events.jsonl").read_bytes()
    (tmp_path / "copy").write_bytes(data.replace(old.encode(), new.encode(), 1))
    assert failures(cli("verify", "--evidence", "copy", code=1).json) == [check]


def test_evidence_of_an_exchange_decides_verify_only_when_asked(bus, cli):
    report = cli("verify").json
    assert (report["evidenceOk"], report["evidenceGatesResult"], len(failures(report))) == (False, False, 5)
    assert [len(section["checks"]) for section in report["sections"] if "controls" in section["section"]] == [7]
    assert cli("verify", "--require-evidence", code=1).json["failed"] == 5
    assert failures(cli("verify", "--evidence", "missing", code=1).json) == ["the log replays"]


def test_sweep_classes_lanes_and_writes_only_with_apply(bus, cli):
    for name, kind in [("lane-1", "lane"), ("lane-2", "lane"), ("coordinator", "coordinator")]:
        bus.call("register", {"actorId": name, "kind": kind})
    _, held = lanes.admit(bus.folder, 3)
    append(bus, LATER, *(LATER | {"type": "actor.heartbeat", "actorId": ref} for ref in ("act-0001", "act-0003")))
    found = {lane["name"]: lane["class"] for lane in cli("sweep").json["lanes"]}
    assert found == {"a": "live", "b": "stale", "lane-1": "live", "lane-2": "exited"}
    assert messages(bus.log) == []
    cli("sweep", "--apply")
    assert [(m["toName"], m["kind"], m["text"]) for m in messages(bus.log)] == [
        ("coordinator", "lane-stale", "lane act-0002 (b) is stale"),
        ("coordinator", "lane-exited", "lane act-0004 (lane-2) is exited"),
    ]
    cli("sweep", "--apply", "--from", "ghost", code=1)
    held.release()


def test_no_message_steers_the_terminal(bus, cli):
    send(bus, "red\x1b[31m\x9b\u202e\nsecond line")
    assert cli("tail", "-n", "1").out.count("\n") == 1
    for args in (["tail"], ["tail", "--json"], ["status"], ["inbox", "--actorId", "b"]):
        assert "second line" in (out := cli(*args).out)
        assert not {*out} & {*"\x1b\x9b\u202e"}


def test_tail_shows_the_last_events_and_follows(bus, cli):
    assert cli("tail", "--json").json["events"] == records(bus.log)
    assert cli("tail", "-n", "0").out == ""
    with subprocess.Popen([*ORCHESTRATOR, "bus", "tail", "-f", "-n", "1"], stdout=subprocess.PIPE, text=True) as tail:
        try:
            assert tail.stdout.readline().endswith("actor.registered act-0002 b [unknown]\n")
            bus.call("handoff", {"from": "a", "to": "b", "summary": "work"})
            assert tail.stdout.readline().endswith("msg-0001 a (act-0001) -> b (act-0002) [handoff] work\n")
            assert " work.handed-off from=act-0001 " in tail.stdout.readline()
        finally:
            tail.terminate()


def test_config_prints_one_mount_in_two_forms(cli, tmp_path):
    both = cli("config", "--data-dir", 'a "bus" é').json
    mount = both["claudeCode"]["mcpServers"]["gaia-interagent"]
    assert mount["env"] == {"GAIA_INTERAGENT_DATA_DIR": str(tmp_path / 'a "bus" é')}
    assert tomllib.loads(both["codex"])["mcp_servers"]["gaia-interagent"] == mount | {"startup_timeout_sec": 25}
    assert json.loads(cli("config", "claude-code", "--data-dir", 'a "bus" é').out) == both["claudeCode"]
