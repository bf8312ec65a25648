"""Interrupted runs, kept as text in tests/data/runs/format-N. `python -m tests.support.frozen` freezes today's format.

A frozen run of a released format is never frozen again: it stands for what users have stored.
"""

import shutil
import sqlite3
import subprocess
from contextlib import closing

from benchmarks.rig import scratch
from orchestrator.engine.migrations.formats import MIGRATIONS
from tests.support import chaos
from tests.support.environment import ROOT

RUNS = ROOT / "tests/data/runs"


def freeze(world, folder):
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(world.state / "journal.sqlite")) as journal:
        names = ("application_id", "user_version", "journal_mode")
        pragmas = [f"PRAGMA {name} = {journal.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        dump = "\n".join([*pragmas, *journal.iterdump(), ""])
        (folder / "journal.sql").write_text(dump.replace(str(world.folder), "WORLD"))
    (folder / "repository.txt").write_text(world.git("fast-export", "--all") + "\n")
    shutil.copy(world.state / "bus/events.jsonl", folder)
    shutil.copytree(world.issues, folder / "issues")


def thaw(folder, world):
    history = (folder / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=world.repo, input=history, check=True)
    (world.state / "bus").mkdir(parents=True)
    shutil.copy(folder / "events.jsonl", world.state / "bus")
    with closing(sqlite3.connect(world.state / "journal.sqlite")) as journal:
        journal.executescript((folder / "journal.sql").read_text())
    shutil.copytree(folder / "issues", world.issues, dirs_exist_ok=True)


if __name__ == "__main__":
    with scratch() as temporary, chaos.small_epic(temporary, "local") as killed:
        killed.script(role="integrate", sleep=5, shell="echo three >> a.txt; sort -o a.txt a.txt")
        chaos.wave_with_fuse(killed, "after recording 3 repair-1/review/tests 1")
        freeze(killed, RUNS / f"format-{len(MIGRATIONS)}")
