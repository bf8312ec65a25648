"""What our proxy saw of a contained command's connections."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Traffic:
    """Each entry is `host:port`. All are empty for a command that did not run behind the proxy."""

    refused: tuple[str, ...] = ()
    """Asked for, and not allowed."""
    unreachable: tuple[str, ...] = ()
    """Allowed, but the last try got no connection, or an answer that says the server is down."""
    reached: tuple[str, ...] = ()
    asked: Mapping[str, int] = field(default_factory=dict)
    """How many connections were asked of each allowed host."""
