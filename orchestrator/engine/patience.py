"""How this process waits for a journal that another one has locked. Its event loop stands still meanwhile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.core.errors import FailedClosed


@dataclass
class Patience:
    limit_s: float = 60
    """Transactions last milliseconds, so a wait this long means that a process hangs inside one."""
    tell: Callable[[FailedClosed], None] | None = None
    """If set, it is called at the limit, and the wait goes on."""
    is_interrupted: bool = False
    """Set by a signal, which the event loop can act on only once the wait has ended."""


PATIENCE = Patience()


@contextmanager
def waiting_for_ever(tell: Callable[[FailedClosed], None]) -> Iterator[None]:
    """Giving up would drop an answer that is paid for, and only waits to be written."""
    PATIENCE.tell = tell
    try:
        yield
    finally:
        PATIENCE.tell = None
