"""What an hour of waiting takes of GitHub's limits, counted by the stand-in with GitHub's own formula.

python -m benchmarks.github_requests [PULL_REQUESTS] [POLLS]

All wait for an approval, and their CI never ends, which costs the most. Each poll finds a new comment on one of them.
The polls follow each other at once, and are scaled to an hour at the default `poll_s`. The hour also has a first look
at every pull request, as after a restart, and the branch's rules every five minutes.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from orchestrator.core.settings import ForgeSettings
from tests.forge.conftest import Desk
from tests.support.environment import clean_environment
from tests.support.github import TOKEN, GitHubWorld

POLLS_AN_HOUR = 3600 / ForgeSettings().poll_s
RULES_AN_HOUR = 12
LIMITS = {"REST requests": 5000, "GraphQL points": 5000, "writes": 500, "nodes in one query": 500_000}


def spent(world: GitHubWorld, action: Callable[[], object]) -> Counter[str]:
    before = len(world.server.api_requests())
    action()
    used: Counter[str] = Counter()
    for request in world.server.api_requests()[before:]:
        used.update({"GraphQL points": request.points, "REST requests": not request.points, "writes": request.writes})
    return used


def an_hour(world: GitHubWorld, pulls: int, polls: int) -> dict[str, float]:
    # Classic protection takes the most requests to read.
    world.hub.protect(checks=["test"], approvals=1, classic=True)
    world.hub.job("test", takes=10**6)
    desk = Desk(world)
    base = desk.target.head()
    leaves = [desk.change(number, onto=base) for number in range(2, pulls + 2)]
    for leaf in leaves:
        world.hub.bare.git("fetch", "--quiet", world.repo, f"{leaf.commit}:refs/heads/{leaf.branch}")
        world.hub.open_pull(leaf.branch, leaf.title, author="operator").reviewers.append("colleague")

    def poll(number: int) -> None:
        world.hub.comment(world.hub.pulls[-1 - number % pulls].number, "Thanks!")
        assert all("needs an approval" in each.detail for each in desk.target.standings(leaves).values())

    rules = spent(world, desk.target.prepare)
    first = spent(world, partial(poll, 0))
    later = sum((spent(world, partial(poll, number)) for number in range(1, polls + 1)), Counter[str]())
    hour = {name: first[name] + later[name] * POLLS_AN_HOUR / polls + rules[name] * RULES_AN_HOUR for name in LIMITS}
    print(f"The first look: {first['REST requests']} REST requests and {first['GraphQL points']} points")
    return hour | {"nodes in one query": max(request.nodes for request in world.server.requests)}


def main(pulls: int, polls: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = clean_environment(Path(folder, "home")) | {"GITHUB_TOKEN": TOKEN}
        os.environ.clear()
        os.environ.update(environment)
        world = GitHubWorld(Path(folder))
        try:
            hour = an_hour(world, pulls, polls)
        finally:
            world.close()
    for name, limit in LIMITS.items():
        print(f"{name}: {hour[name]:.0f} of {limit}, {hour[name] / limit:.0%}")
    if any(hour[name] > limit / 5 for name, limit in LIMITS.items()):
        sys.exit("An hour takes more than a fifth of a limit.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("pulls", type=int, nargs="?", default=200)
    parser.add_argument("polls", type=int, nargs="?", default=5)
    main(**vars(parser.parse_args()))
