"""What a released version stored opens whole, and resumes."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.engine import database
from orchestrator.engine.journal import Journal
from orchestrator.runs.store import Store
from tests.support import chaos
from tests.support.frozen import RUNS, thaw


@pytest.mark.parametrize("version", range(1, len(database.MIGRATIONS) + 1))
def test_an_interrupted_run_of_each_format_resumes_with_no_step_repeated(tmp_path, version):
    with chaos.small_epic(tmp_path, "local") as world:
        thaw(RUNS / f"format-{version}", world)
        landed_before = world.git("log", "--first-parent", "--format=%T", world.target)
        (world.folder / "green-trees").write_text(f"{landed_before}\n")
        with closing(sqlite3.connect(world.state / "journal.sqlite")) as journal:
            paid = journal.execute("SELECT leaf, name FROM steps WHERE role NOT NULL AND status = 'done'").fetchall()
            [(last,)] = journal.execute("SELECT max(id) FROM steps")
            world.wave()
            begun = journal.execute("SELECT leaf, name FROM steps WHERE id > ?", [last]).fetchall()
        assert len(paid) > 20 and not set(paid) & set(begun)
        assert {call["role"] for call in world.calls()} <= {"review"}
        chaos.outcome(world, chaos.unfinished(world))
        assert world.read("a.txt") == "a\nthree\ntwo"


def test_an_older_journal_is_migrated_forward_with_its_rows(tmp_path, monkeypatch):
    with Journal(tmp_path, write=True) as journal:
        journal.set_fact("kept", 7)
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, ["ALTER TABLE facts ADD COLUMN since REAL"]])
    with Journal(tmp_path, write=False) as journal:
        assert journal.fact("kept", int) == 7 and journal.db.rows("SELECT since FROM facts")
        assert journal.db.value("PRAGMA user_version") == len(database.MIGRATIONS)


def test_a_leaf_that_format_1_had_in_the_middle_of_a_landing_is_still_being_merged(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with Journal(tmp_path, write=True) as journal:
            record = '{"epic":1,"id":2,"state":"ready","stage":"landing"}'
            journal.db.rows("INSERT INTO leaves VALUES (1, 2, ?)", record)
    with Journal(tmp_path, write=False) as journal:
        assert Store(journal, 1).get(2).merging
