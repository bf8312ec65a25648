"""People's pull requests, as every adapter gives them to `review`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class PersonsPull:
    number: int
    url: str
    title: str
    body: str
    labels: tuple[str, ...]
    is_open: bool
    base: str
    branch: str
    tip: str
    from_fork: bool
    trusted: bool
    """Its author may instruct an agent."""


@dataclass(frozen=True)
class OpenPull:
    number: int
    branch: str
    """Empty for a fork's."""
    comments: int
    updated: str


@dataclass(frozen=True)
class Remark:
    path: str
    line: int
    """In the new code."""
    text: str
    key: str


class PersonsPulls(Protocol):
    def read(self, number: int) -> PersonsPull | None:
        """None for an issue too."""

    def open_pulls(self) -> list[OpenPull]: ...

    def submit(self, pull: PersonsPull, body: str, remarks: Sequence[Remark]) -> None:
        """Sent once. It neither approves nor objects."""
