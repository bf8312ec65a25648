"""Trials that kill the coordinator of a small epic, resume it, and compare the end with that of an undisturbed run."""

import random
import re
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support import person
from tests.support.github import GitHubWorld
from tests.support.repos import write
from tests.support.rewinding import Moment
from tests.support.warm import SCRIPT
from tests.support.world import World, finding

# In the small epic, leaves seldom wait in the merge queue together. In a queue or a stack, all three do.
FORGES = {
    "local": World,
    "github": GitHubWorld,
    "local-queue": World,
    "local-stack": World,
    "github-stack": GitHubWorld,
}
FUSE = str(Path(__file__).with_name("fuse.py"))
# Five lenses and two rounds would only repeat the same kinds of step.
WORKFLOW = 'rounds = 1\nskeptics = ["One.", "Two."]\n[lenses]\ncorrectness = "Right?"\ntests = "Tested?"\n'
# It logs the tree of the files that it really tested. No lane runs it, so every leaf goes through the chain.
LANDING_GATE = "export GIT_INDEX_FILE={folder}/index-$$ && git add --all && git write-tree >> {folder}/green-trees"
RED_FILE = "red.txt"
DROPPED_FILE = "dropped.txt"
_OF_STACKING = re.compile(r"footing|the move of|moving refs/heads/orchestrator/leaf|git/push|pulls/update")


@contextmanager
def small_epic(folder, forge):
    """Three leaves, of which one lands with a deferred finding."""
    world = FORGES[forge](folder)
    write(world.repo, {".orchestrator/workflows/leaf.toml": WORKFLOW})
    world.configure(gates={"ci": {"run": LANDING_GATE.format(folder=folder), "when": "landing"}})
    world.script(role="review", leaf=2, lens="tests", round=1, output={"findings": [finding()]})
    world.script(role="verify", output={"holds": False})
    try:
        if forge == "local-queue":
            fill_the_queue(world)
        elif forge.endswith("-stack"):
            stack_on_a_dropped_leaf(world)
        else:
            use_every_stage(world)
        yield world
    finally:
        world.close()


def use_every_stage(world):
    """A scout, a large leaf, a dependency, a fix, and a conflict whose end is one tree in either order."""
    world.leaf(2, "two.txt")
    world.leaf(3, "left.txt", "right.txt", size="large")
    world.leaf(4, blocked_by=[2])
    groups = [{"title": side, "detail": side, "files": [f"{side}.txt"]} for side in ("left", "right")]
    world.script(role="plan", output={"groups": groups})
    world.script(role="implement", leaf=2, shell="echo 2 >> two.txt; echo two >> a.txt; sort -o a.txt a.txt")
    world.script(role="integrate", shell="echo three >> a.txt; sort -o a.txt a.txt")
    world.script(role="resolve", shell="grep -v '^[<=>]' a.txt | sort -o a.txt")


def fill_the_queue(world):
    """All are ready, so they are gated on top of one another. The second is red, which cancels the third."""
    gate = f"sleep 0.3 && test ! -e {RED_FILE} && {LANDING_GATE.format(folder=world.folder)}"
    world.configure(gates={"ci": {"run": gate}}, limits={"lanes": 1})
    for leaf in (2, 3, 4):
        world.leaf(leaf, f"{leaf}.txt")
    world.script(role="implement", leaf=3, write={"3.txt": "3\n", RED_FILE: "red\n"})
    world.script(role="fix", leaf=3, write={RED_FILE: None})
    world.wave("--no-merge")


def stack_on_a_dropped_leaf(world):
    """#2 and #3 are ready on top of #9, whose issue a person then closes. #4 is still to start, on top of them."""
    if isinstance(world, GitHubWorld):
        world.hub.protect(checks=["test"])
        world.hub.job("test")
    world.leaf(9, DROPPED_FILE, "shared.txt")
    world.leaf(2, "2.txt", "shared.txt")
    world.leaf(3, "3.txt", blocked_by=[2])
    world.leaf(4, "4.txt", blocked_by=[3])
    world.script(role="implement", leaf=9, write={DROPPED_FILE: "dropped\n"})
    world.script(role="implement", leaf=2, write={"2.txt": "2\n"})
    world.wave("--no-merge", "--only", 9)
    world.wave("--no-merge", "--stack", "--only", 2, "--only", 3)
    assert world.rows()[3]["stands_on"] == [9, 2]
    assert world.git("show", f"orchestrator/leaf-3:{DROPPED_FILE}")
    if isinstance(world, GitHubWorld):
        world.hub.close(9)
    else:
        person.set_state(world, 9, "closed")


