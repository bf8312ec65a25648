"""Kills the coordinator at every point of a small epic on both forges, and then 200 times at random."""

import argparse
import itertools
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import scratch
from tests.support import chaos


def campaign(folder, forge, options):
    """Returns the number of trials that failed."""
    folders, failures = (folder / f"{forge}-{n}" for n in itertools.count()), []
    began = time.monotonic()
    points, tree = chaos.undisturbed(next(folders), forge)
    points, seconds = points[options.first :: options.every], time.monotonic() - began

    def trial(kill, place, what, *more):
        try:
            return kill(place, forge, what, tree, *more)
        except AssertionError as error:
            failures.append(what)
            print(f"FAILED on {forge} at {what}: {error}", flush=True)
            return 0

    with ThreadPoolExecutor(options.jobs) as pool:
        reached = sum(pool.map(trial, itertools.repeat(chaos.kill_at), folders, points))
        print(f"{forge}: killed at {reached} of {len(points)} points; {len(failures)} failed", flush=True)
        kills = runs = 0
        while kills < options.kills / len(chaos.FORGES) and not failures:
            seeds = range(runs, runs := runs + options.jobs)
            started = [pool.submit(trial, chaos.kill_at_random, next(folders), seed, seconds / 2) for seed in seeds]
            kills += sum(future.result() for future in started)
    print(f"{forge}: {kills} random kills in {runs} epics; {len(failures)} failed in all", flush=True)
    return len(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="try only every Nth point")
    parser.add_argument("--first", type=int, default=0, help="start at this point")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with scratch() as folder:
        sys.exit(sum(campaign(folder, forge, options) for forge in chaos.FORGES) > 0)


if __name__ == "__main__":
    main()
