"""Takes a world back to an earlier moment, which costs far less than building it again."""

import copy
import shutil

from tests.support.github import GitHubWorld
from tests.support.world import World


class Moment:
    """No command may be running, now or at `restore`."""

    def __init__(self, world):
        self._world, self._copy = world, world.folder.with_name(f"{world.folder.name}-saved")
        shutil.copytree(world.folder, self._copy, symlinks=True)
        if isinstance(world, GitHubWorld):
            server = world.server
            self._forge = self._copied([vars(world.hub), server.activity, server.computed])

    def restore(self):
        world = self._world
        World.close(world)
        shutil.rmtree(world.folder)
        shutil.copytree(self._copy, world.folder, symlinks=True)
        if isinstance(world, GitHubWorld):
            hub, world.server.activity, world.server.computed = self._copied(self._forge)
            vars(world.hub).update(hub)
            for kept in (world.server.nodes, world.server.requests, world.server.hooks):
                kept.clear()

    def _copied(self, state):
        hub = self._world.hub
        return copy.deepcopy(state, {id(shared): shared for shared in (hub, hub.lock, hub.bare)})
