"""The releases, taken from this repository's own history, to be run beside today's code."""

import io
import re
import subprocess
import tarfile
import tomllib

from tests.support.environment import ROOT
from tests.support.needs import need
from tests.support.world import AGENT

RELEASES = ("cd93531", "40dba0c")


class Release:
    def __init__(self, folder, commit=RELEASES[0]):
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        need(archive.returncode == 0, f"this checkout lacks the commit {commit}: run `git fetch --unshallow`")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        self.root, self.commit = folder, commit
        self.env = {"PYTHONPATH": str(folder)}
        """With this, `import orchestrator` finds the release and not the installed package."""
        # A release asks its installed metadata for its version, and must not find today's.
        self.version = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["version"]
        metadata = folder / f"orchestrator-{self.version}.dist-info/METADATA"
        metadata.parent.mkdir()
        metadata.write_text(f"Metadata-Version: 2.1\nName: orchestrator\nVersion: {self.version}\n")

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

    def examples(self, language):
        """The code blocks of its manual in this language."""
        pages = [self.root / "README.md", *sorted(self.root.glob("docs/*.md")), *self.root.glob("playbooks/*.md")]
        return [block for page in pages for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]
