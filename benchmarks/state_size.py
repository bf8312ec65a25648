"""The state folder before and after `clean`, for each landed leaf, with a gate that reports on many tests.

python -m benchmarks.state_size [LEAVES] [TESTS]
"""

import sys

from benchmarks.rig import scratch
from tests.support.big_reports import land_leaves, size_kb
from tests.support.world import World

TARGET_KB = 50


def main(leaves=10, tests=10_000):
    with scratch() as folder:
        world = World(folder)
        land_leaves(world, leaves, tests)
        before = size_kb(world.state) / leaves
        world.run("clean")
        after = size_kb(world.state) / leaves
    verdict = "met" if after <= TARGET_KB else "MISSED"
    print(f"For each landed leaf: {before:.0f} kB, and {after:.0f} kB after clean (target {TARGET_KB} kB, {verdict})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
