"""A journal that is locked or damaged under `serve`."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.engine import database
from orchestrator.engine.journal import Journal
from tests.support.world import wait_until

_HASTY = "from orchestrator.engine.patience import PATIENCE as p; p.limit_s = 1; from orchestrator.cli import main"
HASTY = ("-c", f"{_HASTY}; main()")


def connect(served):
    return closing(sqlite3.connect(served.state / "journal.sqlite", timeout=60, isolation_level=None))


def test_a_locked_journal_is_told_once_and_waited_for_and_costs_no_answer(served):
    served.single(2)
    served.script(role="implement", wait_for="go")
    service = served.start("serve", program=HASTY)
    wait_until(served.calls)
    with connect(served) as other:
        other.execute("BEGIN IMMEDIATE")
        served.release("go")
        wait_until(lambda: served.told("paused") and served.calls()[0]["ended"])
    wait_until(lambda: served.told("finished"))

    assert ["is locked" in notice["text"] for notice in served.told("paused")] == [True]
    assert len(served.calls(role="implement")) == 1

    with connect(served) as other:
        other.execute("BEGIN IMMEDIATE")
        served.single(3)
        wait_until(lambda: len(served.told("paused")) == 2)
        service.terminate()
        service.wait(20)
    served.finish(service, code=130)


def test_a_single_pass_gives_up_on_a_locked_journal(served):
    with Journal(served.state, write=True) as other, other.db.transaction():
        assert "is locked" in served.run("serve", "--once", program=HASTY, code=3).stderr


def test_damage_that_a_run_meets_ends_the_service_and_is_told_once_however_often_it_is_started(served):
    service = served.start("serve")
    wait_until(lambda: "serving" in served.log(service))
    with connect(served) as other:
        other.execute("INSERT INTO facts VALUES ('epic-2', '{half')")
    served.single(2)

    served.finish(service, code=3)
    served.run("serve", code=3)

    assert ["is damaged" in notice["text"] for notice in served.told("paused")] == [True]
    assert served.calls() == []


def test_a_large_journal_is_checked_whole_once_an_hour(tmp_path, monkeypatch):
    with Journal(tmp_path, write=True) as journal:
        journal.set_fact("large", "x" * 2**21)
        journal.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    with journal.db.path.open("r+b") as file:
        file.seek(2**20)
        file.write(bytes(8192))

    Journal(tmp_path, write=True).__exit__()
    monkeypatch.setattr(database, "_CHECK_GAP_S", 0)
    with pytest.raises(database.Damaged):
        Journal(tmp_path, write=True)
