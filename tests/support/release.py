"""The last release, taken from this repository's own history, to be run beside today's code."""

import io
import subprocess
import tarfile

from tests.support.environment import ROOT
from tests.support.needs import need
from tests.support.world import AGENT

COMMIT = "cd93531"


class Release:
    def __init__(self, folder):
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
        need(archive.returncode == 0, f"this checkout lacks the commit {COMMIT}: run `git fetch --unshallow`")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        self.root = folder
        self.env = {"PYTHONPATH": str(folder)}
        """With this, `import orchestrator` finds the release and not the installed package."""

    def start(self, world, *args):
        return world.start(*args, env=self.env)

    def run(self, world, *args, code=0):
        return world.finish(self.start(world, *args), code)

    def start_with_fuse(self, world, point, *args):
        """A command that kills itself at this point: see the release's `fuse.py`."""
        fuse = self.root / "tests/support/fuse.py"
        return world.start(*args, env=self.env, program=("-P", fuse, world.folder / "points", point))

    def lend_agent(self, world):
        """Have the release's scripted agent answer in this world. It knows only the release's output fields."""
        command = [*AGENT[:-1], str(self.root / "tests/support/agent.py"), str(world.agent)]
        world.configure(agents={"default": {"command": command}})
