"""`python -m benchmarks.bus`: the cost of a `send` on a short and a long log, then the long probes under kill -9.

The two sizes take turns, so that other load on the machine weighs on both alike. It fails above a ratio of 1.5.

In a probe, writers send without pause and are replaced as they die. Half of the kills aim at a writer inside a command,
and a limit on file size ends some inside their write. A stand-in for Gaia writes beside them. The probes show that the
log survives that many writers on one Linux machine. They do not show that as many lanes work, and cut no power.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

from benchmarks.rig import scratch
from orchestrator.bus.index import INDEX_NAME
from orchestrator.bus.store import Bus
from tests.support.environment import ROOT

SIZES = (100, 100_000)
MOST_RATIO = 1.5
# Each round has a new short log, so that it stays near its size.
ROUNDS, SENDS = 5, 20
KILLS = 500
MAIL = {"from": "a", "to": "b", "text": "The parser is ready for review."}
BUS = [sys.executable, "-m", "orchestrator", "bus"]


def filled(folder, events):
    """A bus of two actors and messages that nobody has acked."""
    bus = Bus(folder)
    for name in "ab":
        bus.call("register", {"actorId": name})
    bus.transact(lambda batch: batch.send_all([MAIL] * (events - 2)))
    return bus


def milliseconds(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def from_the_shell(bus, _):
    flags = [word for name, value in MAIL.items() for word in (f"--{name}", value)]
    return partial(subprocess.run, [*BUS, "send", *flags, "--data-dir", bus.folder], check=True, capture_output=True)


def in_a_server(bus, stack):
    server = stack.enter_context(subprocess.Popen([*BUS, "serve", "--data-dir", bus.folder], stdin=-1, stdout=-1))

    def ask(method, **params):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
        server.stdin.flush()
        assert not json.loads(server.stdout.readline())["result"].get("isError")

    ask("ping")
    return partial(ask, "tools/call", name="send", arguments=MAIL)


def medians(folder, long, way, before=lambda bus: None):
    times = [[], []]
    for number in range(ROUNDS):
        with ExitStack() as stack:
            buses = [filled(folder / str(number), SIZES[0]), long]
            turns = [(bus, way(bus, stack), taken) for bus, taken in zip(buses, times, strict=True)]
            for _ in range(SENDS):
                for bus, send, taken in turns:
                    before(bus)
                    taken.append(milliseconds(send))
                turns.reverse()
    return [statistics.median(taken) for taken in times]


def another_program_writes(bus):
    with bus.log.open("ab") as file:
        file.write(b'{"type":"actor.heartbeat","actorId":"act-0001","note":null}\n')


def cost(folder):
    """Prints the table, and returns the ratios that are promised."""
    long, ratios = filled(folder / "long", SIZES[1]), []
    print(f"| One `send`, median of {ROUNDS * SENDS} | {SIZES[0]:,} events | {SIZES[1]:,} events | Ratio |")
    print("|---|---|---|---|")
    for name, *how in [
        ("In a server", in_a_server),
        ("From the shell", from_the_shell),
        ("In a server, right after another program's write", in_a_server, another_program_writes),
    ]:
        few, many = medians(folder / name, long, *how)
        ratios.append(many / few)
        print(f"| {name} | {few:.1f} ms | {many:.1f} ms | {many / few:.2f} |", flush=True)
    index = long.folder / INDEX_NAME
    sizes = f"log {long.log.stat().st_size / 1e6:.0f} MB, index {index.stat().st_size / 1e6:.0f} MB"
    index.unlink()
    print(f"\nRebuilding the long log's index: {milliseconds(partial(long.read, id)) / 1000:.1f} s ({sizes})\n")
    return ratios[:2]


def probes(folder):
    columns = {
        "killed": "`kill -9`",
        "inside": "Of those, inside a command",
        "torn": "Ended inside a write",
        "acknowledged": "Acknowledged sends",
        "by_stand_in": "Of those, by the stand-in",
        "unacknowledged": "Stored, never acknowledged",
        "slowest_ms": "Slowest send, ms",
    }
    print(f"| Writers | {' | '.join(columns.values())} |\n|---|{'---|' * len(columns)}")
    for writers in (4, 8, 16):
        (place := folder / f"probe-{writers}").mkdir()
        command = [sys.executable, "-m", "tests.bus.probe", place, str(writers), str(KILLS), "1"]
        figures = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
        print(f"| {writers} | {' | '.join(f'{figures.get(name, 0):,}' for name in columns)} |", flush=True)


def main():
    with scratch() as folder:
        ratios = cost(folder)
        probes(folder)
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}")
    if max(ratios) > MOST_RATIO:
        sys.exit(f"a send on the long log costs more than {MOST_RATIO} times one on the short log")


if __name__ == "__main__":
    main()
