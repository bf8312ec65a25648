"""What `gather` needs of a forge. It is optional: a forge without it can still run epics."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable


@runtime_checkable
class Backlog(Protocol):
    def open_issues(self, label: str | None, milestone: str | None) -> list[int]:
        """The open issues that have this label and this milestone, in any case of letters. None matches all."""

    def edit_body(self, number: int, change: Callable[[str], str]) -> None:
        """Replace an issue's text by what `change` makes of it, as it is now. `change` may be called again."""


def is_named(wanted: str | None, *names: str) -> bool:
    return wanted is None or wanted.casefold() in map(str.casefold, names)
