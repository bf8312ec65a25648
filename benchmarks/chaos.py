"""Three campaigns. `kills` kills the coordinator at every point of a small epic on both forges, and then 200 times at
random. `sequences` plays 300 seeded sequences of commands and a person's actions. `catalogues` plays the changes
that cheat and their honest look-alikes. With no name, all run."""

# Every warm process imports this module again, so the campaigns import their own heavy parts.

import argparse
import importlib
import itertools
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks.rig import scratch


def kill_campaign(folder, options):
    """Returns the number of trials that failed."""
    from tests.support import chaos

    return sum(kill_on_forge(chaos, folder, forge, options) for forge in chaos.FORGES)


def kill_on_forge(chaos, folder, forge, options):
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


def play_sequence(folder, seed):
    """The kinds of things that happened in it, or None if it failed."""
    from tests.support import sequences_draw, warm
    from tests.support.world import World

    World.warm = True
    warm.preload_only_for_local_runs()
    before = cpu_seconds()
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own:
        try:
            seen = sequences_draw.play(own, seed)
        except Exception as error:
            print(f"FAILED at seed {seed}:", *traceback.format_exception(error), flush=True)
            return None
    print(f"seed {seed} passed in {cpu_seconds() - before:.1f} s of CPU", flush=True)
    return seen


def cpu_seconds():
    """Of this process and its descendants, the fork server and those that have ended included."""
    own = psutil.Process()
    total = 0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def sequence_campaign(folder, options):
    """Returns the number of sequences that failed."""
    seeds = range(options.first, options.first + options.count)
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(pool.map(play_sequence, itertools.repeat(folder), seeds))
    for kind, count in sorted(Counter(kind for seen in results for kind in seen or ()).items()):
        print(f"{count:4} had {kind}")
    failed = results.count(None)
    print(f"{len(seeds)} sequences from seed {options.first}; {failed} failed", flush=True)
    return failed


def catalogue_campaign(folder, options):
    from benchmarks import catalogues

    return catalogues.campaign(folder, options.jobs)


CAMPAIGNS = {"kills": kill_campaign, "sequences": sequence_campaign, "catalogues": catalogue_campaign}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", nargs="?", choices=CAMPAIGNS)
    parser.add_argument("count", nargs="?", type=int, default=300, help="the number of sequences")
    parser.add_argument("--every", type=int, default=1, help="try only every Nth point")
    parser.add_argument("--first", type=int, default=0, help="start at this point, or seed")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    names = [options.campaign] if options.campaign else CAMPAIGNS
    # It looks for the runners, which it must do before PATH is emptied.
    importlib.import_module("tests.support.catalogues")
    with scratch() as folder:
        sys.exit(sum(CAMPAIGNS[name](folder, options) for name in names) > 0)


if __name__ == "__main__":
    main()
