"""What our proxy saw of a contained command's connections."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traffic:
    """Each entry is `host:port`. All are empty for a command that did not run behind the proxy."""

    refused: tuple[str, ...] = ()
    """Asked for, and not allowed."""
    unreachable: tuple[str, ...] = ()
    """Allowed, but the last try got no connection, or an answer that says the server is down."""
    reached: tuple[str, ...] = ()
