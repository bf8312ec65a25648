"""What the tool itself adds, with real git and processes and scripted agents, each beside a baseline from this run.

The baseline of a leaf is its bare commands: a new worktree, the author, commit, gate, diff, five reviewers at once,
merge, gate, moving the target and tidying. On a tiny repository our fixed costs outweigh these. They are syncing the
journal and the bus's log, checking that no reviewer edited, and keeping each step's commit. Invariants rest on them.
Neither side has a sandbox. Times are given on the clock, and as CPU with children, which a machine's other work
disturbs less.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

from benchmarks.rig import scratch
from orchestrator.core.loading import load_project
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import Board
from orchestrator.runs.survey import survey
from tests.support.github import GitHubWorld
from tests.support.repos import git
from tests.support.simulation import simulate
from tests.support.world import AGENT, EPIC_1662, World, wait_until

LENSES = 5


def show(what, ours, baseline, unit, target):
    verdict = "met" if ours <= target * baseline else "MISSED"
    print(f"{what}: {ours:.3g} {unit}, baseline {baseline:.3g}: {ours / baseline:.2f}x (target {target}x, {verdict})")


class Times(NamedTuple):
    clock: float
    cpu: float


def timed(action):
    def cpu():
        return sum(os.times()[:4])

    began, used = time.monotonic(), cpu()
    action()
    return Times(time.monotonic() - began, cpu() - used)


def show_both(what, ours, baseline, scale, unit, target):
    show(f"{what}, on the clock", ours.clock * scale, baseline.clock * scale, unit, target)
    show(f"{what}, of CPU", ours.cpu * scale, baseline.cpu * scale, unit, target)


def project_of(folder, files, leaves):
    world = World(folder, {f"src/{n // 50}/{n}.txt": f"line {n}\n" * 50 for n in range(files)})
    for n in range(2, leaves + 2):
        world.leaf(n, f"src/{n // 50}/{n}.txt")
    world.configure(gates={"test": "true"})
    return world


def end_to_end(folder):
    """One second stands for a minute. The author takes the leaf's time, and a landing gate the landing's."""
    world, landing = World(folder), EPIC_1662["landing_minutes"]
    world.epic_1662()
    minutes = {leaf["id"]: leaf["agent_minutes"] for leaf in EPIC_1662["leaves"]}
    for leaf, length in minutes.items():
        world.script(role="implement", leaf=leaf, sleep=length)
    world.configure(gates={"ci": {"run": f"sleep {landing}", "when": "landing"}})
    epic = survey(load_project(folder=world.repo), 1662).epic
    for leaf in epic.leaves.values():
        group = {"title": "All", "detail": "All", "files": leaf.footprint.files}
        world.script(role="plan", leaf=leaf.id, output={"groups": [group]})
    simulated = simulate(epic, rank(epic, Board(), 3), Board(), 3, minutes, landing)
    show("Epic 1662 end to end", timed(world.wave).clock, simulated, "s", 1.12)


def bare_leaf(world, leaf):
    """A leaf by hand: worktree, author, commit, gate, diff, five reviewers, merge, gate, move the target, tidy."""
    tree, file = world.folder / "by-hand", f"src/{leaf // 50}/{leaf}.txt"

    def agent(role):
        question = {"role": role, "leaf": leaf, "model": None, "prompt": "", "context": {"files": [file]}}
        subprocess.run([*AGENT, world.agent], cwd=tree, input=json.dumps(question).encode(), capture_output=True)

    world.git("worktree", "add", "--quiet", "-b", f"leaf-{leaf}", tree, "by-hand")
    agent("implement")
    git(tree, "add", "--all")
    git(tree, "commit", "--quiet", "-m", "Work")
    subprocess.run("true", shell=True, cwd=tree)
    git(tree, "diff", "by-hand")
    with ThreadPoolExecutor(LENSES) as pool:
        list(pool.map(agent, ["review"] * LENSES))
    git(tree, "checkout", "--quiet", "--detach", "by-hand")
    git(tree, "merge", "--quiet", "--no-ff", "-m", "Land", f"leaf-{leaf}")
    subprocess.run("true", shell=True, cwd=tree)
    git(tree, "update-ref", "refs/heads/by-hand", "HEAD")
    world.git("worktree", "remove", tree)
    world.git("branch", "-D", f"leaf-{leaf}")


def median_of(runs):
    return Times(*map(statistics.median, zip(*runs, strict=True)))


def ours_and_bare(folder, files, leaves):
    """Each leaf needs the last, so by default it starts on that one's reviewed change. Start-up is included."""
    world = project_of(folder, files, leaves)
    for n in range(3, leaves + 2):
        world.leaf(n, f"src/{n // 50}/{n}.txt", blocked_by=[n - 1])
    world.git("branch", "by-hand")
    bare = timed(lambda: [bare_leaf(world, leaf) for leaf in range(2, leaves + 2)])
    return timed(world.wave), bare


def overhead(folder, files, repeats, leaves=20):
    """The two take turns, since one run on the clock varies by a third."""
    ours, bare = zip(*(ours_and_bare(folder / str(turn), files, leaves) for turn in range(repeats)), strict=True)
    show_both(f"A leaf on {files:,} files", median_of(ours), median_of(bare), 1 / leaves, "s", 2)


def start_up(folder):
    world = World(folder)
    world.epic_1662()
    world.wave("--only", EPIC_1662["leaves"][0]["id"], code=None)

    def median(*args):
        argv = [sys.executable, *args]
        runs = (timed(lambda: subprocess.run(argv, cwd=world.repo, capture_output=True, check=True)) for _ in range(21))
        return median_of(runs)

    for words in ("--help", "status epic-1662"):
        ours, bare = median("-m", "orchestrator", *words.split()), median("-c", "import typer, rich")
        show_both(words, ours, bare, 1000, "ms", 2.5)


def idling(folder, seconds=30):
    def share(world, waiting):
        wave = world.start("wave", 1)
        wait_until(waiting)
        time.sleep(3)
        before = sum(psutil.Process(wave.pid).cpu_times()[:4])
        time.sleep(seconds)
        used = sum(psutil.Process(wave.pid).cpu_times()[:4]) - before
        wave.terminate()
        world.finish(wave, code=130)
        world.close()
        return f"{100 * used / seconds:.2f}% of a core (target 2%)"

    local, hosted = World(folder / "local"), GitHubWorld(folder / "hosted")
    for n in range(2, 21):
        local.leaf(n, f"{n}.txt")
    local.script(role="implement", wait_for="never")
    print("Waiting on agents:", share(local, lambda: len(local.calls()) == 3))
    for n in (2, 3, 4):
        hosted.leaf(n, f"{n}.txt")
    hosted.hub.protect(checks=["never-reports"])
    hosted.configure(forge={"poll_s": None})
    print("Waiting on CI:", share(hosted, lambda: set(hosted.states().values()) == {"ready"}))


def main():
    parts = {"end-to-end": end_to_end, "start-up": start_up, "idling": idling}
    parts |= {"small": lambda folder: overhead(folder, 30, 5), "large": lambda folder: overhead(folder, 3000, 1)}
    for name in sys.argv[1:] or parts:
        with scratch() as folder:
            parts[name](folder)


if __name__ == "__main__":
    main()
