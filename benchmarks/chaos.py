"""Three campaigns. `kills` kills the coordinator at every point of a small epic on both forges, and then 200 times at
random. `sequences` plays 300 seeded sequences of commands and a person's actions. `catalogues` plays the changes
that cheat and their honest look-alikes. With no name, all run."""

# Every warm process imports this module again, so the campaigns import their own heavy parts.

import argparse
import importlib
import itertools
import os
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks.rig import scratch


def kill_campaign(folder, options):
    """Returns the number of trials that failed. Each forge is one job."""
    from tests.support import chaos
    from tests.support.world import World

    World.warm = True
    forges = options.forge or list(chaos.FORGES)

    def on_forge(forge):
        with chaos.trials_on(folder / forge, forge) as trials:
            own = [point for point in trials.points if chaos.is_of_stacking(forge, point)]
            others = [point for point in trials.points if point not in own]
            print(f"{forge}: {len(trials.points)} points, of which {len(own)} are stacking's own", flush=True)
            points = own[options.first :: options.every_own] + others[options.first :: options.every]
            return kill_on_forge(trials, forge, points, options.kills / len(forges))

    with ThreadPoolExecutor(options.jobs) as pool:
        return sum(pool.map(on_forge, forges))


def kill_on_forge(trials, forge, points, random_kills):
    failures = []

    def trial(kill, what):
        try:
            kills = kill(what)
        except AssertionError as error:
            failures.append(what)
            print(f"FAILED on {forge} at {what}: {error}", flush=True)
            return 0
        print(f"{forge}: passed {what}, with {kills:d} kills; {cpu_seconds():.0f} s of CPU so far", flush=True)
        return kills

    reached = sum(trial(trials.kill_at, point) for point in points)
    print(f"{forge}: killed at {reached} of {len(points)} points tried; {len(failures)} failed", flush=True)
    kills = runs = 0
    while kills < random_kills and not failures:
        kills += trial(trials.kill_at_random, runs)
        runs += 1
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
    parser.add_argument("--every-own", type=int, default=1, help="the same for stacking's own points, which go first")
    parser.add_argument("--forge", action="append", help="kill only on this one of tests.support.chaos.FORGES")
    parser.add_argument("--first", type=int, default=0, help="start at this point, or seed")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if not options.campaign:
        # Each has a process of its own, since a pool's workers cannot use the fork server of an earlier campaign.
        commands = [[sys.executable, "-m", "benchmarks.chaos", name, *sys.argv[1:]] for name in CAMPAIGNS]
        statuses = [subprocess.run(command).returncode for command in commands]
        sys.exit(any(statuses))
    # It looks for the runners, which it must do before PATH is emptied.
    importlib.import_module("tests.support.catalogues")
    with scratch() as folder:
        sys.exit(CAMPAIGNS[options.campaign](folder, options) > 0)


if __name__ == "__main__":
    main()
