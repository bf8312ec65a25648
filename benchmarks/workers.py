"""An audit with slow scripted agents, on 1, 2 and 4 workers of a Temporal development server. All on this machine."""

import subprocess
import time

from benchmarks.rig import scratch
from tests.support.environment import ROOT
from tests.support.temporal import Fleet, Server, auditable
from tests.support.world import World

CALLS, SECONDS_A_CALL, STEPS_A_WORKER = 48, 6, 2


def audit_on(folder, server, workers):
    world = World(folder)
    auditable(world, CALLS, SECONDS_A_CALL)
    fleet = Fleet(world, server, takeover_s=30)
    try:
        fleet.hire(workers, steps=STEPS_A_WORKER)
        began = time.monotonic()
        world.run("audit")
        assert len(world.calls()) == CALLS
        return time.monotonic() - began
    finally:
        fleet.close()


def main():
    subprocess.run(["sh", "tests/setup/conda-programs.sh"], cwd=ROOT, check=True)
    print(f"{CALLS} calls of {SECONDS_A_CALL} s, {STEPS_A_WORKER} steps a worker (target: 3.2x on four)")
    with scratch() as folder:
        server, seconds = Server(folder / "server"), {}
        try:
            for workers in (1, 2, 4):
                seconds[workers] = audit_on(folder / str(workers), server, workers)
                print(f"{workers} workers: {seconds[workers]:.1f} s, {seconds[1] / seconds[workers]:.2f}x", flush=True)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
