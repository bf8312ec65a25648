"""The CPU time of a second leaf's set-up, today and in a release, on a repository with real packages. Linux only.

    python -m benchmarks.setting_up CLONE

Both versions get the set-up that today's `init` writes, under bubblewrap, and the base has filled the caches. A leaf
then borrows a worktree while all others are in use, so that it gets a new one, and again when that one is free.
The versions take turns, and each figure is the median of three.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.repositories import environment
from tests.support.environment import ROOT
from tests.support.release import RELEASES, Release
from tests.support.repos import commit, git

TRIES = 3
# It runs under either version. For each line that it reads, it prints the seconds of a new worktree and of its reuse.
BORROWER = """
import asyncio, contextlib, ctypes, os, sys
from orchestrator.core.loading import load_project
from orchestrator.workspace import worktrees

def seconds():
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(os.times()[:4])

async def borrow(pool, commit):
    started = seconds()
    async with pool.borrow(commit, "gates"):
        pass
    return seconds() - started

async def main(base, leaf):
    project = load_project()
    pool = worktrees.Worktrees(project, worktrees.Git(project.root))
    await borrow(pool, base)
    await borrow(pool, leaf)
    async with contextlib.AsyncExitStack() as in_use:
        for _ in sys.stdin:
            await in_use.enter_async_context(pool.borrow(leaf, "gates"))
            print(await borrow(pool, leaf), await borrow(pool, leaf), flush=True)

# Adopt what bubblewrap leaves behind, so that its time is counted.
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
asyncio.run(main(*sys.argv[1:]))
"""


def start(clone, folder, code, caches_key):
    repo, env = folder / "repo", environment(folder / "home")
    shutil.copytree(clone, repo, symlinks=True)
    subprocess.run([sys.executable, "-m", "orchestrator", "init"], cwd=repo, env=env, capture_output=True, check=True)
    settings = repo / "orchestrator.toml"
    found = tomllib.loads(settings.read_text())
    settings.unlink()
    base = git(repo, "rev-parse", "HEAD")
    git(repo, "config", "user.name", "Test")
    git(repo, "config", "user.email", "test@example.invalid")
    git(repo, "checkout", "-qb", "leaf")
    leaf = commit(repo, {"NOTE.md": "A line from a leaf.\n"})
    setup, caches = (json.dumps(found["workspace"][key]) for key in ("setup", "caches"))
    settings.write_text(
        f'base = "{found["base"]}"\nsandbox = "required"\n[workspace]\nsetup = {setup}\n{caches_key} = {caches}\n'
    )
    argv = [sys.executable, "-P", "-c", BORROWER, base, leaf]
    env["PYTHONPATH"] = str(code)
    return subprocess.Popen(argv, cwd=repo, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def measure(borrower):
    print(file=borrower.stdin, flush=True)
    return [float(word) for word in borrower.stdout.readline().split()]


def main(clone):
    with TemporaryDirectory(prefix="orchestrator-bench-") as name:
        folder = Path(name)
        release = Release(folder / "release", RELEASES[-1])
        with (
            start(clone, folder / "today", ROOT, "caches") as today,
            start(clone, folder / "then", release.root, "writable") as then,
        ):
            tries = [[*measure(today), *measure(then)] for _ in range(TRIES)]
        new, reused, new_then, reused_then = map(statistics.median, zip(*tries, strict=True))
        caches = folder.glob("today/**/caches/proxied/files")
        files = sum(len(names) for cache in caches for *_, names in os.walk(cache))
    print(f"{clone.name}, {files} cached files. A new worktree: {new:.2f} s, against {new_then:.2f} s.", end=" ")
    print(f"A reused one: {reused:.2f} s, against {reused_then:.2f} s.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
