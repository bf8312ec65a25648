"""How time and memory grow with an epic: the real command on the local forge, beside a tenth of the size.

    python -m benchmarks.planning [--only plan|wave] [--repeats 3]

`plan` reads children, blockers and footprints from issue text. `wave` runs an agent that answers at once.
Time is CPU time, the command's own and its children's, because the clock also counts a machine's other work.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.world import World

FILES_A_LEAF = 30
LEAVES_AN_UMBRELLA = 50


@dataclass(frozen=True, order=True)
class Cost:
    cpu_s: float
    clock_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s of CPU, {self.clock_s:.2f} s on the clock, {self.peak_mb:.0f} MB"


def measure(world: World, *arguments: str) -> tuple[Cost, str]:
    """What a command cost, and what it printed. Memory is that of its largest process."""
    began = time.monotonic()
    process = world.start(*arguments)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, peak_mb), world.finish(process).stdout


def plan(folder: Path, leaves: int, repeats: int) -> Cost:
    """Umbrellas with task lists, and leaves that name a path, a bare name, a glob, a new file and some blockers."""
    packages = range(leaves)
    world = World(folder, {f"src/p{p}/m{p}_{m}.py": "" for p in packages for m in range(FILES_A_LEAF)})
    chance, first = random.Random(0), 100
    umbrellas = {
        2 + u: packages[u * LEAVES_AN_UMBRELLA :][:LEAVES_AN_UMBRELLA] for u in range(leaves // LEAVES_AN_UMBRELLA)
    }
    world.issue(1, "The epic", "## Sub-issues\n" + "".join(f"- #{n}\n" for n in umbrellas))
    for number, members in umbrellas.items():
        world.issue(number, "An umbrella", "## Tasks\n" + "".join(f"- [ ] Tidy p{p} (#{first + p})\n" for p in members))
    for p in packages:
        blockers = ", ".join(f"#{first + n}" for n in chance.sample(range(p), min(p, chance.choice((0, 0, 1, 2)))))
        shared = chance.randrange(leaves // 10)
        names = [f"src/p{p}/m{p}_0.py", f"m{shared}_1.py", f"p{p}/*_2*.py", f"src/p{p}/new.py"]
        body = "The handlers here swallow errors, so a failed payment looks like a success. Narrow each one.\n\n" * 4
        body += f"**Size:** {chance.choice('SSL')} · **Depends on:** {blockers or 'none'}\n\n## Files\n"
        world.issue(first + p, f"Tidy p{p}", body + "".join(f"- `{name}`\n" for name in names))
    cost, output = min(measure(world, "plan", "1", "--json") for _ in range(repeats))
    document = json.loads(output)
    if sum(map(len, document["waves"])) != leaves or any(len(leaf["files"]) < 13 for leaf in document["leaves"]):
        raise SystemExit("plan missed leaves or files, so its time means nothing")
    return cost


def wave(folder: Path, leaves: int, _repeats: int) -> Cost:
    """Every third leaf needs the one before it, and every fifth shares a file with the next. It is run once."""
    world = World(folder)
    for n in range(2, 2 + leaves):
        world.leaf(n, f"src/{n - (n % 5 == 1)}.txt", blocked_by=[n - 1] if n % 3 == 0 else [])
    cost, _ = measure(world, "wave", "1")
    if len(world.landed()) != leaves:
        raise SystemExit("not every leaf landed, so the time means nothing")
    return cost


def compare(job: Callable[[Path, int, int], Cost], leaves: int, what: str, repeats: int, target: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = (job(Path(folder, str(count)), count, repeats) for count in (leaves // 10, leaves))
    ratios = f"{whole.cpu_s / tenth.cpu_s:.1f}× the CPU, {whole.clock_s / tenth.clock_s:.1f}× the clock"
    print(f"{what}: {ratios}, {whole.peak_mb:.0f} MB (target: at most {target}×, under 300 MB)")
    print(f"  whole: {whole}\n  a tenth: {tenth}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["plan", "wave"])
    parser.add_argument("--repeats", type=int, default=3, help="runs of plan, of which the quickest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        environment = clean_environment(Path(home))
        os.environ.clear()
        os.environ.update(environment)
        if options.only != "wave":
            compare(plan, 1000, f"plan on 1,000 leaves and {1000 * FILES_A_LEAF:,} files", options.repeats, 12)
        if options.only != "plan":
            compare(wave, 200, "wave on 200 leaves", options.repeats, 11)


if __name__ == "__main__":
    main()
