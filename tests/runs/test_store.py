"""A store keeps a copy of its records, and never shows an outdated one."""

import pytest

from orchestrator.engine.journal import Journal
from orchestrator.leaf import events
from orchestrator.runs.store import Store


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path, write=True) as opened:
        yield opened


@pytest.fixture
def store(journal):
    store = Store(journal, 1)
    for leaf in (2, 4):
        store.apply(leaf, events.Waits("first"))
    assert reasons(store) == [(2, "first"), (4, "first")]
    return store


def reasons(store):
    return [(leaf, record.reason) for leaf, record in store.all().items()]


def test_its_own_writes_show_and_the_other_records_are_not_read_again(journal, store):
    statements = []
    journal.db._connection.set_trace_callback(statements.append)
    store.apply(2, events.Waits("second"))
    journal.set_fact("unrelated", 1)
    assert reasons(store) == [(2, "second"), (4, "first")]
    assert [sql for sql in statements if "FROM leaves" in sql and "leaf = 2" not in sql] == []


def test_a_new_record_takes_its_place_in_the_order(store):
    store.apply(3, events.Waits("new"))
    assert reasons(store) == [(2, "first"), (3, "new"), (4, "first")]


def test_another_store_and_another_process_are_seen(tmp_path, journal, store):
    Store(journal, 1).apply(2, events.Waits("a neighbour's"))
    assert reasons(store) == [(2, "a neighbour's"), (4, "first")]
    with Journal(tmp_path, write=True) as other:
        Store(other, 1).apply(4, events.Waits("a stranger's"))
    store.apply(2, events.Waits("ours"))
    assert reasons(store) == [(2, "ours"), (4, "a stranger's")]


def test_a_write_that_is_rolled_back_is_forgotten(journal, store):
    def write_and_fail():
        with journal.db.transaction():
            store.apply(2, events.Waits("undone"))
            assert store.all()[2].reason == "undone"
            raise RuntimeError

    with pytest.raises(RuntimeError):
        write_and_fail()
    assert reasons(store) == [(2, "first"), (4, "first")]
