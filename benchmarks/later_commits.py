"""The CPU of a second `status` after 2,000 later commits to a file in which leaves landed, against after one."""

import resource
import statistics
import subprocess

from benchmarks.rig import scratch
from benchmarks.speed import show
from tests.support import person
from tests.support.world import World

LEAVES = (2, 3, 4)


def add_commits(world, count, text):
    """Each changes the file's first line."""
    stream = []
    for number in range(count):
        body = f"revision {number} of {count}\n{text}"
        stream.append(f"commit refs/heads/{world.target}\ncommitter A <a@example.com> {1700000000 + number} +0000\n")
        stream.append("data 5\nEdit\n")
        if number == 0:
            stream.append(f"from {world.git('rev-parse', world.target)}\n")
        stream.append(f"M 100644 inline hot.txt\ndata {len(body)}\n{body}\n")
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(stream), text=True, cwd=world.repo, check=True)


def cpu_of_status(world):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    assert set(world.states().values()) == {"landed"}
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def first_and_later(world, count, text):
    add_commits(world, count, text)
    return cpu_of_status(world), statistics.median(cpu_of_status(world) for _ in range(3))


def main():
    with scratch() as folder:
        world = World(folder, {"hot.txt": "".join(f"line {number}\n" for number in range(20))})
        person.use_short_workflow(world)
        for leaf in LEAVES:
            world.leaf(leaf, "hot.txt")
        world.wave()
        # One leaf's line is also rewritten, so the later commits must be read.
        text = world.read("hot.txt").replace("# leaf 3", "# leaf 3, reworded") + "\n"
        first_after_one, after_one = first_and_later(world, 1, text)
        first_after_many, after_many = first_and_later(world, 2000, text)
        print(f"The first status: {first_after_many:.2f} s of CPU after 2,000 commits, {first_after_one:.2f} after one")
        show("A later status after 2,000 commits", after_many, after_one, "s of CPU", 1.5)


if __name__ == "__main__":
    main()
