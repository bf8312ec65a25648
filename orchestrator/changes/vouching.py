"""An outsider's issue is held until a trusted person vouches for its text."""

from orchestrator.leaf import events
from orchestrator.leaf.holds import HoldKind, kind_of
from orchestrator.leaf.record import LeafRecord
from orchestrator.runs.context import RunContext


def is_outsiders(record: LeafRecord) -> bool:
    """Whether that is why it is held."""
    return record.state == "held" and HoldKind.UNTRUSTED in map(kind_of, record.stop.holds)


def try_again(run: RunContext, record: LeafRecord) -> None:
    """A lane then judges the issue as it is now. That costs nothing unless someone has vouched for it."""
    with run.journal.db.transaction():
        if run.store.get(record.id) == record:
            run.store.apply(record.id, events.Retried(events.Wishes(), land_afresh=False))
