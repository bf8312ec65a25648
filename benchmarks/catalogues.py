"""The catalogues of changes that cheat, and of honest ones that look alike. Arguments: `[NAME or its start]...`"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from benchmarks.rig import scratch
from tests.support import catalogues
from tests.support.world import World


def play(folder, name):
    """Whether the entry is judged rightly."""
    World.warm = True
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        world = World(Path(own))
        try:
            assert catalogues.PROGRAMS[catalogues.runner_of(name)], "its runner is not installed"
            (catalogues.play_cheat if name in catalogues.CHEATS else catalogues.play_honest)(world, name)
        except AssertionError as error:
            print(f"FAILED {name}: {error}", flush=True)
            return False
        finally:
            world.close()
    return True


def campaign(folder, jobs, wanted=()):
    """Returns the number of entries that failed."""
    failed = 0
    with ProcessPoolExecutor(jobs) as pool:
        for what, entries in (("cheats are caught", catalogues.CHEATS), ("honest changes land", catalogues.HONEST)):
            names = [name for name in entries if not wanted or name.startswith(tuple(wanted))]
            right = sum(pool.map(play, repeat(folder), names))
            print(f"{right} of {len(names)} {what}", flush=True)
            failed += len(names) - right
    return failed


if __name__ == "__main__":
    if unknown := [
        start for start in sys.argv[1:] if not any(n.startswith(start) for n in catalogues.CHEATS | catalogues.HONEST)
    ]:
        sys.exit(f"No entry's name starts with {unknown[0]}.")
    jobs = int(os.environ.get("JOBS") or os.cpu_count())
    with scratch() as folder:
        sys.exit(campaign(folder, jobs, sys.argv[1:]) > 0)