def wave_with_fuse(world, fatal=""):
    """The points that a wave passed, and whether it was killed at the fatal one."""
    log, served = world.folder / "points", Counter()

    def hook(when, request):
        served[name := f"{when} {request.name}"] += 1
        with log.open("a") as file:
            file.write(f"{name} {served[name]}\n")
        if f"{name} {served[name]}" == fatal:
            wave.kill()
            wave.wait()

    hooks = world.server.hooks if isinstance(world, GitHubWorld) else []
    hooks.append(hook)
    if world.warm:
        wave = world.start(SCRIPT, FUSE, log, fatal, "wave", 1)
    else:
        wave = world.start("wave", 1, program=("-P", FUSE, log, fatal))
    code = world.finish(wave, code=None).returncode
    hooks.remove(hook)
    assert code in (0, -signal.SIGKILL), world.finish(wave)
    return log.read_text().splitlines(), code != 0


def unfinished(world):
    """The agents' steps that a kill cut short, by leaf and role. Only these may be asked again."""
    if not (path := world.state / "journal.sqlite").exists():
        return Counter()
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as journal:
        return Counter(journal.execute("SELECT leaf, role FROM steps WHERE status = 'running' AND role IS NOT NULL"))


def outcome(world, cut_short):
    """The final tree, once all else is as it should be."""
    assert sorted(world.landed()) == [2, 3, 4], f"landed: {world.landed()}"
    assert all(map(world.is_closed, (1, 2, 3, 4))), "an issue is open"
    asked = Counter((call["leaf"], call["role"], repr(call["context"])) for call in world.calls())
    again = Counter(question[:2] for question, count in asked.items() for _ in range(count - 1))
    assert again <= cut_short, f"finished steps were paid for again: {again - cut_short}"
    assert len(world.rows()[2]["deferred"]) == 1
    git = world.hub.bare.git if isinstance(world, GitHubWorld) else world.git
    trees = git("log", "--first-parent", "--format=%T", world.target).split()
    unseen = set(trees) - set((world.folder / "green-trees").read_text().split())
    assert not unseen, f"no gate passed {unseen}"
    assert not git("log", "--full-history", "--format=%h", world.target, "--", DROPPED_FILE), "a dropped leaf rode in"
    leaves = len({2, 3, 4} | {call["leaf"] for call in world.calls()})
    if isinstance(world, GitHubWorld):
        assert not world.duplicates()
        assert not world.hub.ahead_of_ci
        assert (world.counts()["issues"], world.counts()["pulls"]) == (leaves + 2, leaves), world.counts()
        return trees[0]
    assert len(list(world.issues.glob("*.md"))) == leaves + 2, "an issue was filed twice"
    return trees[0]


def is_of_stacking(forge, point):
    return forge.endswith("-stack") and bool(_OF_STACKING.search(point))


@contextmanager
def trials_on(folder, forge):
    with small_epic(folder / "world", forge) as world:
        yield Trials(world, forge)


class Trials:
    """Each starts from the same world, one after another."""

    def __init__(self, world, forge):
        """An undisturbed wave gives the points to kill at, the tree to end with, and the seconds that it takes."""
        self._world, self._start = world, Moment(world)
        began = time.monotonic()
        self.points, _ = wave_with_fuse(world)
        self.seconds = time.monotonic() - began
        said = world.finish(world.started[-1]).text
        if forge == "local-queue":
            assert "on top of #2" in said, f"no trees were gated at once:\n{said}"
        if forge.endswith("-stack"):
            assert "after taking the move of 3 2" in self.points, f"#3 was not moved off #9 and then off #2:\n{said}"
        self._tree = outcome(world, Counter())

    def kill_at(self, point):
        """Whether the point was reached. One that depends on which leaf was quicker may not be."""
        world = self._world
        self._start.restore()
        _, killed = wave_with_fuse(world, point)
        cut_short = unfinished(world)
        world.wave()
        assert outcome(world, cut_short) == self._tree, "the final tree differs"
        return killed

    def kill_at_random(self, seed):
        """Kill wave after wave, each at a random time, until one ends. Returns the number of kills."""
        world, chance, kills, cut_short = self._world, random.Random(seed), 0, Counter()
        self._start.restore()
        while True:
            wave = world.start("wave", 1)
            with suppress(subprocess.TimeoutExpired):
                wave.wait(chance.uniform(0.05, 0.5) * self.seconds * (1 + kills / 10))
            wave.kill()
            if wave.wait() != -signal.SIGKILL:
                break
            kills, cut_short = kills + 1, cut_short + unfinished(world)
        world.finish(wave)
        assert outcome(world, cut_short) == self._tree, "the final tree differs"
        return kills
