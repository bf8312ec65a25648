"""What a released version stored opens whole, and resumes."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.core.errors import FailedClosed
from orchestrator.engine import database
from orchestrator.engine.journal import Journal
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


def double(connection):
    for key, value in connection.execute("SELECT key, value FROM facts").fetchall():
        connection.execute("UPDATE facts SET value = ? WHERE key = ?", [int(value) * 2, key])


@pytest.fixture
def older(tmp_path, monkeypatch):
    """An older program's open journal. Today's format adds a column, and doubles each fact."""
    with Journal(tmp_path, write=True) as journal:
        journal.set_fact("kept", 7)
        newer = ["ALTER TABLE facts ADD COLUMN since REAL", double]
        monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, newer])
        yield journal


def test_an_older_journal_is_migrated_once_by_sql_and_by_code(older, tmp_path):
    older.__exit__()
    for _ in range(2):
        with Journal(tmp_path, write=True) as journal:
            assert tuple(journal.db.rows("SELECT value, since FROM facts")[0]) == ("14", None)


def test_a_viewer_follows_an_older_journal_in_todays_format_and_leaves_it_as_it_is(older, tmp_path):
    with Journal(tmp_path, write=False) as viewer:
        assert viewer.fact("kept", int) == 14
        assert older.fact("kept", int) == 7
        older.set_fact("kept", 8)
        assert viewer.changed()
        assert viewer.fact("kept", int) == 16


def test_a_journal_is_not_migrated_under_an_older_program_that_still_runs(older, tmp_path):
    with pytest.raises(FailedClosed, match="older version of orchestrator is still running"):
        Journal(tmp_path, write=True)
    assert older.fact("kept", int) == 7


def test_a_migration_that_fails_changes_nothing(older, tmp_path):
    older.set_fact("bad", "no number")
    older.__exit__()
    with pytest.raises(FailedClosed, match="damaged"):
        Journal(tmp_path, write=True)
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as journal:
        assert journal.execute("SELECT * FROM facts WHERE key = 'kept'").fetchall() == [("kept", "7")]
