"""`scan` and `audit` on a real code base, Django's source package, and on ten copies of it.

    python -m benchmarks.audit [--only scale|nights]

The package is fetched with pip into .cache. The auditor is a script that finds nothing, so `nights` measures what is
sent to a model and what our own part costs, and says nothing of what a model would find.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.environment import CACHE, clean_environment
from tests.support.repos import git
from tests.support.world import World

VERSION = "5.2.20"
SEEDS = range(5)


def package() -> Path:
    file = CACHE / f"django-{VERSION}.tar.gz"
    if not file.exists():
        options = ["--quiet", "--no-deps", "--no-binary", "django", "--dest", str(CACHE)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"django=={VERSION}"], check=True)
    return file


def code_base(folder: Path, source: Path, copies: int) -> World:
    world = World(folder, env=clean_environment(folder / "home"))
    for number in range(copies):
        with tarfile.open(source) as archive:
            archive.extractall(world.repo / f"copy-{number}", filter="data")
    git(world.repo, "add", "--force", *(f"copy-{number}" for number in range(copies)))
    git(world.repo, "-c", "gc.auto=0", "commit", "--quiet", "-m", "Add Django")
    return world


def measure(world: World, *arguments: str) -> tuple[dict, float, float]:
    """A command's JSON, its CPU seconds with those of its children, and the megabytes of its largest process."""
    began, process = time.monotonic(), world.start(*arguments, "--json")
    _, _, used = os.wait4(process.pid, 0)
    cpu_s, peak_mb = used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"  {' '.join(arguments)}: {cpu_s:.1f} s of CPU, {time.monotonic() - began:.1f} s on the clock, ", end="")
    print(f"{peak_mb:.0f} MB", flush=True)
    return json.loads(world.finish(process, code=None).stdout), cpu_s, peak_mb


def scale(folder: Path, source: Path) -> None:
    costs = {}
    for copies in (1, 10):
        world = code_base(folder / f"scale-{copies}", source, copies)
        print(f"{len(world.git('ls-files').splitlines()):,} files")
        scanned, *costs["scan", copies] = measure(world, "scan")
        print(f"    {scanned['new']:,} violations in {scanned['files']}")
        ahead, *costs["audit --dry-run", copies] = measure(world, "audit", "--dry-run")
        print(f"    {ahead['files']:,} files in scope, left out: {ahead['left_out']}")
        print(f"    {ahead['forecast']['agent_calls']:,} calls, {ahead['forecast']['input_tokens']:,} input tokens")
    for name in ("scan", "audit --dry-run"):
        cpu, memory = (large / small for small, large in zip(costs[name, 1], costs[name, 10], strict=True))
        print(f"{name} at ten times the files: {cpu:.1f}× the CPU time, {memory:.1f}× the memory")


def night(world: World) -> tuple[dict, int, int]:
    """An audit's manifest, its calls, and the characters of their prompts."""
    manifest, *_ = measure(world, "audit")
    assert manifest["complete"]
    sizes = []
    for log in (world.agent / "calls").glob("*.json"):
        sizes.append(len(json.loads(log.read_text())["prompt"]))
        log.unlink()
    return manifest, len(sizes), sum(sizes)


def nights(folder: Path, source: Path) -> None:
    world = code_base(folder / "nights", source, 1)
    manifest, calls, first = night(world)
    print(f"The first night: {calls} calls, {first:,} characters")
    print(f"An unchanged tree: {night(world)[1]} calls")
    paths = sorted({path for part in manifest["partitions"] for path in part["files"]})
    sizes = {path: (world.repo / path).stat().st_size + 1 for path in paths}
    for name, weight in (("evenly", lambda path: 1), ("in proportion to size", sizes.get)):
        shares = []
        for seed in SEEDS:
            draw = random.Random(seed)
            changed = sorted(paths, key=lambda path: draw.expovariate(weight(path)))[: round(len(paths) / 100)]
            for path in changed:
                with (world.repo / path).open("a") as file:
                    file.write("\n")
            git(world.repo, "-c", "gc.auto=0", "commit", "--quiet", "-am", "Change one file in a hundred")
            shares.append(night(world)[2] / first)
        print(f"{len(changed)} files changed, drawn {name}: {min(shares):.1%} to {max(shares):.1%} of the first night")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["scale", "nights"])
    only, source = parser.parse_args().only, package()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.clear()
        os.environ.update(clean_environment(Path(folder, "home")))
        for part in (scale, nights):
            if only in (None, part.__name__):
                part(Path(folder), source)


if __name__ == "__main__":
    main()
