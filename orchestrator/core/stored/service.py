"""What `serve` keeps in the journal: for its own next start, and for `status`."""

from msgspec import field

from orchestrator.core.stored import Stored

SERVICE = "serve"
"""Names its record and its lock. The lock's file is touched at each poll."""


class Trouble(Stored, frozen=True):
    """Why some work stands still. A person has been told."""

    text: str
    hint: str
    signature: str
    retry_at: float | None = None
    """None if it waits for a person."""


class ServiceRecord(Stored, frozen=True):
    label: str = ""
    queued: tuple[int, ...] = ()
    """Issues whose turn is still to come."""
    stopped: tuple[int, ...] = ()
    """Unfinished runs whose label was taken off."""
    ignored: dict[int, str] = field(default_factory=dict)
    """Open issues whose label does not count, and who put it on."""
    troubles: dict[str, Trouble] = field(default_factory=dict)
    """By what stands still: `epic-N`, `audit`, `forge` or `settings`."""
    audited_at: float = 0
    pruned_at: float = 0


class Served(Stored, frozen=True):
    """Of one epic that `serve` has run."""

    by_label: bool = False
    is_over: bool = False
    """Done or cancelled."""
    is_cancelled: bool = False
