"""What a leaf costs us in git processes. `benchmarks/speed.py` has the time that they take."""

import re
from collections import Counter

LEAVES = 3
AT_THE_START = 20
# About 30, and more when reviewers finish apart or a leaf must be moved before the one below it has landed.
FOR_A_LEAF = 42


def test_a_sound_leaf_starts_few_git_processes(world):
    for number in range(2, 2 + LEAVES):
        world.leaf(number, "a.txt", blocked_by=[number - 1] if number > 2 else [])
    trace = world.folder / "git-trace"
    world.wave(env={"GIT_TRACE": str(trace)})
    assert len(world.landed()) == LEAVES
    started = Counter(re.findall(r"built-in: git (\S+)", trace.read_text()))
    assert started["update-ref"] >= LEAVES
    assert started.total() <= AT_THE_START + LEAVES * FOR_A_LEAF, sorted(started.items())
