"""The tests and gates that were seen to be flaky on the target. They are remembered for all of a repository's runs."""

import time
from collections.abc import Collection

from orchestrator.engine.journal import Journal

_KEY = "flaky"
# One that has been steady for this long has probably been mended, and a leaf can be blamed for it again.
_REMEMBERED_S = 30 * 24 * 3600


def flaky_on_target(journal: Journal) -> tuple[str, ...]:
    return tuple(_last_seen(journal))


def remember_flaky(journal: Journal, names: Collection[str]) -> None:
    if names:
        with journal.db.transaction():
            journal.set_fact(_KEY, _last_seen(journal) | dict.fromkeys(names, time.time()))


def _last_seen(journal: Journal) -> dict[str, float]:
    seen = journal.fact(_KEY, dict[str, float]) or {}
    return {name: at for name, at in seen.items() if time.time() - at < _REMEMBERED_S}
