"""The lock, writers that die, and the index. The deaths are real: the kernel ends a process inside its write."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orchestrator.bus.index import INDEX_NAME
from orchestrator.bus.lock import locked
from orchestrator.bus.store import Bus
from orchestrator.bus.view import view
from tests.bus.probe import PADDING
from tests.bus.rig import AT, append, messages, records, send
from tests.support.environment import ROOT

WRITER = """
import os, signal, sys
from pathlib import Path
from orchestrator.bus.store import Bus
from tests.bus.probe import die_writing
bus = Bus(Path(os.environ["GAIA_INTERAGENT_DATA_DIR"]))
HANDOFF = {"from": "a", "to": "b", "summary": "work"}
"""


def write(program):
    return subprocess.run([sys.executable, "-c", WRITER + program], cwd=ROOT, capture_output=True, text=True)


def tear(bus, after_bytes):
    """Leave a dead holder, and this much of its handoff. Returns the log as it was before."""
    bus.call("heartbeat", {"actorId": "a", "note": PADDING})
    before = bus.log.read_bytes()
    assert write(f"die_writing(bus, {after_bytes}); bus.call('handoff', HANDOFF)").returncode == -signal.SIGXFSZ
    assert bus.log.stat().st_size == len(before) + after_bytes
    assert (bus.folder / "events.lock").exists()
    return before


def test_the_lock_of_a_killed_holder_is_adopted_at_once(bus):
    assert write("bus.transact(lambda _: os.kill(os.getpid(), signal.SIGKILL))").returncode == -signal.SIGKILL
    with pytest.raises(FileExistsError):
        (bus.folder / "events.lock").mkdir()
    bus.timeout_ms = 0
    assert send(bus)["ok"]
    assert not (bus.folder / "events.lock").exists()


@pytest.mark.parametrize("cut", ["inside a line", "between its two lines"])
def test_a_torn_append_is_taken_back_whole(bus, cut):
    bus.call("handoff", {"from": "a", "to": "b", "summary": "work"})
    before = tear(bus, 17 if cut == "inside a line" else len(bus.log.read_bytes().split(b"\n")[-3]) + 1)
    assert bus.log.read_bytes().endswith(b"\n") == (cut != "inside a line")
    assert bus.raw() == before
    assert send(bus)["result"]["messageId"] == "msg-0002"


def test_a_whole_append_outlives_its_writer(bus):
    program = """from orchestrator.bus.lock import locked
with locked(bus.folder, 0) as append: append(b'{"type":"whole"}\\n'); os.kill(os.getpid(), signal.SIGKILL)"""
    assert write(program).returncode == -signal.SIGKILL
    assert send(bus)["state"]["eventsApplied"] == 4
    assert records(bus.log)[2] == {"type": "whole"}


def test_a_tail_that_is_not_the_dead_writers_is_never_cut(bus):
    tear(bus, 17)
    with bus.log.open("ab") as file:
        file.write(b"someone else's")
    damaged = bus.log.read_bytes()
    reply = send(bus)
    assert (reply["code"], "line 4 " in reply["error"]) == ("GAIA_LOG_CORRUPT", True)
    assert bus.log.read_bytes() == damaged


def test_a_write_that_fails_half_way_leaves_nothing(bus):
    bus.call("heartbeat", {"actorId": "a", "note": PADDING})
    before = bus.log.read_bytes()
    survive = "die_writing(bus, 17); signal.signal(signal.SIGXFSZ, signal.SIG_IGN)"
    assert write(f"{survive}; print(bus.call('handoff', HANDOFF)['code'])").stdout == "EFBIG\n"
    assert bus.log.read_bytes() == before
    assert send(bus)["result"]["messageId"] == "msg-0001"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.touch(), lambda path: path.symlink_to("gone")])
def test_someone_elses_lock_is_never_broken_however_old(bus, make):
    lock, before = bus.folder / "events.lock", bus.log.read_bytes()
    make(lock)
    os.utime(lock, (0, 0), follow_symlinks=False)
    bus.timeout_ms = 30
    reply = send(bus)
    assert reply.pop("error").startswith("LockTimeoutError: ")
    closed = {"failClosed": True, "code": "GAIA_LOCK_TIMEOUT", "result": None, "eventsAppended": [], "state": None}
    assert reply == {"ok": False} | closed
    assert "may be abandoned" in send(bus)["error"]
    assert os.path.lexists(lock) and bus.log.read_bytes() == before


def test_a_living_holder_of_ours_is_waited_for_and_not_adopted(bus):
    with ThreadPoolExecutor() as threads:
        with locked(bus.folder, 0):
            waiting = threads.submit(send, Bus(bus.folder))
            bus.timeout_ms = 50
            assert send(bus)["code"] == "GAIA_LOCK_TIMEOUT"
            assert not waiting.done()
        assert waiting.result()["result"]["messageId"] == "msg-0001"


def test_damage_in_the_middle_is_seen_though_the_size_is_the_same(bus):
    send(bus)
    sound = bus.log.read_bytes()
    bus.log.write_bytes(sound.replace(b'"name":"b"', b'"name";"b"'))
    assert "events.jsonl:2: line 2 " in send(bus)["error"]
    bus.log.write_bytes(sound)
    assert send(bus)["result"]["messageId"] == "msg-0002"


def test_a_peers_events_are_caught_up_with_and_a_new_log_starts_afresh(bus):
    append(bus, records(bus.log)[0] | {"ref": "act-0003", "name": "c"})
    assert send(bus, to="c")["ok"]
    append(bus, {"type": "message.sent", "at": AT})
    assert send(bus)["error"].startswith(f"UnreplayableLogError: {bus.log}:5: ")
    bus.log.unlink()
    assert bus.call("register", {"actorId": "z"})["result"]["ref"] == "act-0001"


def drop_a_table(index):
    with closing(sqlite3.connect(index)) as db:
        db.execute("DROP TABLE messages")


@pytest.mark.parametrize(
    "harm", [os.unlink, drop_a_table, lambda path: path.write_text("junk" * 99), lambda path: os.truncate(path, 5000)]
)
def test_a_lost_or_broken_index_is_rebuilt(bus, harm):
    send(bus)
    harm(bus.folder / INDEX_NAME)
    assert [message["messageId"] for message in send(bus)["state"]["messages"]] == ["msg-0001", "msg-0002"]
    assert len(messages(bus.log)) == 2


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="counts bytes through Linux's /proc")
def test_a_send_reads_and_answers_no_more_on_a_long_log(bus):
    def cost_after(more):
        bus.transact(lambda batch: batch.send_all([{"from": "a", "to": "b", "text": "hello"}] * more))
        with open("/proc/self/io") as before, open("/proc/self/io") as after:
            start, reply = int(before.readline().split()[1]), send(Bus(bus.folder))
            return int(after.readline().split()[1]) - start, len(json.dumps(reply))

    (short_read, short_reply), (long_read, long_reply) = cost_after(100), cost_after(3000)
    assert long_read < 1.5 * short_read < bus.log.stat().st_size / 4
    assert long_reply < 1.01 * short_reply
    assert send(bus)["state"]["eventsNotListed"] == len(records(bus.log)) - 100
    assert len(bus.read(view)["messages"]) == 3103


@pytest.mark.parametrize("writers", [4, 8, 16])
def test_writers_under_kill_9_leave_a_whole_log(tmp_path, writers):
    command = [sys.executable, "-m", "tests.bus.probe", tmp_path, str(writers), "30", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["killed"] >= 30 and figures["inside"] and figures["torn"] and figures["acknowledged"]
