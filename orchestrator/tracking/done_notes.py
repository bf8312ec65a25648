"""Remembers in git which issues were found already done, and on what commit, so that no journal is needed. Blocking.

Each is a ref to an empty child of that commit, whose message is the record as JSON. This is a stored format.
"""

from contextlib import suppress

import msgspec

from orchestrator.engine.journal import encode
from orchestrator.git.repository import Git
from orchestrator.leaf.record import AlreadyDone

_PREFIX = "refs/orchestrator/already-done/"


def write(git: Git, leaf: int, done: AlreadyDone) -> None:
    git.set_ref(f"{_PREFIX}{leaf}", git.commit(git.tree(done.commit), [done.commit], encode(done)))


def read(git: Git) -> dict[int, AlreadyDone]:
    if not git.refs(_PREFIX):
        return {}
    notes = {}
    for line in git.run("for-each-ref", "--format=%(refname:lstrip=3) %(subject)", _PREFIX).split("\n"):
        number, _, text = line.partition(" ")
        with suppress(ValueError):
            notes[int(number)] = msgspec.json.decode(text, type=AlreadyDone)
    return notes


def forget(git: Git, leaf: int) -> None:
    git.delete_refs([f"{_PREFIX}{leaf}"])
