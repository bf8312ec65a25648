"""An optional part of a target."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Shelf(Protocol):
    """A target whose forge can keep work where no CI runs it. Without this, work before review is only in the clone."""

    def shelve(self, branch: str, commit: str) -> str:
        """Keep this as a branch's work, in place of the last, until `withdraw`. Returns a command that fetches it."""

    def shelved(self, branch: str) -> str | None:
        """That commit, fetched."""
