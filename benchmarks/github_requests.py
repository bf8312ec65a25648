"""Counts API requests while five pull requests wait, in real time at the default `poll_s`, on the GitHub stand-in.

python -m benchmarks.github_requests [SECONDS] [--ci-running]

They wait for an approval. With `--ci-running` their CI never ends either, which costs the most.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.github import GitHubWorld
from tests.support.world import wait_until


def count(world: GitHubWorld, seconds: float, ci_running: bool) -> int:
    world.configure(forge={"poll_s": None})
    # Classic protection takes the most requests to read.
    world.hub.protect(checks=["test"], approvals=1, classic=True)
    world.hub.job("test", takes=10**6 if ci_running else 1)
    for number in range(2, 7):
        world.leaf(number, f"{number}.txt")
    watching = world.start("wave", 1, "--watch")
    wait_until(lambda: watching.log.with_suffix(".out").read_text().count("needs an approval") == 5, seconds=600)
    before = len(world.server.api_requests())
    time.sleep(seconds)
    assert watching.poll() is None
    return len(world.server.api_requests()) - before


def main(seconds: float, ci_running: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = clean_environment(Path(folder, "home"))
        os.environ.clear()
        os.environ.update(environment)
        world = GitHubWorld(Path(folder))
        try:
            requests = count(world, seconds, ci_running)
        finally:
            world.close()
    print(f"{requests} requests in {seconds:g} s: {requests * 3600 / seconds:.0f} an hour")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("seconds", type=float, nargs="?", default=620)
    parser.add_argument("--ci-running", action="store_true")
    main(**vars(parser.parse_args()))
