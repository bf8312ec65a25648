"""Whether suites were seen to fail each other, as when they share a port. They then run one at a time for a while."""

import time

from orchestrator.engine.journal import Journal

_KEY = "crowded"
# A flaky test can look the same, and must not slow every later run down.
_REMEMBERED_S = 3600


def is_crowded(journal: Journal) -> bool:
    return time.time() - (journal.fact(_KEY, float) or 0) < _REMEMBERED_S


def remember_crowding(journal: Journal) -> None:
    journal.set_fact(_KEY, time.time())
