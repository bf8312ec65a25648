"""`python -m tests.bus.probe FOLDER WRITERS KILLS SEED`: writers send without pause, and are killed and replaced.

Half of the `kill -9` go to a writer in the middle of a command, and half to any. A signal almost never lands inside
a write, so one writer in four also has the kernel end it there, through a limit on file size. Beside them runs a
stand-in for Gaia, which locks with `mkdir`. This prints the figures, and fails if the log breaks a promise.
"""

import hashlib
import itertools
import json
import mmap
import os
import random
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from orchestrator.bus import log
from orchestrator.bus.state import BusState
from orchestrator.bus.store import Bus
from orchestrator.bus.verify import verify
from orchestrator.bus.view import view

# The limit on size holds for every file, so the log must be longer than the index's journal.
PADDING = "x" * 200_000
MAIL = {"from": "a", "to": "b"}


def fork(work, *args):
    if pid := os.fork():
        return pid
    try:
        work(*args)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def die_writing(bus, after_bytes):
    """Have the kernel end this process once it has added this many bytes to the log."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (bus.log.stat().st_size + after_bytes,) * 2)


class Probe:
    def __init__(self, folder, writers, seed):
        self.bus, self.draw, self.parent = Bus(folder / "bus"), random.Random(seed), os.getpid()
        # What the children acknowledge and replay, a line at a time.
        self.notes = folder / "notes"
        self.notes_fd = os.open(self.notes, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        # Shared: whether each writer is inside a command, then the phase (0 write, 1 stop, 2 replay).
        self.flags = mmap.mmap(-1, writers + 1)
        self.lives, self.deaths = itertools.count(), Counter()
        for name in "ab":
            self.bus.call("register", {"actorId": name, "capabilities": [PADDING]})
        self.pids = [self.spawn(slot) for slot in range(writers)]

    def note(self, *words):
        os.write(self.notes_fd, json.dumps(words).encode() + b"\n")

    def read_notes(self, kind):
        lines = self.notes.read_text().split("\n")[:-1]
        return [words[1:] for words in map(json.loads, lines) if words[0] == kind]

    def in_phase(self, phase):
        return self.flags[-1] == phase and os.getppid() == self.parent

    def spawn(self, slot, may_tear=True):
        life = next(self.lives)
        self.flags[slot] = 0
        return fork(self.write, slot, life, self.draw.randint(1, 400) if may_tear and life % 4 == 0 else 0)

    def write(self, slot, life, tear_at):
        def work(batch):
            self.flags[slot] = 1
            if tear_at and count:
                die_writing(self.bus, tear_at)
            return batch.do("handoff" if count % 3 == 2 else "send", MAIL | {"text": text, "summary": text}).result

        for count in itertools.takewhile(lambda _: self.in_phase(0), itertools.count()):
            text, began = f"{life}.{count}", time.monotonic()
            result = self.bus.transact(work)
            self.flags[slot] = 0
            self.note("sent", result["messageId"], text, time.monotonic() - began)
        self.note("stopped", slot)
        while self.in_phase(1):
            time.sleep(0.01)
        with self.bus.log.open("rb") as file:
            states = [view(log.replay(BusState(), log.parse(file, self.bus.log), self.bus.log)), self.bus.read(view)]
        self.note("replayed", *(hashlib.sha256(json.dumps(state).encode()).hexdigest() for state in states))

    def write_as_gaia(self):
        """Read the whole log under the lock, refuse it if torn, and number a message by counting."""
        lock = self.bus.folder / "events.lock"
        while self.in_phase(0):
            try:
                lock.mkdir()
            except FileExistsError:
                time.sleep(0.015)
                continue
            data = self.bus.log.read_bytes()
            assert data.endswith(b"\n"), "Gaia would have met a torn log"
            if sent := data.count(b'{"type":"message.sent"'):
                event = json.loads(data[data.rindex(b'{"type":"message.sent"') :].partition(b"\n")[0])
                event["message"] |= {"messageId": f"msg-{sent + 1:04}", "kind": "note", "text": f"gaia.{sent}"}
                with self.bus.log.open("ab") as file:
                    file.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
                self.note("sent", f"msg-{sent + 1:04}", f"gaia.{sent}", 0)
            lock.rmdir()
            time.sleep(0.1)

    def replace(self, slot, status, may_tear=True):
        cause = {-signal.SIGKILL: "killed", -signal.SIGXFSZ: "torn"}[os.waitstatus_to_exitcode(status)]
        self.deaths.update([cause, *(["inside"] if cause == "killed" and self.flags[slot] else [])])
        self.pids[slot] = self.spawn(slot, may_tear)

    def reap(self, may_tear=True):
        for slot, pid in enumerate(self.pids):
            if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                self.replace(slot, ended[1], may_tear)

    def run(self, kills):
        gaia, slots = fork(self.write_as_gaia), range(len(self.pids))
        while self.deaths["killed"] < kills or not (self.deaths["torn"] and self.deaths["inside"]):
            time.sleep(self.draw.uniform(0, 0.06))
            self.reap()
            inside = [slot for slot in slots if self.flags[slot]] if self.draw.random() < 0.5 else []
            slot = self.draw.choice(inside or slots)
            os.kill(self.pids[slot], signal.SIGKILL)
            self.replace(slot, os.waitpid(self.pids[slot], 0)[1])
        self.flags[-1] = 1
        while len(self.read_notes("stopped")) < len(slots):
            self.reap(may_tear=False)
            time.sleep(0.02)
        assert os.waitpid(gaia, 0)[1] == 0
        self.bus.read(lambda _: None)
        self.flags[-1] = 2
        assert all(os.waitpid(pid, 0)[1] == 0 for pid in self.pids)

    def audit(self):
        *lines, rest = self.bus.log.read_bytes().split(b"\n")
        assert rest == b"", "the last line is torn"
        events = list(map(json.loads, lines))
        sent = [event["message"] for event in events if event["type"] == "message.sent"]
        assert [m["messageId"] for m in sent] == [f"msg-{n:04}" for n in range(1, len(sent) + 1)], "ids are not dense"
        texts, acknowledged = {m["messageId"]: m["text"] for m in sent}, self.read_notes("sent")
        assert len({*texts.values()}) == len(sent), "a message is there twice"
        assert all(texts.get(id) == text for id, text, _ in acknowledged), "an acknowledged send is missing"
        handed = [event["messageId"] for event in events if event["type"] == "work.handed-off"]
        assert handed == [m["messageId"] for m in sent if m["kind"] == "handoff"], "half of a handoff is there"
        replays = self.read_notes("replayed")
        assert len(replays) == len(self.pids) and len({*itertools.chain(*replays)}) == 1, "replays differ"
        assert verify(self.bus, None, False)["ok"]
        return self.deaths | Counter(
            acknowledged=len(acknowledged),
            unacknowledged=len(sent) - len(acknowledged),
            by_stand_in=sum(text.startswith("gaia") for text in texts.values()),
            slowest_ms=round(1000 * max(seconds for *_, seconds in acknowledged)),
        )


if __name__ == "__main__":
    writers, kills, seed = map(int, sys.argv[2:])
    probe = Probe(Path(sys.argv[1]), writers, seed)
    probe.run(kills)
    print(json.dumps(probe.audit()))
