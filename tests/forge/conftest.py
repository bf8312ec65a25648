from dataclasses import replace

import pytest

from orchestrator.core.loading import load_project
from orchestrator.forge.protocol import Proposal
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.tracking.trailers import message
from tests.support.github import TOKEN
from tests.support.repos import commit


class Desk:
    """The forge in this process, used as the flows use it."""

    def __init__(self, world):
        self.world, self.git, self._target = world, Git(world.repo), None

    def forge(self, **settings):
        """A new one, which remembers nothing, as after a restart."""
        self.world.configure(forge=settings)
        self._target = None
        return open_forge(load_project(folder=self.world.repo), self.git)

    @property
    def target(self):
        self._target = self._target or self.forge().target(1)
        return self._target

    def change(self, leaf=2, files=None, onto=None, **fields):
        self.world.git("checkout", "--quiet", "--detach", onto or self.target.head())
        made = commit(self.world.repo, files or {f"{leaf}.txt": "new\n"})
        title = f"Leaf {leaf}"
        return replace(
            Proposal(leaf, f"orchestrator/leaf-{leaf}", made, title, "Why.", message(1, leaf, title)), **fields
        )

    def propose(self, *args, **fields):
        self.target.propose(proposal := self.change(*args, **fields))
        return proposal

    def standing(self, proposal):
        return self.target.standings([proposal])[proposal.leaf]

    def settled(self, proposal, looks=8):
        """The first standing that is not `pending`, or else the last."""
        for _ in range(looks):
            if (standing := self.standing(proposal)).kind != "pending":
                break
        return standing

    def land(self, proposal):
        """Offer the merged tree, whatever the standing. Returns that tree."""
        head = self.target.head()
        tree = self.git.merge(head, proposal.commit).tree
        self.target.land(proposal, head, self.git.commit(tree, [head], proposal.message))
        return tree


@pytest.fixture
def desk(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    return Desk(github)


@pytest.fixture
def local(world):
    return Desk(world)


@pytest.fixture
def hub(github):
    return github.hub


@pytest.fixture
def server(github):
    return github.server
