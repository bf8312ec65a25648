"""A landing gate whose every run waits until the test gives its verdict. A run is named by the leaves in its tree."""

import psutil

from tests.support.small_workflow import small_workflow
from tests.support.world import wait_until

GATE = """
name=$(ls | sed -n 's/^in-//p' | tr -d '\\n'); test -z "$name" && exit
echo $name $$ >> {folder}/runs
until test -s {folder}/$name -o -s {folder}/all; do test -d {folder} || exit 1; sleep 0.05; done
! grep -qs red {folder}/$name && git rev-parse 'HEAD^{{tree}}' >> {folder}/green
"""


class HeldGate:
    def __init__(self, world, leaves, wave=None):
        """Hands off these leaves, which reach the merge queue in this order. Each adds the file `in-N`."""
        self.world, self.folder = world, world.folder / "gate"
        self.folder.mkdir()
        (self.folder / "runs").touch()
        small_workflow(world)
        world.configure(gates={"slow": {"run": GATE.format(folder=self.folder).strip(), "when": "landing"}})
        for leaf in leaves:
            world.leaf(leaf, f"in-{leaf}")
        (wave or world.wave)("--no-merge", "--max-lanes", 1)

    def runs(self):
        return [line.split() for line in (self.folder / "runs").read_text().splitlines()]

    def running(self):
        return sorted(name for name, pid in self.runs() if _lives(int(pid)))

    def expect(self, *names):
        """Wait until just these runs have a living process."""
        try:
            wait_until(lambda: self.running() == sorted(names), 60)
        except AssertionError:
            raise AssertionError(f"running: {self.running()}, not {names}; all runs: {self.runs()}") from None

    def say(self, name, verdict="green"):
        """The name `all` lets every other run pass."""
        (self.folder / name).write_text(verdict)

    def green_trees(self):
        return set((self.folder / "green").read_text().split())

    def close(self):
        self.say("all")


def _lives(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
